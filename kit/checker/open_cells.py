"""Excuses the cells for which the language allows more than one result.

The tracer flags most such cells as it goes. Here a program is run on changed inputs or in wider
types, to see whether a cell rests on something that is left open.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress

import numpy as np

from kit.backends.base import Build, Refused, Unrunnable
from kit.checker.compare import Comparisons
from kit.checker.evaluators import RunEvaluator
from kit.floats import perturb
from kit.floats.evaluator import Arrays, Evaluator, Float64Copy, WidenConstant
from kit.floats.measures import rough_tolerance
from kit.model.baseline import InputSet
from kit.model.comparison import Comparison, Strictness, agree, any_wrong, is_float
from kit.nest.language import Array, Unsupported

_SAFE_INT64 = 1 << 40  # beyond an int32, and it takes a factor of 8 million to overflow an int64


def excused(
    outputs: Comparisons, input_set: InputSet, source: Evaluator, build: Build
) -> Comparisons:
    """Returns the comparisons without the cells that the kit's own extreme inputs leave open."""
    if input_set.has_nan:
        may_pick = build.picks_among_floats()
        bounds = [
            source.evaluate(perturb.with_nan_as(input_set.arrays, x)) or {}
            for x in (np.inf, -np.inf)
        ]
        outputs = {
            name: x.excusing(_rests_on_nan(x, bounds, may_pick)) for name, x in outputs.items()
        }
        if may_pick and any_wrong(outputs):
            outputs = _without_cells_from_nan(outputs, input_set, source)
    return without_overflow(outputs, input_set, build)


def _without_cells_from_nan(
    outputs: Comparisons, input_set: InputSet, source: Evaluator
) -> Comparisons:
    """Excuses each cell that a NaN among the inputs goes into.

    A running maximum may forget all that came before a NaN, so its result depends on the order.
    """
    high, low = (
        source.evaluate(perturb.only_finite(input_set.arrays, nan=x)) or {}
        for x in (np.inf, -np.inf)
    )
    result = dict(outputs)
    for name, output in outputs.items():
        if name in high and name in low and high[name].shape == output.differs.shape:
            result[name] = output.excusing(output.differs & ~agree(high[name], low[name]))
    return result


def without_lost_range(outputs: Comparisons, input_set: InputSet, copy: Float64Copy) -> Comparisons:
    """Excuses a number where the kit's large inputs took the source beyond the range of floats.

    exp(x) / sum(exp(x)) gives NaN for a large x, even in float64. A stable softmax is no mistake.
    `copy` is the source's. Where it stays finite, the float64 check can tell what is right.
    """
    cells = {name: _finite_for_non_finite(output) for name, output in outputs.items()}
    if not any(mask.any() for mask in cells.values()):
        return outputs
    cells = _unless_asked_for(cells, input_set.arrays, copy)
    for name, values in (copy.evaluate(input_set.arrays) or {}).items():
        if name in cells and values.shape == cells[name].shape:
            cells[name] = cells[name] & ~np.isfinite(values)
    if input_set.has_nan:
        again = copy.program.evaluate(perturb.only_finite(input_set.arrays)) or {}
        for name, mask in cells.items():
            is_known = name in again and again[name].shape == mask.shape
            cells[name] = mask & (is_known and ~np.isfinite(again[name]))
    return {name: output.excusing(cells[name]) for name, output in outputs.items()}


def without_signs_of_zeros(
    outputs: Comparisons, input_set: InputSet, copy: Float64Copy
) -> Comparisons:
    """Excuses ∞ for −∞ on finite inputs, in a language that leaves the sign of a zero open.

    A division by that zero gives either. `copy` is the source's.
    """
    cells = {
        name: output.differs & np.isinf(output.expected) & np.isinf(output.got)
        for name, output in outputs.items()
        if output.wrong and _are_floats(output)
    }
    if not any(mask.any() for mask in cells.values()):
        return outputs
    cells = _unless_asked_for(cells, input_set.arrays, copy)
    return outputs | {name: outputs[name].excusing(mask) for name, mask in cells.items()}


def without_signs_of_nans(
    outputs: Comparisons, input_set: InputSet, source: Evaluator
) -> Comparisons:
    """Excuses the cells that depend on the sign of a NaN, which arithmetic may change."""
    flipped = perturb.with_nans_negated(input_set.arrays)
    result = dict(outputs)
    for name, values in (source.evaluate(flipped) or {}).items():
        output = outputs.get(name)
        if output and output.wrong and values.shape == output.expected.shape == output.got.shape:
            result[name] = output.excusing(output.differs & agree(values, output.got))
    return result


