"""Small tensor programs as plain data, which can be written for each compiler and for NumPy."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

INDEX = "index"  # the type of a loop's variable, and of a size
LONGEST_FLOAT16_SUM = 67  # terms, which a sum in float16 adds up well enough
COMPARISONS = ("gt", "ge", "lt", "eq")


@dataclass(frozen=True)
class Var:
    """A loop's variable, or the number of columns `n`."""

    name: str
    dtype: str = INDEX


@dataclass(frozen=True)
class Const:
    value: float
    dtype: str = INDEX


@dataclass(frozen=True)
class Load:
    """One cell of an input or of an earlier stage."""

    name: str
    indices: tuple["Expr", ...]
    dtype: str


@dataclass(frozen=True)
class Op:
    """An operation, with the type of its result.

    It is add, sub, mul, div, mod, max, min, exp, sqrt, isnan, select, cast, or a comparison.
    """

    name: str
    args: tuple["Expr", ...]
    dtype: str


Expr = Var | Const | Load | Op
Shape = tuple[Expr, ...]
N = Var("n")
K = Var("k")  # counts the terms of a reduction


@dataclass(frozen=True)
class Stage:
    """`name[axes] = body`. With a `reducer`, it reduces `body` over k in range(terms)."""

    name: str
    axes: tuple[tuple[str, Expr], ...]  # the name and the length of each
    body: Expr
    reducer: str = ""  # add, max or argmax
    terms: Expr = N

    @property
    def shape(self) -> Shape:
        return tuple(length for _, length in self.axes)

    @property
    def dtype(self) -> str:
        return "int32" if self.reducer == "argmax" else self.body.dtype

    def at(self, *indices: Expr) -> Load:
        """Returns the load of one of its cells."""
        return Load(self.name, indices, self.dtype)


@dataclass(frozen=True)
class Program:
    """Stages that run in order. The last is called `out`, and is the only output."""

    family: str
    dtype: str  # of the inputs
    inputs: tuple[tuple[str, Shape], ...]
    stages: tuple[Stage, ...]
    columns: int | None  # the value of `n`, or None if it is symbolic

    @property
    def shapes(self) -> dict[str, Shape]:
        return dict(self.inputs) | {stage.name: stage.shape for stage in self.stages}

    @property
    def has_float16_sum(self) -> bool:
        """Whether it keeps a sum in float16. Such a sum stops growing if it is long."""
        return any(x.reducer == "add" and x.dtype == "float16" for x in self.stages)

    def with_stages(self, old: Stage, *new: Stage) -> "Program":
        """Returns the program with some stages in the place of one."""
        place = self.stages.index(old)
        return replace(self, stages=(*self.stages[:place], *new, *self.stages[place + 1 :]))


def is_float(dtype: str) -> bool:
    return dtype.startswith("float")


def op(name: str, *args: Expr | float) -> Op:
    """Returns an operation. A plain number takes the type of the last operand that has one."""
    dtype = [arg.dtype for arg in args if isinstance(arg, Expr)][-1]
    operands = tuple(arg if isinstance(arg, Expr) else Const(arg, dtype) for arg in args)
    return Op(name, operands, "bool" if name in (*COMPARISONS, "isnan") else dtype)


def cast(value: Expr, dtype: str) -> Expr:
    return value if value.dtype == dtype else Op("cast", (value,), dtype)


def identity(reducer: str, dtype: str) -> Const:
    """Returns the value that leaves a sum or a maximum as it is."""
    if reducer == "add":
        return Const(0, dtype)
    return Const(float("-inf") if is_float(dtype) else -(2**31), dtype)


def walk(expr: Expr) -> Iterator[Expr]:
    """Yields an expression and its operands, but not the indices of its loads."""
    yield expr
    if isinstance(expr, Op):
        for arg in expr.args:
            yield from walk(arg)


def rewritten(expr: Expr, change: Callable[[Expr], Expr | None]) -> Expr:
    """Returns an expression with each outermost part replaced for which `change` returns one."""
    changed = change(expr)
    if changed is not None:
        return changed
    if isinstance(expr, Op):
        return replace(expr, args=tuple(rewritten(arg, change) for arg in expr.args))
    if isinstance(expr, Load):
        return replace(expr, indices=tuple(rewritten(index, change) for index in expr.indices))
    return expr


def substituted(expr: Expr, old: Expr, new: Expr) -> Expr:
    """Returns an expression with `new` wherever it had `old`."""
    return rewritten(expr, lambda part: new if part == old else None)
