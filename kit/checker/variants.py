"""Judges one choice of steps on all the evidence: at several sizes, and on aimed inputs."""

from collections.abc import Collection, Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from math import prod

from kit.checker import sizes
from kit.checker.across_sizes import combined
from kit.checker.diagnosis import Diagnosis, judged, steps_without
from kit.checker.further_inputs import has_comparison, judged_as, with_aimed_inputs
from kit.checker.investigation import Investigation
from kit.checker.jobs import Examine, FindBranches, ScreenSizes
from kit.checker.sizes import Groups
from kit.model.evidence import Method, Verdict
from kit.model.program import Steps
from kit.model.reasons import (
    NoPromisedValue,
    NoSuitableInputs,
    Plain,
    ReportNotCovered,
)
from kit.model.variant import LongRuns, Sizes, Variant
from kit.sandbox.pool import together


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
    first = with_aimed_inputs(judged(root, Examine(steps, Method.FULL)))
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
            if other.verdict == Verdict.MISCOMPILED:
                return other
            others.append(other)
    return combined(first, others, [found.longest for found in long_runs if found.longest])


def _long_runs(first: Diagnosis, others: Sequence[Diagnosis]) -> list[LongRuns]:
    """Screens a program at long sizes, given its diagnoses at the usual ones."""
    if not has_comparison(first):
        return []
    right = [x for x in (first, *others) if x.verdict == Verdict.RIGHT]
    sound = [each for x in right if sizes.cells(each := sizes.current(x.setup))]
    jobs = []
    for ladder in sizes.ladders(sizes.always_equal(sound), sound):
        bounded = (sizes.within(each, first.plan.size_bounds) for each in ladder)
        rungs = tuple(dict.fromkeys(Variant(tuple(each.items())) for each in bounded))
        if len(rungs) > 1:
            jobs.append(ScreenSizes(first.asked, rungs, first.evidence.runs_are_slow))
    return list(together(partial(first.investigation.answer, job, LongRuns()) for job in jobs))


def _may_need_other_sizes(diagnosis: Diagnosis) -> bool:
    """Whether the source refuses every input, or computes nothing, at the sizes that were tried."""
    reason = diagnosis.reason
    return isinstance(reason, NoSuitableInputs | NoPromisedValue) or reason == Plain.NO_CELLS


def _at_round_sizes(first: Diagnosis, steps: Steps) -> Diagnosis | None:
    """Returns the first diagnosis at which the source is sound, with all sizes a round number."""
    for value in sizes.ROUND:
        values = sizes.within(dict.fromkeys(first.setup.symbols, value), first.plan.size_bounds)
        found = judged_as(first.investigation, Variant(tuple(values.items())), steps)
        if found and found.is_sound and not found.expectations.nothing_to_compare:
            return with_aimed_inputs(found)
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
    tiles = hints.tiles - _own_lengths(first)
    wanted = list(sizes.candidates(groups, tiles, singled_out))
    wanted += sizes.multiples(list(now))
    if first.investigation.compiler.has_empty_arrays:
        wanted += sizes.empty(groups)
    if hints.tests_sizes:
        marked = sizes.markers(groups, first.plan.size_bounds)
        job = FindBranches(first.asked, Variant(tuple(marked.items())), tiles)
        wanted += [dict(each.sizes) for each in first.investigation.answer(job, [])]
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
    found = judged_as(first.investigation, Variant(tuple(values.items())), steps)
    return with_aimed_inputs(found) if found else None


def _own_lengths(diagnosis: Diagnosis) -> set[int]:
    """Returns the present sizes and the strides made of them, which a nest shows like tiles."""
    values = set(sizes.current(diagnosis.setup).values())
    shapes = [parameter.shape for parameter in diagnosis.plan.parameters]
    strides = {prod(shape[axis:]) for shape in shapes for axis in range(len(shape))}
    # Any number may happen to be a multiple of 2 or 3.
    distinctive = [value for value in values if value > 3]
    return values | {stride for stride in strides if any(stride % x == 0 for x in distinctive)}


def _order(values: Sizes) -> tuple[bool, int]:
    """Sorts the smallest sizes first. An empty array shows least, so it comes last."""
    return not sizes.cells(values), sizes.cells(values)