def without_rounding_in_bytes(outputs: Comparisons, stored: Mapping[str, str]) -> Comparisons:
    """Excuses the integers that hold floats, where those floats differ only by rounding.

    `stored` has the type of the floats in each such output.
    """
    result = dict(outputs)
    for name, dtype in stored.items():
        output, width = outputs.get(name), np.dtype(dtype).itemsize
        if not output or not output.wrong or output.shapes or output.expected.nbytes % width:
            continue
        expected, got = (x.ravel().view(dtype) for x in (output.expected, output.got))
        # A small integer looks like a subnormal float.
        are_subnormal = np.maximum(abs(expected), abs(got)) < np.finfo(dtype).tiny
        is_close = ~are_subnormal & agree(expected, got, rough_tolerance(expected))
        by_cell = np.repeat(is_close, width).reshape(output.differs.size, -1).all(axis=1)
        cells = output.differs & by_cell.reshape(output.differs.shape)
        result[name] = output.excusing(cells, Strictness.CLOSE)
    return result


def _unless_asked_for(
    cells: dict[str, Array], arrays: Arrays, copy: Float64Copy
) -> dict[str, Array]:
    """Returns the cells, less those in which the source puts a NaN or an infinity on purpose."""
    kept = dict(cells)
    for name, is_asked_for in _non_finite_by_constants(arrays, copy).items():
        if name in cells and is_asked_for.shape == cells[name].shape:
            kept[name] = cells[name] & ~is_asked_for
    return kept


def _non_finite_by_constants(arrays: Arrays, copy: Float64Copy) -> dict[str, Array]:
    """Returns the cells that are NaN or infinite only because the program has such a constant."""
    pairs = _with_other_constants(arrays, copy, perturb.made_finite)
    return {name: ~np.isfinite(real) & np.isfinite(other) for name, real, other in pairs}


def _guarded_against_infinity(arrays: Arrays, copy: Float64Copy) -> dict[str, Array]:
    """Returns the cells that one of the program's extreme constants keeps from NaN.

    That may be the −∞ of a test, or the lowest float, at which a maximum starts.
    """
    guarded: dict[str, Array] = {}
    for change in (perturb.made_finite, perturb.made_infinite):
        for name, real, other in _with_other_constants(arrays, copy, change):
            guarded[name] = guarded.get(name, False) | (~np.isnan(real) & np.isnan(other))
    return guarded


def _with_other_constants(
    arrays: Arrays, copy: Float64Copy, change: WidenConstant
) -> Iterator[tuple[str, Array, Array]]:
    """Yields each output's name, its values, and its values with the constants changed.

    It yields nothing if no constant changes.
    """
    before = copy.evaluate(arrays) or {}
    if all((change(constant) == constant).all() for constant in copy.constants.values()):
        return
    after = copy.with_constants(arrays, change) or {}
    for name, values in before.items():
        if name in after and after[name].shape == values.shape:
            yield name, values, after[name]


def _finite_for_non_finite(output: Comparison) -> Array:
    """Returns the wrong cells that are finite, where the expected value is not."""
    if not _are_floats(output):
        return np.zeros(output.differs.shape, bool)
    has_values = output.differs & output.has_both_values
    return np.asarray(has_values & np.isfinite(output.got) & ~np.isfinite(output.expected))


def without_cancelled_infinities(
    outputs: Comparisons,
    input_set: InputSet,
    copy: Float64Copy,
    candidate: Evaluator,
    lacks_a_test: bool,
) -> Comparisons:
    """Excuses a NaN that the kit's infinities make, in a language that does not keep to IEEE 754.

    Such a language may turn ∞ × (a − b) into ∞ × a − ∞ × b, so NaN may stand for an infinity. It
    may stand for any value if the source cannot take these infinities either, and makes NaN too.
    But a new NaN shows a lost guard if it comes from a NaN among the inputs, if a constant of the
    source avoids it, or if the candidate `lacks_a_test` of the source. `copy` is the source's.
    """
    floats = {name: x for name, x in outputs.items() if x.wrong and _are_floats(x)}
    if all(np.isfinite(x.expected).all() and not np.isnan(x.got).any() for x in floats.values()):
        return outputs
    arrays = perturb.with_nan_as(input_set.arrays, 0)
    before, after = (program.evaluate(arrays) or {} for program in (copy.program, candidate))
    guarded = _guarded_against_infinity(arrays, copy)
    result = dict(outputs)
    for name, output in floats.items():
        cells = _nan_for_infinity(output) | _swallowed_nan_for_infinity(output)
        if name in before and np.isnan(before[name]).any():
            is_nan = np.isnan(output.got)
            if before[name].shape == is_nan.shape:
                is_nan = is_nan | np.isnan(before[name])
            cells = cells | (output.differs & output.has_both_values & is_nan)
        if name in after and after[name].shape == output.differs.shape:
            cells = cells & (np.isnan(after[name]) | ~np.isnan(output.got))
        if name in guarded and guarded[name].shape == cells.shape:
            cells = cells & ~guarded[name]
        if lacks_a_test:
            cells = cells & np.isnan(output.expected)
        result[name] = output.excusing(cells)
    return result


