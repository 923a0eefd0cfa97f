"""Decides whether the differences between two programs' outputs are mistakes, or only rounding.

One program is the standard, usually the source, and the other is the candidate. A cell in which
they really differ is put to two questions.

1. Is the algebra the same? The float64 copies of both programs must agree in it (algebra.py).
2. Is the precision acceptable? The candidate must not be much further from the float64 result
   than the standard is (precision.py). So a more accurate result is never accused.
"""

import numpy as np

from kit.floats.algebra import AlgebraCheck
from kit.floats.evaluator import Evaluator, Float64Copy
from kit.floats.fallback import without_copies
from kit.floats.inquiry import GROSS, Inquiry
from kit.floats.measures import distance, epsilon, finite, scale
from kit.floats.precision import PrecisionCheck
from kit.floats.records import Difference, Masks, Outcome, Policy, Ruling, nonempty
from kit.model.comparison import is_float
from kit.nest.language import Array

STEP = Policy()  # a step against the source
ALGEBRA_ONLY = Policy(usual_error=None)
# An operator's kernel against the operator's definition. Its sums may lose 3%, but may not stall.
OPERATOR = Policy(usual_error=2.0**-5, close_enough=2.0**-15)


class FloatCheck:
    """Compares two programs. It keeps their float64 copies from one set of inputs to the next."""

    def __init__(self, standard: Evaluator, candidate: Evaluator, policy: Policy) -> None:
        self.standard = Float64Copy(standard)
        self.candidate = Float64Copy(candidate)
        self.policy = policy

    def judge(self, difference: Difference) -> Ruling:
        """Returns what the differing cells are. It evaluates no more than it has to."""
        with np.errstate(all="ignore"):
            return _ruling(Inquiry(self.standard, self.candidate, self.policy, difference))


def _ruling(inquiry: Inquiry) -> Ruling:
    differing = inquiry.difference.cells
    cells = nonempty({name: mask & ~_is_close(inquiry, name) for name, mask in differing.items()})
    if not cells:
        return Ruling(Outcome.ROUNDING)
    if jumps := _inexcusable_jumps(inquiry, cells):
        return Ruling(Outcome.MISTAKE, jumps)
    if not inquiry.standard64 or not inquiry.candidate64:
        return without_copies(inquiry, cells)
    if wrong := AlgebraCheck(inquiry).wrong_cells(cells):
        return Ruling(Outcome.MISTAKE, wrong)
    if inquiry.policy.usual_error is None:
        return Ruling(Outcome.ROUNDING)
    return PrecisionCheck(inquiry, cells).ruling()


def _inexcusable_jumps(inquiry: Inquiry, cells: Masks) -> Masks:
    """Returns the cells that rounding cannot explain: at a moved tie, or of an exact integer."""
    policy = inquiry.policy
    found = _jumps(inquiry, cells) if policy.moves_a_tie and policy.keeps_types else {}
    exact = (name for name in cells.keys() & policy.stable if not is_float(inquiry.expected[name]))
    return found | {name: cells[name] for name in exact}


def _jumps(inquiry: Inquiry, cells: Masks) -> Masks:
    """Returns those of `cells` that differ grossly, between two finite values.

    A cell that is tiny beside the others may be a sum that cancels, so it does not count.
    """
    found = {}
    for name, mask in cells.items():
        expected = inquiry.expected[name]
        gap = finite(distance(expected, inquiry.got[name]))
        sizes = abs(finite(expected))
        noise = epsilon(inquiry.dtype(name)) ** 0.5 * max(sizes.max(), inquiry.ordinary_size(name))
        if is_float(expected):
            noise += np.finfo(inquiry.dtype(name)).tiny
        found[name] = mask & (gap > np.maximum(GROSS * sizes, noise))
    return nonempty(found)


def _is_close(inquiry: Inquiry, name: str) -> Array:
    """Returns the cells that differ too little to be worth a float64 copy."""
    expected, dtype = inquiry.expected[name], inquiry.dtype(name)
    if dtype.itemsize == 2 or _has_other_factor(inquiry, name):
        room = epsilon(dtype) * abs(finite(expected))
    else:
        finer_than_float32 = epsilon(dtype) / epsilon(np.dtype("f4"))
        size = scale(expected, inquiry.terms(name))
        room = inquiry.policy.close_enough * finer_than_float32 * size
    gap = distance(expected, inquiry.got[name])
    return np.asarray((gap > 0) & (gap <= room))  # a gap of 0 is between zeros of two signs


def _has_other_factor(inquiry: Inquiry, name: str) -> bool:
    """Whether unequal cells are all off by one factor, as in a mean that divides by n + 1.

    Rounding scatters, so that deserves a float64 copy even if the factor is very near 1.
    """
    expected, got = finite(inquiry.expected[name]), finite(inquiry.got[name])
    counted = expected != 0
    if not counted.any() or not np.ptp(expected[counted]):
        return False
    errors = got[counted] / expected[counted] - 1
    is_beyond_rounding = abs(errors).min() > inquiry.rounding(name)
    return bool(is_beyond_rounding and np.ptp(errors) <= 4 * epsilon(inquiry.dtype(name)))
