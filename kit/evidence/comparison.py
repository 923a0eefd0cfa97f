"""Which cells are wrong."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from kit.compilers import Run
from kit.compilers.poison import is_poison
from kit.nest.language import Array
from kit.trace.record import Cells, Flag, Trace

ULPS, BOUNDS = 32, 4  # see Tolerance.describe


@dataclass(frozen=True)
class Tolerance:
    rtol: float | None = None
    atol: float | None = None

    @property
    def given(self) -> bool:
        return self.rtol is not None or self.atol is not None

    def allowance(self, values: Array, dtype: np.dtype, rounding: Array | None) -> Array:
        """How far a float may be from each of `values`. `rounding` is the tracer's error bound."""
        size = np.abs(values.astype("f8"))
        kind = np.finfo(dtype)
        if self.given:
            return np.asarray((self.atol or 0) + (self.rtol or 0) * size)
        if rounding is None:
            largest = size[np.isfinite(size)].max(initial=0)
            return np.asarray(float(kind.eps) ** 0.5 * (size + largest / 8))
        bound = np.nan_to_num(rounding, nan=0, posinf=0)
        return np.asarray(ULPS * float(kind.eps) * size + BOUNDS * bound + float(kind.tiny))

    def describe(self, traced: bool) -> str:
        if self.given:
            return f"Floats may differ by {self.atol or 0:g} + {self.rtol or 0:g} × their size."
        if not traced:
            return "Floats may differ by √ε × (their size + an eighth of the largest)."
        return (
            f"Floats may differ by {ULPS} ε × their size, plus {BOUNDS} × the rounding error "
            "that the source's own arithmetic can gather."
        )


@dataclass(frozen=True)
class Expected:
    """What an output should hold."""

    values: Array
    tolerance: Array | None  # for floats
    unspecified: Array  # cells with no promised value
    undefined: Array  # cells that the source makes from nothing: no value is right


@dataclass(frozen=True)
class Comparison:
    """One output beside what it should be. All arrays have one shape, which covers both."""

    name: str
    expected: Array
    got: Array
    differs: Array
    undefined: Array  # cells of `got` that hold stale memory or poison
    missing: Array  # cells that `got` lacks
    unexpected: Array  # cells that `expected` has no value for

    @property
    def size(self) -> int:
        return int(self.differs.size)

    @property
    def wrong(self) -> int:
        return int(self.differs.sum())


def is_float(values: Array) -> bool:
    return values.dtype.kind not in "biu"


def undefined(cells: Cells) -> Array:
    return np.asarray(cells.has(Flag.UNDEFINED) | ~cells.has(Flag.PRESENT))


def aligned(
    array: Array, shape: tuple[int, ...], other: tuple[int, ...], fill: bool = False
) -> Array:
    """`array`, of `shape`, laid out to cover `other` too. Cells that it lacks get `fill`."""
    if shape == other:
        return array
    if len(shape) != len(other):
        array, other = np.ravel(array), (int(np.prod(other)),)
    growth = [(0, max(0, b - a)) for a, b in zip(array.shape, other, strict=True)]
    return np.pad(array, growth, constant_values=fill)


def compare(
    name: str, expected: Expected | None, got: Array | None, stale: Array | None
) -> Comparison:
    """`stale` marks the cells of `got` that are known to hold nothing of the program's."""
    if expected is None or got is None:
        return _one_sided(name, expected, got, stale)
    stale = np.zeros(got.shape, bool) if stale is None or stale.size != got.size else stale
    due_shape = expected.values.shape
    if got.size == expected.values.size and got.ndim != len(due_shape):
        got = got.reshape(due_shape)
    got_shape = got.shape

    def of_expected(array: Array, fill: bool = False) -> Array:
        return aligned(array, due_shape, got_shape, fill)

    def of_got(array: Array, fill: bool = False) -> Array:
        return aligned(array.reshape(got_shape), got_shape, due_shape, fill)

    values, got, stale = of_expected(expected.values), of_got(got), of_got(stale)
    missing = of_got(np.zeros(got_shape, bool), fill=True)
    unexpected = of_expected(expected.undefined, fill=True)
    same = agree(
        values, got, None if expected.tolerance is None else of_expected(expected.tolerance)
    )
    differs = ((~same | stale) & ~of_expected(expected.unspecified)) | missing | unexpected
    arrays = (values, got, differs, stale, missing, unexpected)
    return Comparison(name, *map(np.asarray, arrays))


def agree(expected: Array, got: Array, tolerance: Array | None) -> Array:
    """Cell by cell. NaN equals NaN."""
    with np.errstate(all="ignore"):
        if tolerance is not None:
            a, b = expected.astype("f8"), got.astype("f8")
            close = np.isfinite(a) & (abs(a - b) <= tolerance)
            return np.asarray(close | (a == b) | (np.isnan(a) & np.isnan(b)))
        if is_float(got) or is_float(expected):
            return np.asarray(expected == got)
        # A printed integer may have been widened, with or without its sign.
        narrow = min(expected.dtype, got.dtype, key=lambda kind: kind.itemsize)
        return np.asarray(expected.astype(narrow) == got.astype(narrow))


def _one_sided(
    name: str, expected: Expected | None, got: Array | None, stale: Array | None
) -> Comparison:
    """A print that is missing, or one too many. Even an empty one counts as a wrong cell."""
    values = expected.values if expected else got
    assert values is not None
    if not values.size:
        values, stale = np.zeros((), values.dtype), None
    zeros = np.zeros_like(values)
    every, none = np.ones(values.shape, bool), np.zeros(values.shape, bool)
    if expected:
        return Comparison(name, values, zeros, every, none, missing=every, unexpected=none)
    stale = none if stale is None else np.asarray(stale)
    return Comparison(name, zeros, values, every, stale, missing=none, unexpected=every)


def judge_trace(expected: Mapping[str, Expected], trace: Trace) -> dict[str, Comparison]:
    result = {}
    for name in {**expected, **trace.outputs}:
        cells = trace.outputs.get(name)
        got, stale = (cells.values, undefined(cells)) if cells else (None, None)
        result[name] = compare(name, expected.get(name), got, stale)
    return result


def judge_run(expected: Mapping[str, Expected], run: Run) -> dict[str, Comparison]:
    result = {}
    for name in {**expected, **run.outputs}:
        got, want = run.outputs.get(name), expected.get(name)
        stale = None if got is None else is_poison(got)
        if stale is not None and want and want.values.shape == stale.shape:
            stale = stale & ~is_poison(want.values)
        result[name] = compare(name, want, got, stale)
    return result


def any_wrong(comparisons: Mapping[str, Comparison]) -> bool:
    return any(comparison.wrong for comparison in comparisons.values())
