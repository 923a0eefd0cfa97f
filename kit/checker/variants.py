"""Judges one choice of steps on all the evidence: at several sizes, and on aimed inputs."""

from collections.abc import Collection, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from math import prod

from kit.checker import sizes
from kit.checker.diagnosis import Diagnosis, judged, steps_without
from kit.checker.investigation import Investigation
from kit.checker.jobs import Examine, Screen, ScreenSizes
from kit.checker.sizes import Groups
from kit.errors import KitError
from kit.model.evidence import Method, Verdict
from kit.model.program import Steps
from kit.model.reasons import (
    NoPromisedValue,
    NoSuitableInputs,
    Plain,
    ReportNotCovered,
    RoundingTooLarge,
)
from kit.model.variant import Aim, LongRuns, Sizes, Variant
from kit.sandbox.pool import together

_MOST_ROUNDS = 3  # further baselines, for the sets that screening finds suspicious
# Reasons for `undecided` which say that something is amiss, and not that evidence is lacking.
_DISPUTES = (
    Plain.TRACE_DISPUTED,
    Plain.SOURCE_DISPUTED,
    Plain.DIFFERENCE_ALLOWED,
    Plain.MAY_OVERFLOW,
)


def diagnose(investigation: Investigation, without: Collection[str] | None = None) -> Diagnosis:
    """Judges the program with some steps off. By default those are the experiment's own.

    The result is about the smallest size that fails, or else about the first size.
    """
    root = investigation.root
    steps = steps_without(root, without)
    found = _on_all_evidence(root, steps)
    case = root.experiment.case
    # A bug report is about the program with all of its steps.
    if case and case.unjudged and found.verdict == Verdict.RIGHT and len(steps) == len(root.steps):
        reason = ReportNotCovered(tuple(case.unjudged))
        return replace(found, verdict=Verdict.UNDECIDED, reason=reason)
    return found


def _on_all_evidence(root: Investigation, steps: Steps) -> Diagnosis:
    """Judges these steps on the usual and the aimed inputs, and at other sizes."""
    first = _with_aimed_inputs(judged(root, Examine(steps, Method.FULL)))
    if first.setup.symbols and _may_need_other_sizes(first):
        first = _at_round_sizes(first, steps) or first
    if not first.setup.symbols or first.verdict not in (Verdict.RIGHT, Verdict.MISCOMPILED):
        return first
    is_wrong = first.verdict == Verdict.MISCOMPILED
    if is_wrong and first.experiment.as_documented:
        return first  # a case's folder describes this size

    others = []
    with closing(_at_other_sizes(first, steps, only_smaller=is_wrong)) as diagnoses:
        for other in diagnoses:
            if other.verdict == Verdict.MISCOMPILED:
                return other
            others.append(other)
    if is_wrong:
        return first
    long_runs = _long_runs(first, others)
    suspects = [each for found in long_runs for each in found.suspects]
    with closing(_at_each(first, steps, suspects)) as diagnoses:
        for other in filter(None, diagnoses):
            if _stalls_with_no_steps(other):
                continue
            if other.verdict == Verdict.MISCOMPILED:
                return other
            others.append(other)
    return _combined(first, others, [found.longest for found in long_runs if found.longest])


def _long_runs(first: Diagnosis, others: Sequence[Diagnosis]) -> list[LongRuns]:
    """Screens a program at long sizes, given its diagnoses at the usual ones."""
    if not _has_comparison(first):
        return []
    right = [x for x in (first, *others) if x.verdict == Verdict.RIGHT]
    sound = [each for x in right if _cells(each := sizes.current(x.setup))]
    jobs = []
    for ladder in sizes.ladders(sizes.always_equal(sound), sound):
        bounded = (sizes.within(each, first.plan.size_bounds) for each in ladder)
        rungs = tuple(dict.fromkeys(Variant(tuple(each.items())) for each in bounded))
        if len(rungs) > 1:
            jobs.append(ScreenSizes(first.asked, rungs, first.evidence.runs_are_slow))
    return list(together(partial(first.investigation.answer, job, LongRuns()) for job in jobs))


def _stalls_with_no_steps(diagnosis: Diagnosis) -> bool:
    """Whether precision is lost with no steps too, as in any float16 sum that is long enough."""
    if not any(output.lost_precision for output in diagnosis.outputs.values()):
        return False
    fixed = tuple(step.name for step in diagnosis.plan.steps if step.fixed)
    plain = judged(diagnosis.investigation, Examine(fixed, Method.FULL))
    return plain.verdict == Verdict.MISCOMPILED


