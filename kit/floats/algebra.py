"""The first question: do the float64 copies of both programs agree?"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from kit.floats import perturb
from kit.floats.evaluator import Arrays, Float64Copy
from kit.floats.inquiry import DRAWS, FLOAT64_ERROR, GROSS, PROBE, Inquiry, largest_moves
from kit.floats.measures import distance, finite, is_short, largest, relative_error, scale, typical
from kit.floats.records import Masks, nonempty
from kit.nest.language import Array

Moves = Iterator[tuple[str, Array]]  # an output's name, and how far each of its cells may move
_HAIR_JUMP = 2.0**-20  # a larger move, after the inputs moved by a hair, is a tipped tie
_BEYOND_FLOAT32 = 2.0**-17  # an error that a short computation in float32 does not make
_SMOOTH = 1 / 16  # a larger share of a value is a jump, which no plain rounding makes
_CANCELLED = 2.0**-8  # of the usual size: the terms that may have cancelled in a tiny result
_CHAOTIC = 0.25  # if a larger share of its cells jump about, no cell of an output can be judged
_LARGE = 10
_TINY = 0.01
_SHARE_IN_FLOAT64 = 1e-5  # of a narrow type's error; float64's true share is far smaller
_GAP_CLOSED = 1024  # a gap that shrinks this many times was at a tie


def _is_ordinary(values: Array) -> bool:
    """Whether an input has no large value, and is not made of tiny ones."""
    return bool(abs(finite(values)).max(initial=0) <= _LARGE and not 0 < typical(values) < _TINY)


def _is_level(values: Array) -> bool:
    """Whether an input has several floats, and all are equal."""
    return bool(values.dtype.kind == "f" and values.size > 1 and (values == values.flat[0]).all())


def _sides_taken(real: Array, own_copy: Array, other_copy: Array) -> tuple[int, int]:
    """Returns in how many cells a real output meets the other program's copy, and misses it.

    Only cells in which the two float64 copies are a jump apart are counted.
    """
    gap = distance(own_copy, other_copy)
    is_jump = gap > _SMOOTH * scale(own_copy)
    meets = is_jump & np.isfinite(gap) & (distance(real, other_copy) < gap / _GAP_CLOSED)
    return int(meets.sum()), int((is_jump & ~meets).sum())


def _scatter(results: Sequence[Array]) -> Array:
    """Returns how far apart each cell's results are, where they have more than two values.

    Terms that cancel give a new value for each small change. A tipped tie gives just two.
    """
    if len(results) < 3 or results[0].dtype.kind != "f":
        return np.zeros(results[0].shape)
    values = np.sort([finite(each) for each in results], axis=0)
    *_, second, widest = np.sort(np.diff(values, axis=0), axis=0)
    return np.where(second < widest / _GAP_CLOSED, 0, values[-1] - values[0])


class AlgebraCheck:
    """Finds the cells in which the float64 copies differ by more than can be explained."""

    def __init__(self, inquiry: Inquiry) -> None:
        self.inquiry = inquiry
        self.standard64 = inquiry.standard64
        self.candidate64 = inquiry.candidate64

    def wrong_cells(self, cells: Masks) -> Masks:
        """Returns those of `cells` that the two programs compute by different formulas."""
        gaps = {name: distance(self.standard64[name], self.candidate64[name]) for name in cells}
        room = {name: self._negligible_gap(name) for name in cells}

        def unexplained() -> Masks:
            return nonempty({name: cells[name] & (gaps[name] > room[name]) for name in cells})

        # Each explanation costs more runs, so it is asked for only while a cell is unexplained.
        explanations = (
            self._moves_by_folding,
            self._moves_by_float64_rounding,
            self._moves_by_cancellation,
        )
        for explanation in explanations:
            if not unexplained():
                break
            for name, move in explanation():
                if name in room:
                    room[name] = room[name] + move

        wrong = self._without_tipped_ties(unexplained(), gaps)
        wrong = {k: mask for k, mask in wrong.items() if not self._copy_misleads(k, mask)}
        zeros = {name: mask & self._is_other_zero(name) for name, mask in cells.items()}
        return nonempty({name: zeros[name] | wrong.get(name, False) for name in cells})

    def _is_other_zero(self, name: str) -> Array:
        """Returns the differing cells in which all four results are zero.

        Only the sign can differ there. It counts if the standard's sign is the same in float64.
        """
        expected, standard64 = self.inquiry.expected[name], self.standard64[name]
        results = (expected, standard64, self.inquiry.got[name], self.candidate64[name])
        is_zero = np.logical_and.reduce([each == 0 for each in results])
        return np.asarray(is_zero & (np.signbit(expected) == np.signbit(standard64)))

    def _negligible_gap(self, name: str) -> Array:
        """Returns a gap between the copies that is too small to matter in the output's own type."""
        inquiry, truth = self.inquiry, self.standard64[name]
        if inquiry.dtype(name).kind != "f":
            return np.zeros(truth.shape)
        in_own_type = inquiry.rounding(name) * abs(finite(truth))
        cancelled = inquiry.ordinary_size(name) * (1 if self._has_large_inputs else _CANCELLED)
        in_float64 = FLOAT64_ERROR * (scale(truth, inquiry.terms(name)) + cancelled)
        # Where terms cancel, float64 errs too, in proportion to what the narrow type does.
        narrow_errors = finite(distance(inquiry.expected[name], truth))
        narrow_errors += finite(distance(inquiry.got[name], self.candidate64[name]))
        return np.asarray(in_own_type + in_float64 + _SHARE_IN_FLOAT64 * narrow_errors)

    @cached_property
    def _has_large_inputs(self) -> bool:
        """Whether even terms of the usual size may have cancelled, as in 1 + tanh(−30)."""
        return largest(self.inquiry.arrays.values()) > _LARGE

    def _moves_by_folding(self) -> Moves:
        """Yields how far each output may move because a step folded constants in a narrow type.

        Those are the constants that only one of the programs has.
        """
        inquiry = self.inquiry
        standard, candidate = inquiry.standard, inquiry.candidate
        moves = (
            self._moves_by_constants(standard, candidate, self.standard64),
            self._moves_by_constants(candidate, standard, self.candidate64),
        )
        for name in self.standard64:  # both are estimates of the same roundings
            yield name, np.maximum(*(each[name] for each in moves))

        # A folded tensor is the result of a whole computation, with all of that one's rounding.
        new = candidate.constants.keys() - standard.constants.keys()
        has_folded_tensor = any(candidate.constants[each].size > 1 for each in new)
        if not has_folded_tensor and not inquiry.policy.standard_rounds:
            return
        for name, truth in self.standard64.items():
            terms = inquiry.terms(name)
            error = relative_error(inquiry.expected[name], truth, terms)
            if inquiry.policy.standard_rounds:
                error += relative_error(inquiry.got[name], self.candidate64[name], terms)
                error += inquiry.rounding(name)
            yield name, 4 * error * scale(truth, terms)

    def _moves_by_constants(self, copy: Float64Copy, other: Float64Copy, outputs: Arrays) -> Arrays:
        """Returns how far one program's outputs move with the constants that the other lacks."""
        inquiry = self.inquiry
        own = copy.constants.keys() - other.constants.keys()
        coarsest = self._coarsest_in_standard()
        draws = [
            inquiry.shaped(copy.with_nudged_constants(inquiry.arrays, own, seed, coarsest))
            for seed in range(DRAWS if own else 0)
        ]
        # The moves of several numbers may cancel in a draw.
        margin = 2 if sum(copy.constants[each].size for each in own) > 1 else 1
        # A constant such as 0.5 is hardly the result of a rounding, so it excuses no jump.
        may_tip = not all(is_short(copy.constants[each]) for each in own)
        moves = {}
        for name, move in largest_moves(outputs, draws).items():
            # Where a whole output cancels, its own scale is only noise.
            noise = min(64 * inquiry.rounding(name), _CANCELLED) * inquiry.ordinary_size(name)
            is_smooth = move < _SMOOTH * scale(outputs[name]) + noise
            # No constant excuses a jump if only the candidate leaves a choice to rounding.
            may_jump = may_tip and name not in inquiry.policy.no_longer_stable
            moves[name] = np.where(may_jump | is_smooth, margin * move, 0)
            for draw in filter(None, draws):  # 0 / 0 may become the ratio of two rounding errors
                moves[name][np.isnan(draw[name]) != np.isnan(outputs[name])] = np.inf
        return moves

    def _coarsest_in_standard(self) -> np.dtype:
        """Returns the coarsest float type that the standard's errors show."""
        inquiry = self.inquiry
        if self._standard_may_use_float16():
            return np.dtype("f2")
        is_all_float64 = all(
            inquiry.dtype(name) == np.float64 and not distance(inquiry.expected[name], truth).any()
            for name, truth in self.standard64.items()
        )
        has_narrow_constant = any(
            x.dtype != np.float64 for x in inquiry.standard.constants.values()
        )
        return np.dtype("f8" if is_all_float64 and not has_narrow_constant else "f4")

    def _standard_may_use_float16(self) -> bool:
        """Whether the standard has float16's errors. If not, no step may round a constant so."""
        inquiry = self.inquiry
        return any(
            inquiry.dtype(name).kind != "f"
            or inquiry.dtype(name) == np.float16
            or relative_error(inquiry.expected[name], truth) > _BEYOND_FLOAT32
            for name, truth in self.standard64.items()
        )

    def _moves_by_float64_rounding(self) -> Moves:
        """Yields the noise of the copies themselves.

        It matters for an output that was float64 all along, and for one that a chaotic recurrence
        makes jump when the inputs move by a hair.
        """
        inquiry = self.inquiry
        floats = [name for name in self.standard64 if inquiry.dtype(name).kind == "f"]
        moves = largest_moves(self.standard64, [both[0] for both in self._after_a_hair])
        names = [
            name
            for name in floats
            if inquiry.dtype(name) == np.float64
            or (moves[name] > _HAIR_JUMP * scale(self.standard64[name])).any()
        ]
        if not names:
            return
        largest_input = largest(self.inquiry.arrays.values())
        # Among many cells that are all noise, some move little in a few draws.
        results = [*self._after_a_hair, *self._hair_results(1), *self._hair_results(2)]
        for side, outputs in enumerate([self.standard64, self.candidate64]):
            moves = largest_moves(outputs, [both[side] for both in results])
            for name in names:
                is_jump = moves[name] > _HAIR_JUMP * (scale(outputs[name]) + largest_input)
                drawn = [both[side][name] for both in results if both[side]]
                scatter = np.where(is_jump, _scatter([outputs[name], *drawn]), 0)
                yield name, np.where(is_jump, scatter, 4 * moves[name])
                if (scatter > _SMOOTH * typical(outputs[name])).mean() > _CHAOTIC:
                    yield name, np.full(scatter.shape, np.inf)  # the others held still by luck

    def _moves_by_cancellation(self) -> Moves:
        """Yields the error of the standard's own copy, where even float64 loses its digits.

        1 − cos(t) does so for a tiny t, and the candidate may have a stable formula for it.
        """
        inquiry = self.inquiry
        standard = inquiry.standard
        if all(_is_ordinary(values) for values in inquiry.arrays.values()):
            return
        for name, truth in self.standard64.items():
            error = finite(distance(inquiry.expected[name], truth))
            yield name, np.where(error > GROSS * scale(truth), error, 0)
        if not standard.constants:
            return
        # Moving the 1 by a few roundings stands in for the rounding of the cosine.
        wide = np.dtype("f8")
        draws = [
            inquiry.shaped(
                standard.with_nudged_constants(inquiry.arrays, standard.constants, seed, wide)
            )
            for seed in range(DRAWS)
        ]
        for name, truth in self.standard64.items() if all(draws) else ():
            yield name, _scatter([truth, *(outputs[name] for outputs in draws)])

    @cached_property
    def _after_a_hair(self) -> list[tuple[Arrays, Arrays]]:
        return self._hair_results(0)

    def _hair_results(self, seed: int) -> list[tuple[Arrays, Arrays]]:
        """Returns both copies' outputs, once the inputs have moved a little in each direction."""
        inquiry = self.inquiry
        results = []
        for sign in (1, -1):
            arrays = perturb.by_a_hair(inquiry.arrays, sign, seed)
            standard = inquiry.shaped(inquiry.standard.evaluate(arrays))
            candidate = inquiry.shaped(inquiry.candidate.evaluate(arrays))
            results.append((standard, candidate))
        return results

    def _without_tipped_ties(self, wrong: Masks, gaps: Mapping[str, Array]) -> Masks:
        """Drops the cells that differ only at a tie, if rounding is what decides such ties.

        `x > 255` and `x >= 255` also differ only at a tie, but there nothing is rounded, so each
        program's real outputs follow its float64 copy exactly.
        """
        kept = {}
        for name, mask in wrong.items():
            at_tie = mask & self._is_tie(name, gaps[name])
            is_tipped = at_tie.any() and self._rounding_makes_jumps(name, gaps[name][at_tie].min())
            kept[name] = mask & ~at_tie if is_tipped else mask
        return nonempty(kept)

    def _copy_misleads(self, name: str, wrong: Array) -> bool:
        """Whether the standard itself often gives the value for which the candidate is accused.

        `x * 0.1 * 10 == x` mostly holds in float32, and never in a copy with float32's 0.1.
        If that happens in as many cells as are accused, the copy is no guide for this output.
        Equal inputs make all cells go one way, so then the count is made on values near them.
        """
        inquiry = self.inquiry
        outputs = inquiry.expected, self.standard64, self.candidate64
        met, _ = _sides_taken(*(each[name] for each in outputs))
        if met >= wrong.sum():
            return True
        if not any(map(_is_level, inquiry.arrays.values())):
            return False
        nearby = perturb.by_share(inquiry.arrays, PROBE, seed=0)
        programs = inquiry.standard.program, inquiry.standard, inquiry.candidate
        results = [inquiry.shaped(program.evaluate(nearby)) for program in programs]
        if not all(results):
            return False
        met, missed = _sides_taken(*(each[name] for each in results))
        return met >= max(missed, 1)

    def _is_tie(self, name: str, gap: Array) -> Array:
        """Returns the cells whose gap closes when the inputs move by a hair."""
        closes = np.zeros(gap.shape, bool)
        for standard, candidate in self._after_a_hair:
            if standard and candidate:
                closes |= distance(standard[name], candidate[name]) < gap / _GAP_CLOSED
        return closes

    def _rounding_makes_jumps(self, name: str, size: float) -> bool:
        """Whether either program's real output is ever about this far from its float64 copy."""
        inquiry = self.inquiry
        shuffles = (perturb.shuffled(inquiry.arrays, seed) for seed in range(2 * DRAWS))
        for arrays in (inquiry.arrays, *shuffles):
            for copy in (inquiry.standard, inquiry.candidate):
                real = inquiry.shaped(copy.program.evaluate(arrays))
                wide = inquiry.shaped(copy.evaluate(arrays))
                if not real or not wide:
                    continue
                plain_rounding = 4 * inquiry.rounding(name) * abs(finite(wide[name]))
                if (finite(distance(real[name], wide[name])) > size / 2 + plain_rounding).any():
                    return True
        return False
