"""Looks for a witness: an input on which NumPy shows that a version of a program is wrong.

Nothing here comes from the kit. The inputs are chosen with knowledge of the planted mistakes.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from soak.as_numpy import Array, Arrays, evaluate, length
from soak.language import LONGEST_FLOAT16_SUM, Const, Op, Program, is_float, walk
from soak.mistakes import SKIPPED_SIXTEENTHS

Draw = Callable[[tuple[int, ...]], Array]
_SYMBOLIC_COLUMNS = (13, 37, 301)
_LAST_PLACES = 2  # a result must move by more than this many units in the last place
_BEYOND_ROUNDING = 4  # other algebra must move it by this many times the source's own error
_LESS_ACCURATE = 100  # the same algebra must have this many times the source's error


@dataclass(frozen=True)
class Witness:
    """Inputs on which a version is wrong, and one cell that shows it."""

    inputs: Arrays
    description: str


def find_witness(
    source: Program, version: Program, seed: int, planted_in: Program | None = None
) -> Witness | None:
    """Returns the first inputs on which the version is clearly wrong, if there are any.

    If the mistake was `planted_in` a right rewrite, the version must differ from that rewrite too.
    """
    symbolic = [
        x for x in _SYMBOLIC_COLUMNS if x <= LONGEST_FLOAT16_SUM or not source.has_float16_sum
    ]
    for columns in [source.columns] if source.columns else symbolic:
        shapes = {
            name: tuple(length(size, columns) for size in shape) for name, shape in source.inputs
        }
        for kind, draw in _draws(source, np.random.default_rng(seed)):
            inputs = {name: draw(shape).astype(source.dtype) for name, shape in shapes.items()}
            try:
                got = evaluate(version, inputs)
                wrong = _wrong_cells(source, version, inputs, got)
                if planted_in and wrong.any():
                    wrong &= got != evaluate(planted_in, inputs)
            except (OverflowError, ValueError):  # one of the programs has no defined result
                continue
            if wrong.any():
                cell = tuple(int(x) for x in np.argwhere(wrong)[0])
                expected = evaluate(source, inputs)[cell]
                found = f"out{list(cell)} is {got[cell]!s} for {expected!s}"
                return Witness(inputs, f"{found}, on {kind} with n = {columns}")
    return None


def is_far_from_numpy(
    source: Program, inputs: Arrays, got: Array, before: Array | None = None
) -> bool:
    """Whether the output of some machine code is one that the source cannot have.

    An output with a size of its own may be wider than the result. The rest must stay as `before`.
    """
    try:
        expected = evaluate(source, inputs)
    except OverflowError:
        return False
    if before is not None and got.shape != expected.shape:
        written = tuple(map(slice, expected.shape))
        is_changed = got != before
        is_changed[written] = False
        return bool(is_changed.any()) or is_far_from_numpy(source, inputs, got[written])
    if expected.dtype.kind != "f":
        return bool((got != expected).any())
    exact = evaluate(source, inputs, in_float64=True)
    return bool(_much_less_accurate(got, expected, exact).any())


def _wrong_cells(source: Program, version: Program, inputs: Arrays, got: Array) -> Array:
    """Returns the cells in which the version differs from the source by more than rounding."""
    expected = evaluate(source, inputs)
    differs = (got != expected) & np.isfinite(expected)
    if not is_float(source.dtype) or not differs.any():
        return differs
    exact = evaluate(source, inputs, in_float64=True)
    exact_version = evaluate(version, inputs, in_float64=True)
    if expected.dtype.kind != "f":  # an argmax, which rounding must not have decided
        return differs & (expected == exact) & (got == exact_version)
    with np.errstate(all="ignore"):
        rounding = np.maximum(
            _BEYOND_ROUNDING * abs(expected - exact), _LAST_PLACES * np.spacing(abs(expected))
        )
        other_algebra = (abs(exact_version - exact) > rounding) & (abs(got - exact) > rounding)
    return differs & (other_algebra | _much_less_accurate(got, expected, exact))


def _much_less_accurate(got: Array, expected: Array, exact: Array) -> Array:
    """Returns the cells whose error is far beyond the largest one that the source makes."""
    finite = np.isfinite(expected) & np.isfinite(exact)
    with np.errstate(all="ignore"):
        errors = np.maximum(abs(expected - exact), np.spacing(abs(expected)))
        allowed = _LESS_ACCURATE * errors[finite].max(initial=0)
        return finite & ~(abs(got - exact) <= allowed)


def _draws(source: Program, random: np.random.Generator) -> Iterator[tuple[str, Draw]]:
    """Yields ways to draw an input of a given shape, each with its name."""
    parts = [part for stage in source.stages for part in walk(stage.body)]
    constants = [part.value for part in parts if isinstance(part, Const)]

    def normal(scale: float) -> Draw:
        return lambda shape: random.normal(0, scale, shape)

    def with_columns(value: float, sixteenths: int) -> Draw:
        def draw(shape: tuple[int, ...]) -> Array:
            values = random.normal(0, 3, shape)
            values[:, min(shape[1] * sixteenths // 16, shape[1] - 1)] = value
            return values

        return draw

    for scale in (1, 30, 0.003, 500) if is_float(source.dtype) else (5, 200, 20_000, 2**25):
        yield f"normal inputs of size {scale}", normal(scale)
    yield "inputs from 1 to 3", lambda shape: random.uniform(1, 3, shape)
    if constants:
        yield "the program's constants", lambda shape: random.choice([1, *constants], shape)
    for sixteenths in (0, *SKIPPED_SIXTEENTHS, 16):
        yield f"a peak at {sixteenths}/16 of each row", with_columns(200, sixteenths)
    if any(isinstance(part, Op) and part.name == "isnan" for part in parts):
        yield "a NaN in each row", with_columns(np.nan, 8)