def _may_need_other_sizes(diagnosis: Diagnosis) -> bool:
    """Whether the source refuses every input, or computes nothing, at the sizes that were tried."""
    reason = diagnosis.reason
    return isinstance(reason, NoSuitableInputs | NoPromisedValue) or reason == Plain.NO_CELLS


def _at_round_sizes(first: Diagnosis, steps: Steps) -> Diagnosis | None:
    """Returns the first diagnosis at which the source is sound, with all sizes a round number."""
    for value in sizes.ROUND:
        values = sizes.within(dict.fromkeys(first.setup.symbols, value), first.plan.size_bounds)
        found = _judged_as(first.investigation, Variant(tuple(values.items())), steps)
        if found and found.is_sound and not found.expectations.nothing_to_compare:
            return _with_aimed_inputs(found)
    return None


def _with_aimed_inputs(diagnosis: Diagnosis) -> Diagnosis:
    """Returns the diagnosis on aimed inputs, if those show a mistake and the usual ones do not."""
    if diagnosis.verdict not in (Verdict.RIGHT, Verdict.UNDECIDED):
        return diagnosis
    for aim in _aims(diagnosis):
        variant = replace(diagnosis.investigation.variant, aim=aim)
        aimed = _judged_as(diagnosis.investigation, variant, diagnosis.asked)
        if aimed and aimed.verdict == Verdict.MISCOMPILED:
            return aimed
        # A screened set has general kinds of values, so the source can be blamed on it.
        # The other aims come from the steps, and the source need not be meant for those values.
        if aimed and aimed.verdict == Verdict.SOURCE_AT_FAULT and aim.sets:
            return aimed
    return diagnosis


def _aims(diagnosis: Diagnosis) -> Iterator[Aim]:
    """Yields what the program's text and trace suggest, and then what more runs of it do."""
    if diagnosis.evidence.aim:
        yield diagnosis.evidence.aim
    if _needs_screening(diagnosis):
        hints, room = diagnosis.evidence.input_hints, diagnosis.budget.input_sets
        job = Screen(diagnosis.asked, hints, diagnosis.evidence.runs_are_slow)
        suspects = diagnosis.investigation.answer(job, ())
        for start in range(0, len(suspects), room)[:_MOST_ROUNDS]:
            yield Aim(sets=suspects[start : start + room], hints=hints)


def _needs_screening(diagnosis: Diagnosis) -> bool:
    """Whether the baseline has left sets untried, and plain runs of them could show a mistake."""
    setup, expectations, evidence = diagnosis.setup, diagnosis.expectations, diagnosis.evidence
    if not diagnosis.is_sound or not setup.varies(expectations.uninitialised):
        return False
    has_more_sets = expectations.has_bands or evidence.input_hints.edges
    can_run = evidence.ran or evidence.only_traced
    is_affordable = setup.budget.screened_sets(evidence.runs_are_slow)
    return bool(has_more_sets and _has_comparison(diagnosis) and can_run and is_affordable)


def _has_comparison(diagnosis: Diagnosis) -> bool:
    """Whether plain runs would compare a program with anything but itself."""
    return bool(diagnosis.steps) or diagnosis.setup.has_reference or diagnosis.plan.is_graph


def _judged_as(investigation: Investigation, variant: Variant, steps: Steps) -> Diagnosis | None:
    try:
        return judged(investigation.varied(variant), Examine(steps, Method.FULL))
    except KitError:  # the sizes make a shape negative, say
        return None


def _at_other_sizes(
    first: Diagnosis, steps: Steps, only_smaller: bool
) -> Generator[Diagnosis, None, None]:
    """Yields a diagnosis for each of the other usual sizes."""
    now = sizes.current(first.setup)
    # Where the source needs two sizes to be equal, its baseline makes them so.
    groups = sizes.groups_of(now)
    if len(groups) < len(now):
        probe = _at(first, steps, sizes.within(sizes.unequal(list(now)), first.plan.size_bounds))
        if probe and probe.is_sound:
            groups = sizes.groups_of(sizes.current(probe.setup))
    all_are_sound = True
    with closing(_in_groups(first, steps, groups, only_smaller)) as diagnoses:
        for found in diagnoses:
            all_are_sound &= found.is_sound
            yield found
    # Only a trace shows which sizes must be equal. With none, try again and keep them equal.
    if not all_are_sound and not first.expectations.is_traced and groups != sizes.groups_of(now):
        yield from _in_groups(first, steps, sizes.groups_of(now), only_smaller)


