"""Shows how a lowered Relax function uses memory: as the tensors' lifetimes, and as one nest."""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import count
from math import prod
from typing import Any

import tvm

from kit.backends.tvm.lines import Lines
from kit.backends.tvm.relax.kernel_calls import (
    CallReader,
    KernelCall,
    Storage,
    Tensor,
    Value,
    item_size,
    tensors_in,
)
from kit.backends.tvm.signature import is_buffer
from kit.backends.tvm.tir.expressions import Pointer, View
from kit.backends.tvm.tir.translate import Translator
from kit.model.graph import Life, Memory
from kit.model.program import Parameter, Plan, numbered
from kit.nest import language as n
from kit.nest import opaque
from kit.nest.build import ZERO, row_major


class Calls:
    """The kernel calls of a function after CallTIRRewrite. `CallReader` explains the arguments."""

    def __init__(
        self, module: Any, entry: str, plan: Plan, in_place: Mapping[str, list[int]]
    ) -> None:
        self.module = module
        self.plan = plan
        reader = CallReader(module, entry, plan, in_place)
        self.storages = reader.storages
        self.calls = reader.calls
        self.results = reader.results
        self.names = self._unique_names()

    def memory(self) -> Memory:
        """Returns when each value is written, read and overwritten, and in which storage."""
        calls = [self.names[call.written[0]] if call.written else "a call" for call in self.calls]
        lives = [
            self._lifetime(value)
            for storage in self.storages
            for value in storage.values
            if value.written is not None
        ]
        sizes = {self.names[storage]: storage.size for storage in self.storages if storage.values}
        return Memory(tuple(calls), tuple(lives), sizes)

    def nest(self, lines: Lines) -> n.Body:
        """Returns the function as one nest: an allocation for each storage, then the kernels."""
        translator = Translator(self.module, self.plan, lines, False, None)
        node_lines = {node.name: self.plan.line(node.line) for node in self.plan.nodes if node.line}
        allocations: dict[Storage, n.Var] = {}
        for storage, first_use in self._first_uses().items():
            name = self.names[storage]
            allocations[storage] = n.Var(name)
            translator.add(
                _alloc(allocations[storage], storage, first_use, node_lines.get(name, 0))
            )
        for call in self.calls:
            translator.line = 0
            if call.written:
                node = self.names[call.written[0]].partition(".")[0]  # without a tuple's index
                translator.line = node_lines.get(node, 0)
                if self.plan.is_imported:  # a name such as pad_temp means nothing to its user
                    translator.scratch_names = _scratch_names(node)
            _inline(call, translator, allocations)
        for tensor in self.results:
            translator.add(n.Emit("result", _view(tensor, allocations).buffer))
        return tuple(translator.statements)

    def _unique_names(self) -> dict[Value | Storage, str]:
        """Returns a name for each value. A storage has the name of its first value."""
        for call in self.calls:
            for value in call.written:
                value.name = value.name or self._kernel_name(call.kernel)
        values = [value for storage in self.storages for value in storage.values]
        unique = numbered(x.name or ("constant" if x.written == 0 else "unwritten") for x in values)
        names: dict[Value | Storage, str] = dict(zip(values, unique, strict=True))
        for storage in self.storages:
            if storage.values:
                names[storage] = names[storage.values[0]]
        return names

    def _kernel_name(self, kernel: Any) -> str:
        """Returns the name of a PrimFunc of the module, or of a packed function."""
        if isinstance(kernel, str):
            return kernel
        functions = self.module.functions_items()
        return str(next(var.name_hint for var, function in functions if function.same_as(kernel)))

    def _lifetime(self, value: Value) -> Life:
        """Returns a value's lifetime, with the first write that destroys it while it is live."""
        storage = value.storage
        written = value.written or 0
        reads = list(value.reads)
        if storage.kind == "constant" and written == 0:
            reads.append(len(self.calls) + 1)  # the next call of the function needs it again
        last_read = max(reads, default=0)
        writes = [other.written or 0 for other in storage.values if other.overlaps(value)]
        overwritten = min((time for time in writes if written < time < last_read), default=0)
        return Life(
            tensor=self.names[value],
            storage=self.names[storage],
            written=written,
            reads=tuple(reads),
            overwritten=overwritten,
            views=tuple(value.views),
        )

    def _first_uses(self) -> dict[Storage, Parameter | Tensor]:
        """Returns, for each storage in use, its parameter or else the first tensor in it."""
        arguments = [tensor for call in self.calls for tensor in tensors_in(call.arguments)]
        first_tensors: dict[Storage, Tensor] = {}
        for tensor in [*arguments, *reversed(self.results)]:
            first_tensors.setdefault(tensor.value.storage, tensor)
        parameters = {parameter.name: parameter for parameter in self.plan.parameters}
        uses: dict[Storage, Parameter | Tensor] = {}
        for storage in self.storages:
            if storage.kind == "argument":
                uses[storage] = parameters[self.names[storage]]
            elif storage in first_tensors:
                uses[storage] = first_tensors[storage]
        return uses


def _scratch_names(node: str) -> Iterator[str]:
    """Yields a name of its own for each temporary buffer of a node."""
    yield f"{node}_scratch"
    yield from (f"{node}_scratch{number}" for number in count(2))


def _alloc(var: n.Var, storage: Storage, first_use: Parameter | Tensor, line: int) -> n.Alloc:
    """Returns a storage's allocation. It has the shape of its first use, if that fills it."""
    cell_size = item_size(first_use.dtype)
    cells = (storage.size + cell_size - 1) // cell_size
    shape = first_use.shape if prod(first_use.shape) == cells else (cells,)
    content = None if storage.content is None else storage.content.reshape(shape)
    sizes = tuple(map(n.Const, shape))
    return n.Alloc(var, first_use.dtype, sizes, storage.kind, content, line=line)


def _view(tensor: Tensor, allocations: Mapping[Storage, n.Var]) -> View:
    """Returns a tensor as a view into the allocation of its storage."""
    allocation = allocations[tensor.value.storage]
    shape = tuple(map(n.Const, tensor.shape))
    offset = n.Const(tensor.value.start)
    buffer = n.Buffer(allocation.name, tensor.dtype, allocation, shape, row_major(shape), offset)
    return View(buffer, Pointer(allocation, offset), 1)


def _inline(call: KernelCall, translator: Translator, allocations: Mapping[Storage, n.Var]) -> None:
    """Binds a kernel's parameters to the call's arguments, and translates the kernel's body."""
    if isinstance(call.kernel, str):
        translator.add(opaque.statement((), f"the call of the packed function {call.kernel}"))
        return
    for var, argument in zip(call.kernel.params, call.arguments, strict=False):
        takes_tensor = is_buffer(var) and isinstance(argument, Tensor)
        if takes_tensor and len(argument.shape) == len(var.ty.shape):
            translator.bind_buffer(var, _view(argument, allocations), ZERO)
        elif isinstance(var.ty, tvm.ir.PrimType) and isinstance(argument, tvm.ir.Expr):
            translator.bind(var, argument)
        else:
            raise n.Unsupported(f"the argument {var.name} of a kernel")
    translator.with_exit("return", partial(translator.statement, call.kernel.body))
