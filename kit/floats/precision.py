"""The second question: is the candidate much further from the float64 result than the standard?"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kit.floats import perturb
from kit.floats.evaluator import Arrays
from kit.floats.inquiry import GROSS, LESS_ACCURATE, Inquiry
from kit.floats.measures import distance, epsilon, finite, relative_error, scale, serial_drift
from kit.floats.records import Masks, Outcome, Ruling, common, nonempty
from kit.nest.language import Array

_HEADROOM = 16  # a program is near the end of its type's range if this factor takes it past
_SCALES = (15 / 16, 7 / 8, 27 / 32, 1 / 16)
_UNEVEN = (0.1, 0.7)  # values that no float holds exactly
_LONG_SUM = 256  # terms
_DRIFT = 2.0**-22  # a compensated sum stays within this error
_SHORT = 0.1  # a sum that has stopped growing is at least this share short


@dataclass(frozen=True)
class _Results:
    """The real outputs of both programs on one set of inputs, and those of their copies."""

    expected: Arrays
    got: Arrays
    standard64: Arrays
    candidate64: Arrays

    def beyond(self, name: str, room: Array) -> Array:
        """Returns the cells in which the candidate is this far from both float64 results."""
        got, truth = self.got[name], self.standard64[name]
        if got.dtype.kind == "f":
            truth = truth.astype(got.dtype)  # where the true value overflows, so may the result
        error = np.minimum(distance(got, truth), distance(got, self.candidate64[name]))
        standard_is_lost = np.isinf(distance(self.expected[name], self.standard64[name]))
        return np.asarray((error > room) & ~standard_is_lost)

    def falls_short(self, name: str) -> Array:
        """Returns the cells in which the candidate alone has only a part of the true value."""
        truth = self.standard64[name]
        share = self.got[name] / truth
        standard_is_near = distance(self.expected[name], truth) < _SHORT / 8 * abs(truth)
        return np.asarray((share > 0) & (share < 1 - _SHORT) & standard_is_near)


class PrecisionCheck:
    """Accuses the cells that are much less accurate, if that is no chance of these inputs."""

    def __init__(self, inquiry: Inquiry, cells: Masks) -> None:
        self.inquiry = inquiry
        self.cells = cells
        self.first = _Results(
            inquiry.expected, inquiry.got, inquiry.standard64, inquiry.candidate64
        )
        # The standard's largest relative error so far.
        self.error = {name: self._standard_error(self.first, name) for name in cells}
        # How far the true result has moved when the inputs moved by one rounding.
        self.sensitivity = {name: np.zeros(mask.shape) for name, mask in cells.items()}

    def ruling(self) -> Ruling:
        if not self._accused():
            return Ruling(Outcome.ROUNDING)
        if self.inquiry.candidate_varies():
            return Ruling(Outcome.MISTAKE, self._accused())

        draws = []
        for results in self._on_nudged_inputs():
            draws.append(results)
            self._learn_from(results)
            if not self._outliers(results):
                # Rounding tipped a close call, or else a sum stalls only on exact ties.
                stalled = self._stalled(self._accused())
                return Ruling(Outcome.LOST_PRECISION if stalled else Outcome.ROUNDING, stalled)
        if not draws:
            self._allow_for_one_sample()
        self._allow_for_another_order()
        self._allow_for_long_sums()

        lost = self._with_headroom(self._accused()) or self._stalled(self._accused())
        if lost and all(map(self._outliers, draws)):
            return Ruling(Outcome.LOST_PRECISION, lost)
        return Ruling(Outcome.ROUNDING)

    def _accused(self) -> Masks:
        return common(self.cells, self._outliers(self.first))

    def _outliers(self, results: _Results) -> Masks:
        """Returns the cells whose error is beyond all that the standard's error can excuse."""
        inquiry = self.inquiry
        found = {}
        for name in self.cells:
            share = LESS_ACCURATE * self.error[name] + inquiry.usual_error(name)
            size = scale(results.standard64[name], inquiry.terms(name))
            room = share * size + 2 * self.sensitivity[name]
            # Formulas such as log(1 + exp(x)) lose all that is small beside their usual size.
            floor = 4 * epsilon(inquiry.dtype(name)) * inquiry.ordinary_size(name)
            found[name] = results.beyond(name, room + floor)
        return nonempty(found)

    def _on_nudged_inputs(self) -> Iterator[_Results]:
        """Yields the results on nearly the same inputs, on which the roundings fall otherwise."""
        nudged = list(self.inquiry.nudged_inputs(self.cells))
        if nudged:  # random moves leave some cells of a tie where they are
            nudged += [perturb.all_towards(self.inquiry.arrays, end) for end in (-np.inf, np.inf)]
        return filter(None, map(self._results_on, nudged))

    def _results_on(self, arrays: Arrays) -> _Results | None:
        inquiry = self.inquiry
        standard, candidate = inquiry.standard, inquiry.candidate
        programs = (standard.program, candidate.program, standard, candidate)
        outputs = [inquiry.shaped(program.evaluate(arrays)) for program in programs]
        return _Results(*outputs) if all(outputs) else None

    def _stalled(self, lost: Masks) -> Masks:
        """Keeps the cells that fall short at several scales of the inputs, as a stalled sum does.

        A close call comes out otherwise at some scale, and an overflow ends at a small one.
        """
        for factor in (1, *_SCALES):
            if not lost:
                break
            arrays = perturb.scaled(self.inquiry.arrays, self.inquiry.arrays, factor)
            results = self.first if factor == 1 else self._results_on(arrays)
            if not results:
                return {}
            lost = common(lost, {name: results.falls_short(name) for name in lost})
        return lost

    def _standard_error(self, results: _Results, name: str) -> float:
        terms = self.inquiry.terms(name)
        return relative_error(results.expected[name], results.standard64[name], terms)

    def _learn_from(self, results: _Results) -> None:
        for name in self.cells:
            truth = results.standard64[name]
            self.error[name] = max(self.error[name], self._standard_error(results, name))
            move = finite(distance(truth, self.first.standard64[name]))
            self.sensitivity[name] = np.maximum(self.sensitivity[name], move)

    def _allow_for_one_sample(self) -> None:
        """Raises the estimate of the standard's error, where there were no floats to nudge.

        A single sample of it may be small by luck, so two thirds of the digits are then enough.
        """
        for name, error in self.error.items():
            least = epsilon(self.inquiry.dtype(name)) ** (2 / 3) / LESS_ACCURATE
            self.error[name] = 4 * error + least

    def _allow_for_another_order(self) -> None:
        """Allows the error that the standard makes when none of its terms cancel.

        It may be accurate only because its terms alternate in sign. A regrouped sum can add up all
        the positive ones first, and that is no mistake.
        """
        inquiry = self.inquiry
        if not any((values < 0).any() for values in inquiry.arrays.values()):
            return
        arrays = perturb.without_signs(inquiry.arrays)
        real = inquiry.shaped(inquiry.standard.program.evaluate(arrays))
        wide = inquiry.shaped(inquiry.standard.evaluate(arrays))
        for name in self.cells if real and wide else ():
            error = relative_error(real[name], wide[name]) * scale(wide[name])
            self.sensitivity[name] = np.maximum(self.sensitivity[name], error)

    def _allow_for_long_sums(self) -> None:
        """Allows the error that the standard builds up when all its terms round the same way.

        Such an error is its drift. If the standard drifts, a candidate with the same float types
        may drift too, as far as a sum that adds its terms one after another. An error of the
        standard's that is larger than such a sum's comes from a cancellation, and is ignored.
        """
        inquiry = self.inquiry
        terms = max((values.size for values in inquiry.arrays.values()), default=0)
        if not inquiry.policy.keeps_types or terms < _LONG_SUM:
            return
        # A prefix sum has as many outputs as inputs, and yet adds up a whole axis.
        longest_axis = max(size for values in inquiry.arrays.values() for size in values.shape)
        for value in _UNEVEN:
            arrays = perturb.filled(inquiry.arrays, value)
            real = inquiry.shaped(inquiry.standard.program.evaluate(arrays))
            wide = inquiry.shaped(inquiry.standard.evaluate(arrays))
            for name in self.cells if real and wide else ():
                drift = relative_error(real[name], wide[name])
                if _DRIFT < drift < serial_drift(terms):
                    serial = serial_drift(max(terms / real[name].size, longest_axis))
                    allowed = max(serial, 2 * drift)
                    self.error[name] = max(self.error[name], allowed / LESS_ACCURATE)

    def _with_headroom(self, lost: Masks) -> Masks:
        """Keeps the cells in which the standard is still accurate on much larger inputs.

        Where it is not, the kit's own inputs are near the end of the type's range, and any
        regrouping may overflow.
        """
        inquiry = self.inquiry
        if not lost or not inquiry.difference.generated or not inquiry.policy.excuses_overflow:
            return lost
        larger = perturb.scaled(inquiry.arrays, inquiry.difference.generated, _HEADROOM)
        real = inquiry.shaped(inquiry.standard.program.evaluate(larger))
        wide = inquiry.shaped(inquiry.standard.evaluate(larger))
        if not real or not wide:
            return lost
        kept = {}
        for name, mask in lost.items():
            expected = inquiry.expected[name]
            overflows = ~np.isfinite(real[name]) & np.isfinite(expected)
            is_far = distance(real[name], wide[name]) > GROSS * scale(wide[name])
            # Only an overflow is excused in this way, and that makes a gross difference.
            is_gross = distance(inquiry.got[name], expected) > GROSS * scale(expected)
            kept[name] = mask & ~((overflows | is_far) & is_gross)
        return nonempty(kept)
