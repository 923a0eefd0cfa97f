"""The state of one translation, and the table of handlers that the dialects fill."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from kit.compilers.mlir.ir import DYNAMIC, Operation, Value
from kit.compilers.mlir.translate.names import Names
from kit.compilers.mlir.translate.values import (
    Held,
    Lanes,
    Memref,
    fields,
    lanewise,
    refilled,
    single,
    variable,
)
from kit.nest import language as n
from kit.nest.build import Builder

Results = Held | n.Expr | list[Held] | None
Handler = Callable[["Translator", Operation], Results]
Scalar = Callable[..., n.Expr]  # takes the operation, then one lane of each operand
_HANDLERS: dict[str, Handler] = {}


def handles(*names: str) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        _HANDLERS.update(dict.fromkeys(names, handler))
        return handler

    return register


def elementwise(*names: str) -> Callable[[Scalar], Scalar]:
    """Registers a function of scalars, which then serves for vectors too."""

    def register(scalar: Scalar) -> Scalar:
        def handler(t: Translator, op: Operation) -> Lanes:
            operands = np.broadcast_arrays(*map(t.lanes, op.operands))
            return lanewise(op.type.sizes, lambda at: scalar(op, *(x[at] for x in operands)))

        handles(*names)(handler)
        return scalar

    return register


class Translator(Builder):
    def __init__(self, module: Operation, source: str, reserved: Iterable[str]) -> None:
        super().__init__()
        self.symbols = {x["sym_name"]: x for x in module.regions[0][0].operations}
        self.names = Names(source, reserved)
        self.values: dict[Value, Held] = {}
        self.prelude: list[n.Statement] = []  # arguments and globals
        self.globals: dict[str, Memref] = {}
        self.calls: list[str] = []
        self.mask: Lanes | None = None  # of the vector.mask around this operation
        self.atomics = 0

    def operations(self, operations: Sequence[Operation]) -> None:
        outer = self.line
        for op in operations:
            if op.name not in _HANDLERS:
                raise n.Unsupported(op.name)
            self.line = op.place[0] or outer
            try:
                results = _HANDLERS[op.name](self, op)
            except (LookupError, ValueError, TypeError) as error:
                # A release or a pass may give an operation a form that its handler has not met.
                raise n.Unsupported(f"this form of {op.name}") from error
            if isinstance(results, n.Expr):
                results = single(results)
            if results is not None:
                self.bind(op.results, results if isinstance(results, list) else [results])
        self.line = outer

    def bind(self, values: Sequence[Value], contents: Sequence[Held]) -> None:
        """Evaluates here, as SSA does, so that a later store or assignment changes nothing."""
        for value, held in zip(values, contents, strict=True):
            if isinstance(held, Memref) != (value.type.kind == "memref"):
                raise n.Unsupported(f"values of type {value.type.text}")
            name = ""
            if isinstance(held, Memref):
                held = held.typed(value.type)
            elif not held.shape:
                name = self.names.value(value.place)
            self.values[value] = refilled(held, [self.let(x, name) for x in fields(held)])

    def let(self, value: n.Expr, name: str = "") -> n.Expr:
        return super().let(self.located(value), name)

    def located(self, value: n.Expr) -> n.Expr:
        if isinstance(value, n.Op) and not value.line:
            return replace(value, args=tuple(map(self.located, value.args)), line=self.line)
        return value

    def held(self, values: Iterable[Value]) -> list[Held]:
        return [self.values[x] for x in values]

    def lanes(self, value: Value) -> Lanes:
        if isinstance(held := self.values[value], Memref):
            raise n.Unsupported(f"arithmetic on {value.type.text}")
        return held

    def scalar(self, value: Value) -> n.Expr:
        lane: n.Expr = self.lanes(value).item()
        return lane

    def scalars(self, values: Iterable[Value]) -> tuple[n.Expr, ...]:
        return tuple(map(self.scalar, values))

    def memref(self, value: Value) -> Memref:
        if not isinstance(held := self.values[value], Memref):
            raise n.Unsupported(f"{value.type.text} in place of a memref")
        return held

    def mixed(self, static: Sequence[int | None], dynamic: Iterable[Value]) -> tuple[n.Expr, ...]:
        """A list of constants, with operands in its gaps."""
        operands = iter(self.scalars(dynamic))
        return tuple(next(operands) if x is None or x == DYNAMIC else n.Const(x) for x in static)

    def load(self, view: Memref, indices: Sequence[n.Expr]) -> n.Expr:
        return n.Load(view.buffer, tuple(indices), line=self.line)

    def store(self, view: Memref, indices: Sequence[n.Expr], value: n.Expr) -> n.Store:
        return n.Store(view.buffer, tuple(indices), value, line=self.line)

    def variables(self, values: Iterable[Value]) -> list[Held]:
        return [variable(x.type, self.names.carried(x.place)) for x in values]

    def assign(self, variables: Sequence[Held], contents: Sequence[Held]) -> None:
        for target, held in zip(variables, contents, strict=True):
            for var, value in zip(fields(target), fields(held), strict=True):
                assert isinstance(var, n.Var)
                self.add(n.Assign(var, value, line=self.line))
