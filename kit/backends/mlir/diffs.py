"""Makes experiments of two dumps, or of a log of dumps: one for each change of a function."""

from dataclasses import replace
from functools import partial

from kit.backends.mlir import dumps, functions, printing
from kit.errors import KitError
from kit.model.experiment import Experiment
from kit.model.reasons import BackendSays
from kit.model.script import Candidate


def labelled(experiment: Experiment, labels: list[str]) -> Experiment:
    """Returns the experiment with the labels in brackets after its name."""
    if not labels:
        return experiment
    return replace(experiment, name=f"{experiment.name} ({', '.join(labels)})")


def split_log(experiment: Experiment) -> list[Experiment]:
    """Returns a diff for each pass that changed a function in a log, and a row for each gap."""
    script = experiment.script
    if experiment.passes:
        raise KitError(f"{script.path} is a log of dumps; to apply --passes, keep only one dump")
    changes = list(dumps.changes(script.text)) or _unchanged_pair(script.text)
    names = [name for name, _ in dumps.histories(script.text)]
    has_namesakes = any(functions.namesakes(dump.text) for dump in dumps.read(script.text))
    if not changes and len(names) == len(set(names)) and not has_namesakes:
        raise KitError(
            f"{script.path} has no two dumps of one function; print them with "
            "-mlir-print-ir-before-all, -mlir-print-ir-after-all and -mlir-print-ir-module-scope"
        )
    found = []
    for before, after, changed in changes:
        if experiment.entry and experiment.entry not in functions.definitions(before.text):
            continue
        diff = replace(
            experiment,
            script=replace(script, text=printing.with_declarations(before.text)),
            after=replace(script, text=printing.with_declarations(after.text)),
            passes="",
        )
        if not diff.entry and list(functions.definitions(after.text)) == changed[:1]:
            diff = replace(diff, entry=changed[0])  # the earlier dump may be of a whole module
        for each in split_diff(labelled(diff, [dumps.title(before, after)]), changed):
            entries = [each.entry] if each.entry else functions.uncalled(before.text)
            reason = dumps.unseen_callers(before, after, [x for x in entries if x in changed])
            found.append(undecided(each, reason) if reason else each)
    if changes and not found:
        raise KitError(f"{script.path} has no two dumps of @{experiment.entry} that differ")
    for dump, reason in dumps.gaps(script.text, experiment.entry):
        unchecked = undecided(replace(experiment, script=replace(script, text=dump.text)), reason)
        found.append(labelled(unchecked, [dump.pass_name, f"line {dump.line}"]))
    return found


def undecided(experiment: Experiment, reason: str) -> Experiment:
    """Returns an experiment that runs nothing, and is undecided for a reason."""
    return replace(experiment, after=None, loader=partial(_only_reason, reason))


def _only_reason(reason: str, experiment: Experiment) -> list[Candidate]:
    """Loads an experiment that has nothing to run, and only says why."""
    return [Candidate(None, doubts=(BackendSays(reason),))]


def _unchanged_pair(log: str) -> list[tuple[dumps.Dump, dumps.Dump, list[str]]]:
    """Returns the first two dumps of one function, for a log in which no pass changes anything."""
    for _, history in dumps.histories(log):
        valid = [dump for dump in history if not dump.has_failed]
        if len(valid) > 1:
            return [(valid[0], valid[1], [])]
    return []


def split_diff(diff: Experiment, changed: list[str]) -> list[Experiment]:
    """Returns a diff for each function through which a change can be seen."""
    text = diff.script.text
    if diff.entry or len(functions.definitions(text)) < 2:
        return [diff]
    entries = [name for name in functions.uncalled(text) if name in changed]
    if len(entries) < 2:
        return [replace(diff, entry=entries[0])] if entries else [diff]
    return [labelled(replace(diff, entry=name), [f"@{name}"]) for name in entries]


def lost_functions(diff: Experiment, after: str) -> list[Experiment]:
    """Returns an undecided row for each public function that the second text lacks.

    A program's only function needs none, since it is compared whatever its new name is.
    """
    text = diff.script.text
    if diff.entry or len(functions.definitions(text)) < 2:
        return []
    rows = []
    for name in functions.lost(text, after):
        reason = f"The second program has no function @{name}, so that function was not checked."
        rows.append(labelled(undecided(replace(diff, entry=name), reason), [f"@{name}"]))
    return rows
