"""Translates a TensorIR function, at any stage before MakePackedAPI, to a loop nest.

What a TVM block declares, such as T.reads, never changes what the nest does. It becomes a promise:
a condition that the tracer checks.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import tvm_ffi
from tvm import ir, s_tir, tirx

from kit.backends.tvm.lines import Lines
from kit.backends.tvm.signature import find, is_buffer, size_names
from kit.backends.tvm.tir.expressions import (
    Expressions,
    Pointer,
    View,
    callee,
    described,
    key,
    scalar_type,
)
from kit.backends.tvm.tir.layout import ADDED_INDEX
from kit.model.program import Parameter, Plan
from kit.nest import language as n
from kit.nest import opaque
from kit.nest.build import ONE, ZERO, cast, dot, op, plus, row_major, times, whole

# In the order of tirx.ForKind.
_LOOP_KINDS = ("serial", "parallel", "vectorized", "unrolled", "thread")
_SCOPES: dict[str, n.Scope] = {"shared": "shared", "local": "local"}


@dataclass
class _Exit:
    """The place that a break, a continue or a return jumps to."""

    label: n.Label
    allocations: int  # how many are still live there
    used: bool = False


def translate(
    module: Any,
    entry: str,
    plan: Plan,
    lines: Lines,
    promises: bool = False,
    backwards: Any = None,
    make_translator: Callable[..., "Translator"] | None = None,
) -> n.Body:
    """Returns the nest of a module's entry function.

    With `promises`, the nest also checks what the source declares. `backwards` is a loop to run in
    the opposite order. `make_translator` takes the place of `Translator`, as a GPU needs.
    """
    translator = (make_translator or Translator)(module, plan, lines, promises, backwards)
    function = module[entry]
    if len(function.params) != len(plan.parameters):
        raise n.Unsupported("a step that changes the function's parameters")
    sizes = size_names(function)
    for var, parameter in zip(function.params, plan.parameters, strict=True):
        translator.argument(var, parameter, parameter.name in sizes)
    translator.function(entry)
    return tuple(translator.statements)


class Translator(Expressions):
    """Translates statements for a CPU, and adds them to the body under construction."""

    def __init__(
        self, module: Any, plan: Plan, lines: Lines, promises: bool, backwards: Any
    ) -> None:
        super().__init__(plan.settings, lines)
        self.module = module
        self.with_promises = promises
        self.reversed_loop = backwards
        self.allocations: list[n.Buffer] = []  # those that are live, the oldest first
        self.exits: dict[str, _Exit] = {}  # for "break", "continue" and "return"
        self.call_stack: list[str] = []
        self.parameters: set[str] = set()  # of the entry function
        self.scratch_names: Iterator[str] = iter(())  # take the place of temporary buffers' names

    # Variables and buffers

    def argument(self, var: Any, parameter: Parameter, is_size: bool) -> None:
        """Declares a parameter of the entry function. A scalar is an array of one cell."""
        shape = tuple(n.Const(size) for size in parameter.shape)
        line = self.lines.of(var) or self.lines.by_buffer_name.get(parameter.name, 0)
        alloc = n.Alloc(n.Var(parameter.name), parameter.dtype, shape, "argument", line=line)
        self.add(alloc)
        self.parameters.add(parameter.name)
        if is_buffer(var):
            self.bind_buffer(var, View(whole(alloc), Pointer(alloc.block), 1), ZERO)
        elif not is_size:  # a size stays a constant, like the shapes that it fixes
            value = n.Load(whole(alloc), (), line=line)
            self.values[key(var)] = [self.let(value, parameter.name)]

    def bind(self, var: Any, value: Any) -> None:
        """Gives a TVM variable its value: a buffer, a pointer or a number."""
        if is_buffer(var):
            self.declare(var, self.pointer(value))
        elif isinstance(var.ty, ir.PointerType):
            pointer = self.pointer(value)
            self.pointers[key(var)] = replace(pointer, offset=self.let(pointer.offset))
        else:
            dtype = scalar_type(var.ty)[0]
            name = str(var.name)
            self.values[key(var)] = [self.let(cast(x, dtype), name) for x in self.lanes(value)]

    def bind_buffer(self, buffer: Any, view: View, elem_offset: n.Expr) -> None:
        """Makes a TVM buffer stand for a view, and binds its symbolic shape, offset and strides."""
        self.views[key(buffer)] = view
        pairs = [
            *zip(buffer.ty.shape, view.buffer.shape, strict=True),
            (buffer.ty.elem_offset, elem_offset),
            *zip(buffer.ty.strides, view.buffer.strides, strict=False),
        ]
        for declared, actual in pairs:
            if not isinstance(declared, tirx.Var):
                continue
            dtype = scalar_type(declared.ty)[0]
            if isinstance(actual, n.Const):
                self.values[key(declared)] = [n.Const(actual.value, dtype)]
            else:
                self.values[key(declared)] = [cast(actual, dtype)]

    def declare(self, buffer: Any, data: Pointer, name: str = "") -> n.Buffer:
        """Declares a TVM buffer on the memory at `data`, and returns its translation."""
        dtype, lanes = scalar_type(buffer.ty)
        shape = [self.size(size) for size in buffer.ty.shape]
        strides = [self.size(stride) for stride in buffer.ty.strides]
        if lanes > 1 and (strides or not shape):
            raise n.Unsupported(f"the layout of {buffer.name}, a buffer of vectors")
        if shape:
            shape[-1] = times(shape[-1], n.Const(lanes))
        start = data.moved(self.size(buffer.ty.elem_offset), n.width(dtype) * lanes)
        result = n.Buffer(
            name or str(buffer.name),
            dtype,
            data.allocation,
            tuple(shape),
            tuple(strides) or row_major(shape),
            self.let(start.offset),
            per_axis=len(shape) > 1,
        )
        self.views[key(buffer)] = View(result, data, lanes)
        return result

    def allocate(self, buffer: Any) -> None:
        """Allocates a TVM buffer, which lives until the end of the enclosing `scoped` call."""
        name = next(self.scratch_names, str(buffer.name))
        allocation = n.Var(name + n.RELAID if name in self.parameters else name)
        declared = self.declare(buffer, Pointer(allocation), allocation.name)
        shape = declared.shape
        if buffer.ty.strides:  # padded rows take more room than the shape says
            shape = (times(declared.shape[0], declared.strides[0]),)
        line = self.lines.of(buffer) or self.lines.by_buffer_name.get(allocation.name, self.line)
        scope = self.memory_scope(buffer)
        self.add(n.Alloc(allocation, declared.dtype, shape, "scoped", scope=scope, line=line))
        self.allocations.append(declared)

    def memory_scope(self, buffer: Any) -> n.Scope:
        """Returns the kind of memory that a buffer is declared in. A CPU treats all alike."""
        return _SCOPES.get(str(buffer.ty.storage_scope).partition(".")[0], "global")

    def match_buffer(self, buffer: Any, region: Any) -> None:
        """Translates T.match_buffer, which makes a buffer a view of a region of another."""
        source = self.view(region.source)
        if source.lanes > 1:
            raise n.Unsupported("T.match_buffer on a buffer of vectors")
        outer = source.buffer
        width = n.Const(n.width(outer.dtype))
        first_cell = dot([self.size(axis.min) for axis in region.region], outer.strides)
        offset = self.let(plus(outer.offset, times(first_cell, width)))
        skipped = len(outer.shape) - len(buffer.ty.shape)  # leading axes of extent 1
        inner = replace(
            outer,
            name=str(buffer.name),
            shape=tuple(self.size(axis.extent) for axis in list(region.region)[skipped:]),
            strides=outer.strides[skipped:],
            offset=offset,
            per_axis=True,
        )
        elem_offset = op("div", op("sub", offset, source.data.offset), width)
        self.bind_buffer(buffer, replace(source, buffer=inner), elem_offset)

    # Scopes and jumps

    def free_allocations_from(self, first: int) -> None:
        """Frees all but the oldest `first` allocations, the newest first."""
        for buffer in reversed(self.allocations[first:]):
            self.add(n.Free(buffer, scope_end=True))

    def scoped(self, fill: Callable[[], object]) -> None:
        """Calls `fill`, and then frees what it has allocated."""
        count = len(self.allocations)
        fill()
        self.free_allocations_from(count)
        del self.allocations[count:]

    def body(self, stmt: Any) -> n.Body:
        """Returns a statement's translation as a separate body, with a scope of its own."""
        return self.nested(lambda: self.scoped(lambda: self.statement(stmt)))

    def with_exit(self, keyword: str, fill: Callable[[], object]) -> None:
        """Calls `fill` in a scope whose end is the target of "break", "continue" or "return"."""
        outer_exits = self.exits
        end = _Exit(n.Label(keyword), len(self.allocations))
        self.exits = outer_exits | {keyword: end}
        self.scoped(fill)
        self.exits = outer_exits
        if end.used:
            self.add(end.label)

    def jump_to_exit(self, keyword: str) -> None:
        """Translates "break", "continue" or "return", and frees what the jump leaves behind."""
        if keyword not in self.exits:
            raise n.Unsupported(f"{keyword} outside a loop")
        target = self.exits[keyword]
        target.used = True
        self.free_allocations_from(target.allocations)
        self.add(n.Goto(target.label, line=self.line))

    def loop_body(self, stmt: Any) -> n.Body:
        """Like `body`, but "continue" jumps to its end."""
        return self.nested(lambda: self.with_exit("continue", lambda: self.statement(stmt)))

    def function(self, name: str) -> None:
        """Inlines a function of the module. Its parameters must be bound already."""
        if name in self.call_stack:
            self.add(opaque.statement((), f"the recursive function {name}"))
            return
        self.call_stack.append(name)
        self.with_exit("return", lambda: self.statement(self.module[name].body))
        self.call_stack.pop()

    # Statements

    def statement(self, stmt: Any) -> None:
        """Translates any statement. One that has no source line takes that of its parent."""
        outer_line = self.line
        line = self.lines.of(stmt) or outer_line
        self.line = line
        match stmt:
            case tirx.SeqStmt():
                for part in stmt.seq:
                    self.statement(part)
            case tirx.BufferStore():
                buffer_line = self.lines.by_buffer_name.get(stmt.buffer.name, outer_line)
                self.line = self.lines.of(stmt) or buffer_line
                self.store(stmt.buffer, stmt.value, stmt.indices)
            case tirx.For():
                self.with_exit("break", lambda: self.for_loop(stmt))
            case tirx.While():
                self.with_exit("break", lambda: self.while_loop(stmt))
            case tirx.IfThenElse():
                condition = self.scalar(stmt.condition)
                then_body = self.body(stmt.then_case)
                else_body = () if stmt.else_case is None else self.body(stmt.else_case)
                self.add(n.If(condition, then_body, else_body, line=line))
            case s_tir.SBlockRealize():
                predicate = self.scalar(stmt.predicate)
                body = self.nested(lambda: self.scoped(lambda: self.tvm_block(stmt)))
                if isinstance(predicate, n.Const) and predicate.value:
                    self.add(*body)
                else:
                    self.add(n.If(predicate, body, line=line))
            case tirx.AllocBuffer():
                self.allocate(stmt.buffer)
            case tirx.DeclBuffer():
                self.declare(stmt.buffer, self.pointer(stmt.data))
            case tirx.Bind():
                self.bind(stmt.var, stmt.value)
            case tirx.AssertStmt():
                self.add(n.Assert(self.scalar(stmt.condition), line=line))
            case tirx.AttrStmt() if stmt.attr_key in ("virtual_thread", "thread_extent"):
                counter = self.counter(stmt.node.var)
                extent = self.size(stmt.value)
                self.add(n.For(counter, ZERO, extent, ONE, self.body(stmt.body), "thread"))
            case tirx.AttrStmt():
                self.statement(stmt.body)
            case tirx.Break() | tirx.Continue() | tirx.Return():
                self.jump_to_exit(type(stmt).__name__.lower())
            case tirx.Evaluate():
                self.evaluate(stmt.value)
            case _:
                raise n.Unsupported(f"{type(stmt).__name__} statements")
        self.line = outer_line

    def store(self, target: Any, value: Any, indices: Any, mask: Any = None) -> None:
        """Translates a store. In a vector store, all lanes load before any lane stores."""
        line = self.line
        values = self.lanes(value)
        buffer, cells = self.cells(target, indices)
        promises = self.region_promises(target, indices, "writes") if mask is None else ()
        if len(values) == 1 and mask is None:
            self.add(n.Store(buffer, cells[0], values[0], promises, line=line))
            return

        def store_lanes() -> None:
            lane_values = [self.let(x) for x in values]
            lane_cells = [tuple(map(self.let, cell)) for cell in cells]
            is_on = [] if mask is None else [self.let(x) for x in self.lanes(mask)]
            for lane, (cell, lane_value) in enumerate(zip(lane_cells, lane_values, strict=True)):
                own_promises = promises if lane == 0 else ()  # they cover all the lanes
                store = n.Store(buffer, cell, lane_value, own_promises, line=line)
                self.add(n.If(is_on[lane], (store,), line=line) if is_on else store)

        self.add(n.Group("", self.nested(store_lanes), line=line))

    def counter(self, var: Any) -> n.Var:
        """Returns a new loop counter, for which the TVM variable stands from now on."""
        counter = n.Var(str(var.name), scalar_type(var.ty)[0])
        self.values[key(var)] = [counter]
        return counter

    def for_loop(self, loop: Any) -> None:
        """Translates a For. In the reversed loop, the body sees the indices from last to first."""
        start = self.scalar(loop.min)
        if isinstance(loop.extent, tirx.Sub) and tvm_ffi.structural_equal(loop.extent.b, loop.min):
            stop = self.scalar(loop.extent.a)  # as the user wrote it: range(start, stop)
        else:
            stop = plus(start, cast(self.scalar(loop.extent), start.dtype))
        step = ONE if loop.step is None else self.scalar(loop.step)
        counter = self.counter(loop.loop_var)
        if loop.same_as(self.reversed_loop):
            first = cast(start, counter.dtype)
            last = op("sub", cast(stop, counter.dtype), n.Const(1, counter.dtype))
            self.values[key(loop.loop_var)] = [op("sub", plus(last, first), counter)]
        kind = n.ADDED if counter.name.startswith(ADDED_INDEX) else _LOOP_KINDS[int(loop.kind)]
        # A loop that a step made is on no line of the user's, and least of all on its parent's.
        line = self.lines.of(loop)
        self.add(n.For(counter, start, stop, step, self.loop_body(loop.body), kind, line=line))

    def while_loop(self, loop: Any) -> None:
        condition = self.scalar(loop.condition)
        self.add(n.While((), condition, self.loop_body(loop.body), line=self.line))

    def tvm_block(self, realize: Any) -> None:
        """Translates a TVM block: its axes, its buffers, its T.init and its body."""
        tvm_block = realize.block
        at_first_term = self.bind_axes(tvm_block, realize.iter_values)
        enclosing = self.open_tvm_blocks
        # The root and a te.extern declare nothing: TVM takes them as opaque.
        if self.with_promises and (tvm_block.iter_vars or tvm_block.reads or tvm_block.writes):
            self.open_tvm_blocks = [*enclosing, (tvm_block, set(self.views))]
        for buffer in tvm_block.alloc_buffers:
            self.allocate(buffer)
        for matched in tvm_block.match_buffers:
            self.match_buffer(matched.buffer, matched.source)
        if tvm_block.init is not None and at_first_term:
            condition = reduce(partial(op, "and"), at_first_term)
            self.add(n.If(condition, self.body(tvm_block.init), line=self.line))
        elif tvm_block.init is not None:
            self.statement(tvm_block.init)
        self.statement(tvm_block.body)
        self.open_tvm_blocks = enclosing

    def bind_axes(self, tvm_block: Any, values: Sequence[Any]) -> list[n.Expr]:
        """Binds a TVM block's axes, and returns the conditions under which its T.init runs.

        There is one for each reduction axis: that the axis is at its first term.
        """
        conditions = []
        for axis, value in zip(tvm_block.iter_vars, values, strict=True):
            self.bind(axis.var, value)
            if self.with_promises:
                name = tvm_block.name_hint
                text = f'Block "{name}" promises that {axis.var.name} stays in its range'
                self.add(n.Promise(self.in_ranges([axis.dom], [axis.var]), text, line=self.line))
            if axis.iter_type == tirx.IterVar.CommReduce:
                index = self.scalar(axis.var)
                first = axis.dom.min
                if self.reversed_loop is not None and value.same_as(self.reversed_loop.loop_var):
                    first = first + axis.dom.extent - 1
                conditions.append(self.binary("eq", index, cast(self.scalar(first), index.dtype)))
        return conditions

    def assume(self, condition: Any) -> None:
        """Translates T.assume to a precondition on the inputs."""
        if isinstance(condition, tirx.And):  # one at a time, they are easier to meet
            self.assume(condition.a)
            self.assume(condition.b)
        elif self.with_promises and "undef" not in map(callee, find(condition, ir.Call)):
            with self.outside_tvm_blocks():
                holds = self.scalar(condition)
            text = f"T.assume promises that {condition}"
            self.add(n.Promise(holds, text, precondition=True, line=self.line))

    def evaluate(self, expr: Any) -> None:
        """Translates T.evaluate: an expression that is there only for its side effects."""
        if not isinstance(expr, ir.Call):
            return
        name = callee(expr)
        match name:
            case "break_loop" | "continue_loop":
                self.jump_to_exit(name.removesuffix("_loop"))
            case "masked_store":
                buffer, value, *indices, mask = expr.args
                self.store(buffer, value, indices, mask)
            case "assume":
                self.assume(expr.args[0])
            case "prefetch":
                pass
            case "" if isinstance(expr.op, ir.GlobalVar):
                function = str(expr.op.name_hint)
                for var, value in zip(self.module[function].params, expr.args, strict=True):
                    self.bind(var, value)
                with self.outside_tvm_blocks():  # the callee has buffers of its own
                    self.function(function)
            case _ if not self.is_known(expr):
                numbers, has_effect = self.opaque_operands(expr)
                self.add(opaque.statement(numbers, described(expr), has_effect))

    def is_known(self, expr: Any) -> bool:
        """Whether the loop language has all of an expression, which then has no effect."""
        try:
            return not any(opaque.operations(self.lanes(expr)))
        except n.Unsupported:
            return False
