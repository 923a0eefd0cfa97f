"""Makes one diagnosis out of those at several sizes."""

from collections.abc import Sequence
from dataclasses import replace

from kit.checker import sizes
from kit.checker.diagnosis import Diagnosis
from kit.model.evidence import Verdict
from kit.model.reasons import (
    Plain,
    RoundingTooLarge,
)
from kit.model.variant import Sizes

# Reasons for `undecided` which say that something is amiss, and not that evidence is lacking.
_DISPUTES = (
    Plain.TRACE_DISPUTED,
    Plain.SOURCE_DISPUTED,
    Plain.DIFFERENCE_ALLOWED,
    Plain.MAY_OVERFLOW,
)


def combined(first: Diagnosis, others: Sequence[Diagnosis], screened: Sequence[Sizes]) -> Diagnosis:
    """Returns the diagnosis of a program that is right at its first size, and at none is wrong.

    At the `screened` sizes, plain runs of it and of its source agree.
    """
    right = [other for other in others if other.verdict == Verdict.RIGHT]
    for other in others:
        if other.reason in _DISPUTES or isinstance(other.reason, RoundingTooLarge):
            return other
        if other.verdict == Verdict.SOURCE_AT_FAULT and _is_real_source_fault(
            other, [first, *right]
        ):
            return other
    compared = sum((other.evidence.compared for other in right), first.evidence.compared)
    tried = {tuple(sizes.current(x.setup).items()): None for x in [first, *right]}
    ordered = sorted((dict(each) for each in tried), key=sizes.cells)
    left_out = [
        sizes.current(x.setup) for x in others if x.verdict != Verdict.RIGHT and x.setup.symbols
    ]
    return replace(
        first,
        evidence=replace(first.evidence, compared=compared),
        sizes_tried=tuple(ordered),
        sizes_screened=tuple(each for each in screened if each not in ordered),
        sizes_left_out=tuple(
            each for each in left_out if each not in ordered and sizes.cells(each)
        ),
    )


def _is_real_source_fault(faulty: Diagnosis, sound: Sequence[Diagnosis]) -> bool:
    """Whether a fault of the source at one size is its own, and no limit that it relies on.

    A stencil may need at least 3 cells, a kernel at most 256, and two arrays equal lengths. So a
    fault counts only for a single size, between two values at which the source is sound. But a
    value that differs from `reference()` counts at any size beyond the smallest sound one.
    """
    values = sizes.current(faulty.setup)
    others = [sizes.cells(sizes.current(each.setup)) for each in sound]
    others = list(filter(None, others))  # most sources are sound with nothing to do
    if _only_differs_from_reference(faulty):
        return min(others) < sizes.cells(values)
    return len(values) == 1 and min(others) < sizes.cells(values) < max(others)


def _only_differs_from_reference(faulty: Diagnosis) -> bool:
    """Whether the source has no fault in memory, and gives outputs of the reference's shapes."""
    evidence = faulty.evidence
    has_fault = evidence.traced and evidence.traced.trace.faults
    if not faulty.setup.has_reference or has_fault or (evidence.ran and evidence.ran.overrun):
        return False
    outputs = faulty.outputs.values()
    return any(x.wrong for x in outputs) and all(x.has_both_values.all() for x in outputs)
