"""Judges a program again on aimed and screened inputs, once the usual ones show no mistake."""

from collections.abc import Iterator
from dataclasses import replace

from kit.checker.diagnosis import Diagnosis, judged
from kit.checker.investigation import Investigation
from kit.checker.jobs import Examine, Screen
from kit.errors import KitError
from kit.model.evidence import Method, Verdict
from kit.model.program import Steps
from kit.model.variant import Aim, InputHints, Variant

_MOST_ROUNDS = 3  # further baselines, for the sets that screening finds suspicious


def with_aimed_inputs(diagnosis: Diagnosis) -> Diagnosis:
    """Returns the diagnosis on aimed inputs, if those show a mistake and the usual ones do not."""
    if diagnosis.verdict not in (Verdict.RIGHT, Verdict.UNDECIDED):
        return diagnosis
    for aim in _aims(diagnosis):
        variant = replace(diagnosis.investigation.variant, aim=aim)
        aimed = judged_as(diagnosis.investigation, variant, diagnosis.asked)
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
    has_more_sets = expectations.has_bands or evidence.input_hints != InputHints()
    can_run = evidence.ran or evidence.only_traced
    is_affordable = setup.budget.screened_sets(evidence.runs_are_slow)
    return bool(has_more_sets and has_comparison(diagnosis) and can_run and is_affordable)


def has_comparison(diagnosis: Diagnosis) -> bool:
    """Whether plain runs would compare a program with anything but itself."""
    return bool(diagnosis.steps) or diagnosis.setup.has_reference or diagnosis.plan.is_graph


def judged_as(investigation: Investigation, variant: Variant, steps: Steps) -> Diagnosis | None:
    """Returns the diagnosis of a variant, or None if the program cannot have its sizes."""
    try:
        return judged(investigation.varied(variant), Examine(steps, Method.FULL))
    except KitError:  # the sizes make a shape negative, say
        return None
