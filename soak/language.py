"""Small tensor programs as plain data, and their meaning in NumPy, which is the ground truth."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from kit.nest.language import Array


@dataclass(frozen=True)
class Index:
    """(offset + the sum of each axis times its stride) modulo the size that it indexes."""

    strides: tuple[tuple[str, int], ...]
    offset: int = 0


@dataclass(frozen=True)
class Load:
    name: str
    indices: tuple[Index, ...]


@dataclass(frozen=True)
class Const:
    value: float


@dataclass(frozen=True)
class Op:
    name: str  # add, sub, mul, div, max, min or exp
    args: tuple["Expr", ...]


Expr = Load | Const | Op


@dataclass(frozen=True)
class Stage:
    """`name[axes] = body`, or with a `reducer`, that of `body` over k in range(*span)."""

    name: str
    axes: tuple[tuple[str, int], ...]
    body: Expr
    reducer: str = ""  # add, max or argmax
    span: tuple[int, int] = (0, 0)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(size for _, size in self.axes)


@dataclass(frozen=True)
class Program:
    """The last stage is the output."""

    family: str
    dtype: str
    inputs: tuple[tuple[str, tuple[int, ...]], ...]
    stages: tuple[Stage, ...]

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return dict(self.inputs) | {x.name: x.shape for x in self.stages}

    def type_of(self, stage: Stage) -> str:
        return "int32" if stage.reducer == "argmax" else self.dtype


def walk(e: Expr) -> Iterator[Expr]:
    yield e
    for arg in e.args if isinstance(e, Op) else ():
        yield from walk(arg)


def evaluate(program: Program, inputs: Mapping[str, Array], rounded: bool = True) -> Array:
    """Each stage is computed in 64 bits, and if `rounded`, stored in its own type."""
    wide = "int64" if program.dtype == "int32" else "float64"
    arrays = {name: inputs[name].astype(wide) for name, _ in program.inputs}
    for stage in program.stages:
        ranges = {name: np.arange(size) for name, size in stage.axes}
        ranges |= {"k": np.arange(*stage.span)} if stage.reducer else {}
        grid = dict(zip(ranges, np.meshgrid(*ranges.values(), indexing="ij"), strict=True))
        with np.errstate(all="ignore"):
            values = _value(stage.body, arrays, grid, program.dtype)
        values = np.broadcast_to(values, next(iter(grid.values())).shape)
        reduce = {"add": np.sum, "max": np.max, "argmax": np.argmax}.get(stage.reducer)
        with np.errstate(all="ignore"):
            values = reduce(values, axis=-1) if reduce else values
            values = values + stage.span[0] if stage.reducer == "argmax" else values
            stored = program.type_of(stage)
            values = values.astype(stored) if rounded or stored == "int32" else values
            arrays[stage.name] = values.astype("int64" if stored == "int32" else wide)
    return arrays[program.stages[-1].name]


def _value(e: Expr, arrays: Mapping[str, Array], grid: Mapping[str, Array], dtype: str) -> Array:
    if isinstance(e, Const):
        return np.asarray(np.dtype(dtype).type(e.value).item())
    if isinstance(e, Load):
        places = (x.offset + sum(grid[axis] * by for axis, by in x.strides) for x in e.indices)
        array = arrays[e.name]
        return array[tuple(x % size for x, size in zip(places, array.shape, strict=True))]
    args = [_value(x, arrays, grid, dtype) for x in e.args]
    if e.name == "div" and dtype == "int32":
        return np.trunc(args[0] / args[1]).astype("int64")
    functions = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide}
    return (functions | {"max": np.maximum, "min": np.minimum, "exp": np.exp})[e.name](*args)
