"""Judges all that a file holds: each of its candidates, and each function that needs a run."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from kit.checker import worker
from kit.checker.diagnosis import Diagnosis
from kit.checker.investigation import investigate
from kit.checker.jobs import ListFunctions
from kit.checker.process import ScriptProcess
from kit.checker.variants import diagnose
from kit.errors import KitError
from kit.model.evidence import Verdict
from kit.model.experiment import Experiment
from kit.model.notes import OneOfSeveral

_RIGHT = 2  # the rank of a right row


class Row(NamedTuple):
    """One line of the table that `kit check` prints."""

    name: str
    result: Diagnosis | KitError


def rows(experiment: Experiment) -> Iterator[Row]:
    """Yields a row for each program that an experiment's file works on. It is executed once."""
    process = ScriptProcess(experiment)
    try:
        candidates = _candidates(experiment, process)
    except KitError as error:
        yield Row(experiment.name, error)
        return
    for candidate in candidates:
        own = []
        for row in _rows_of_functions(candidate, process):
            own.append(row)
            yield row
        if all(_rank(row) == _RIGHT for row in own) and not experiment.without:
            yield from _rows_beside(own, process)


def _rows_beside(right: Sequence[Row], process: ScriptProcess) -> Iterator[Row]:
    """Yields what goes wrong in the rest of the script or the report that a right program is from.

    The right program may be a workaround, and the bug may be in what it was compared with.
    """
    diagnoses = [row.result for row in right if isinstance(row.result, Diagnosis)]
    experiment, split = diagnoses[0].experiment, diagnoses[0].investigation.compiler.split
    trials = [_with_no_steps(each, process) for each in diagnoses if each.setup.builds_source]
    case = experiment.case if experiment.as_documented else None
    for passes in case.other_passes if case else ():
        name = f"{experiment.name} ({passes})"
        other = replace(experiment, name=name, case=None, passes=passes, entry=None)
        trials += [row for each in _parts(split, other) for row in rows(each)]
    for release in case.other_releases if case else ():
        name = f"{experiment.name} (on {release})"
        trials += rows(replace(experiment, name=name, case=None, release=release))
    yield from (row for row in trials if _verdict(row) in (Verdict.MISCOMPILED, Verdict.CRASHED))
    if case:
        alone = replace(experiment, case=replace(case, other_programs=()), entry=None)
        for script in case.other_programs:
            for each in _parts(split, replace(alone, name=script.path, script=script)):
                yield from (row for row in rows(each) if _rank(row) != _RIGHT)


def _with_no_steps(diagnosis: Diagnosis, process: ScriptProcess) -> Row:
    """Returns the row of a program with all its steps off."""
    experiment = diagnosis.experiment
    off = tuple(step.name for step in diagnosis.plan.steps if not step.fixed)
    plain = replace(experiment, name=f"{experiment.name} (with no steps)", without=off)
    return _row(plain, process)


def _parts(split: Callable[[Experiment], list[Experiment]], whole: Experiment) -> list[Experiment]:
    """Returns the experiments of a file, or else the whole, whose row will then have the error."""
    try:
        return split(whole)
    except KitError:
        return [whole]


def deciding(experiments: Sequence[Experiment]) -> Diagnosis:
    """Returns the first that is miscompiled, else the first that is not right, else the first."""
    found: list[Row] = []
    unjudged = len(experiments)
    for experiment in experiments:
        found += rows(experiment)
        unjudged -= 1
        if any(_rank(row) == 0 for row in found):
            break
    name, result = min(found, key=_rank)
    count = len(found) + unjudged
    if isinstance(result, KitError):
        raise result if count == 1 else KitError(f"{name}: {result}")
    if count == 1:
        return result
    noted = replace(result.experiment, notes=(OneOfSeveral(name, count),))
    # The copy needs a place of its own in the cache, since the original's goes with the original.
    investigation = replace(result.investigation, experiment=noted, owner=object())
    return replace(result, investigation=investigation)


def _rank(row: Row) -> int:
    """Returns 0 for a miscompile, 2 for a right program, and 1 for anything else."""
    return {Verdict.MISCOMPILED: 0, Verdict.RIGHT: _RIGHT}.get(_verdict(row), 1)


def _verdict(row: Row) -> Verdict:
    return Verdict.UNDECIDED if isinstance(row.result, KitError) else row.result.verdict


def _candidates(experiment: Experiment, process: ScriptProcess) -> list[Experiment]:
    """Returns an experiment for each candidate of a script, unless the user has chosen one."""
    process.load()
    if experiment.after or worker.choice(experiment, process.candidates):
        return [experiment]
    return [
        replace(
            experiment,
            name=f"{experiment.name} ({worker.CANDIDATE} {number}, {label})",
            options={**experiment.options, worker.CANDIDATE: number},
        )
        for number, (label, _) in enumerate(process.candidates, 1)
    ]


def _rows_of_functions(experiment: Experiment, process: ScriptProcess) -> Iterator[Row]:
    """Yields the entry's row, and one for each other function that was changed or called."""
    first = _row(experiment, process)
    others = _other_functions(first.result) if isinstance(first.result, Diagnosis) else []
    yield first
    for function in others:
        name = f"{experiment.name} (function {function})"
        yield _row(replace(experiment, name=name, function=function, inputs={}), process)


def _other_functions(diagnosis: Diagnosis) -> list[str]:
    """Returns the functions that the verdict on the entry does not cover."""
    experiment = diagnosis.experiment
    if experiment.entry or experiment.function or not diagnosis.plan.other_functions:
        return []
    return diagnosis.investigation.answer(ListFunctions(diagnosis.asked), default=[])


def _row(experiment: Experiment, process: ScriptProcess) -> Row:
    try:
        return Row(experiment.name, diagnose(investigate(experiment, process)))
    except KitError as error:
        return Row(experiment.name, error)