def _in_groups(
    first: Diagnosis, steps: Steps, groups: Groups, only_smaller: bool
) -> Generator[Diagnosis, None, None]:
    """Yields the diagnoses at the usual sizes, for one grouping."""
    wanted = _usual_sizes(first, groups)
    if only_smaller:
        now, bounds = sizes.current(first.setup), first.plan.size_bounds
        wanted = [each for each in wanted if _order(sizes.within(each, bounds)) < _order(now)]
    affordable = (each for each in wanted if sizes.is_affordable(each, first.setup))
    with closing(_at_each(first, steps, affordable)) as results:
        yield from filter(None, results)


def _usual_sizes(first: Diagnosis, groups: Groups) -> list[Sizes]:
    """Returns the sizes that the numbers in a program suggest."""
    now = sizes.current(first.setup)
    hints, values = first.evidence.size_hints, set(now.values())
    singled_out = first.evidence.aim.indices if first.evidence.aim else ()
    wanted = list(sizes.candidates(groups, hints.tiles - _own_lengths(first), singled_out))
    wanted += sizes.multiples(list(now))
    if first.investigation.compiler.has_empty_arrays:
        wanted += sizes.empty(groups)
    wanted += sizes.past_switches(groups, hints.switches - values, singled_out)
    wanted += sizes.in_every_order(groups, hints.equalities)
    wanted += sizes.in_ratios(list(now), hints.ratios)
    return wanted + sizes.between_limits(groups, hints.limits - values, tried=[now, *wanted])


def _at_each(
    first: Diagnosis, steps: Steps, choices: Iterable[Sizes]
) -> Generator[Diagnosis | None, None, None]:
    """Judges the steps at each new choice of sizes, in their `_order`."""
    now = sizes.current(first.setup)
    every = (sizes.within(each, first.plan.size_bounds) for each in choices)
    distinct = {tuple(each[name] for name in now): each for each in every if each != now}
    ordered = sorted(distinct.values(), key=_order)
    return together(partial(_at, first, steps, each) for each in ordered)


def _at(first: Diagnosis, steps: Steps, values: Sizes) -> Diagnosis | None:
    found = _judged_as(first.investigation, Variant(tuple(values.items())), steps)
    return _with_aimed_inputs(found) if found else None


def _own_lengths(diagnosis: Diagnosis) -> set[int]:
    """Returns the present sizes and the strides made of them, which a nest shows like tiles."""
    values = set(sizes.current(diagnosis.setup).values())
    shapes = [parameter.shape for parameter in diagnosis.plan.parameters]
    strides = {prod(shape[axis:]) for shape in shapes for axis in range(len(shape))}
    # Any number may happen to be a multiple of 2 or 3.
    distinctive = [value for value in values if value > 3]
    return values | {stride for stride in strides if any(stride % x == 0 for x in distinctive)}


def _cells(values: Sizes) -> int:
    return prod(values.values())


def _order(values: Sizes) -> tuple[bool, int]:
    """Sorts the smallest sizes first. An empty array shows least, so it comes last."""
    return not _cells(values), _cells(values)


def _combined(
    first: Diagnosis, others: Sequence[Diagnosis], screened: Sequence[Sizes]
) -> Diagnosis:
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
    ordered = sorted((dict(each) for each in tried), key=_cells)
    left_out = [
        sizes.current(x.setup) for x in others if x.verdict != Verdict.RIGHT and x.setup.symbols
    ]
    return replace(
        first,
        evidence=replace(first.evidence, compared=compared),
        sizes_tried=tuple(ordered),
        sizes_screened=tuple(each for each in screened if each not in ordered),
        sizes_left_out=tuple(each for each in left_out if each not in ordered and _cells(each)),
    )


def _is_real_source_fault(faulty: Diagnosis, sound: Sequence[Diagnosis]) -> bool:
    """Whether a fault of the source at one size is its own, and no limit that it relies on.

    A stencil may need at least 3 cells, a kernel at most 256, and two arrays equal lengths. So a
    fault counts only for a single size, between two values at which the source is sound. But a
    value that differs from `reference()` counts at any size beyond the smallest sound one.
    """
    values = sizes.current(faulty.setup)
    others = [_cells(sizes.current(each.setup)) for each in sound]
    others = list(filter(None, others))  # most sources are sound with nothing to do
    if _only_differs_from_reference(faulty):
        return min(others) < _cells(values)
    return len(values) == 1 and min(others) < _cells(values) < max(others)


def _only_differs_from_reference(faulty: Diagnosis) -> bool:
    """Whether the source has no fault in memory, and gives outputs of the reference's shapes."""
    evidence = faulty.evidence
    has_fault = evidence.traced and evidence.traced.trace.faults
    if not faulty.setup.has_reference or has_fault or (evidence.ran and evidence.ran.overrun):
        return False
    outputs = faulty.outputs.values()
    return any(x.wrong for x in outputs) and all(x.has_both_values.all() for x in outputs)