def _are_floats(output: Comparison) -> bool:
    return is_float(output.got) and is_float(output.expected)


def _nan_for_infinity(output: Comparison) -> Array:
    """Returns the wrong cells that are NaN on one side and infinite on the other."""
    has_values = output.differs & output.has_both_values
    either_nan = np.isnan(output.expected) | np.isnan(output.got)
    either_infinite = np.isinf(output.expected) | np.isinf(output.got)
    return np.asarray(has_values & either_nan & either_infinite)


def _swallowed_nan_for_infinity(output: Comparison) -> Array:
    """Returns the wrong cells that are 0 for an infinity, as when a ReLU has met a NaN."""
    has_values = output.differs & output.has_both_values
    return np.asarray(has_values & np.isinf(output.expected) & (output.got == 0))


def without_overflow(outputs: Comparisons, input_set: InputSet, source: Build) -> Comparisons:
    """Excuses the wrong cells in which a signed sum or product of the source has wrapped round."""
    wide = _in_int64(source, input_set.arrays) if input_set.has_wide_integers else None
    result = dict(outputs)
    for name, values in (wide or {}).items():
        due, output = input_set.expected.get(name), outputs.get(name)
        if due and output and due.values.shape == values.shape == output.differs.shape:
            is_same = agree(values, due.values) if is_float(values) else values == due.values
            result[name] = output.excusing(output.differs & ~is_same)
    return result


def without_int64_overflow(
    outputs: Comparisons, input_set: InputSet, source: Evaluator, candidate: Evaluator
) -> Comparisons:
    """Makes the cells unclear that are wrong only on int64 inputs beyond `_SAFE_INT64`.

    With no trace and no wider type, nothing shows whether the source has wrapped round there.
    """
    arrays = dict(input_set.arrays)
    wide = [name for name in input_set.generated if arrays[name].dtype == np.int64]
    if not any_wrong(outputs) or not any((abs(arrays[x]) >= _SAFE_INT64).any() for x in wide):
        return outputs
    arrays |= {name: np.fmod(arrays[name], _SAFE_INT64) for name in wide}
    before, after = (program.evaluate(arrays) or {} for program in (source, candidate))
    result = dict(outputs)
    for name, output in outputs.items():
        is_known = name in before and name in after and before[name].shape == after[name].shape
        if is_known and agree(before[name], after[name], rough_tolerance(before[name])).all():
            result[name] = output.excusing(output.differs, Strictness.UNCLEAR)
    return result


def _rests_on_nan(output: Comparison, bounds: list[Arrays], picks_among_floats: bool) -> Array:
    """Returns the cells whose two values a maximum or a minimum of NaN could both give.

    Such an operation passes the NaN on, or takes it for the largest or the smallest number.
    `bounds` are the source's outputs with each infinity in the place of NaN.
    """
    found = [outputs[output.name] for outputs in bounds if output.name in outputs]
    shaped = [values for values in found if values.shape == output.differs.shape]
    is_position = picks_among_floats and not is_float(output.expected)  # as from an argmax
    if is_position or len(shaped) < len(bounds):
        return np.asarray(output.differs)

    def is_possible(values: Array) -> Array:
        matches = (agree(bound, values, rough_tolerance(bound)) for bound in shaped)
        return np.asarray(np.logical_or.reduce([np.isnan(values), *matches]))

    # Where infinities cancel, as in (x + y) − x, a compiler may drop them.
    cancels = np.logical_and.reduce([np.isnan(output.expected), *map(np.isnan, shaped)])
    is_open = cancels | (
        picks_among_floats & is_possible(output.expected) & is_possible(output.got)
    )
    return np.asarray(output.differs & is_open)


def _in_int64(source: Build, arrays: Arrays) -> Arrays | None:
    wide = {name: x.astype("i8") if x.dtype == np.int32 else x for name, x in arrays.items()}
    with suppress(Unsupported, Refused, Unrunnable):
        return RunEvaluator(source.in_int64()).evaluate(wide)
    return None
