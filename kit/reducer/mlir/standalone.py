"""Writes an experiment as one .mlir file: the IR just before its last pass, if that can be had."""

import os
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace

from kit.backends.mlir.builds import Build
from kit.model.experiment import Experiment
from kit.model.program import Plan
from kit.model.script import Script

# One operation a line, with no aliases and no hex, is what the edits of shrink.py rely on.
_PLAIN_FORM = ("--mlir-print-local-scope", "--mlir-print-elementsattrs-with-hex-if-larger=-1")


def drafts(experiment: Experiment, plan: Plan, steps: Sequence[str]) -> Iterator[Experiment]:
    """Yields the module with all its steps but the last applied, and then with ever fewer."""
    built = Build(plan, steps)
    entry = built.payload.entry.name
    printed_names = _printed_names(plan)
    for applied in reversed(range(max(1, len(steps)))):
        done = built.names[:applied]
        remaining = built.names[applied:]
        if set(plan.outer(done)) & set(plan.outer(remaining)):
            continue  # a transform script cannot be taken up in its middle
        outcome = built.apply(applied, *_PLAIN_FORM)
        if outcome.status:
            continue
        yield replace(
            experiment,
            script=Script("program.mlir", outcome.text.rstrip() + "\n", "mlir"),
            passes=_passes_text(built, remaining),
            without=(),
            notes=(),
            entry=None if entry == "main" else entry,
            release=_release(experiment, plan),
            options={printed_names[name]: value for name, value in plan.settings.items()},
            inputs={printed_names[name]: array for name, array in experiment.inputs.items()},
        )


def _passes_text(built: Build, steps: Sequence[str]) -> str:
    """Returns what `--passes` needs to apply some steps, with the same flags and runner."""
    flags = [shlex.quote(flag) for flag in built.payload.flags]
    text = " ".join([*flags, *(x.text for x in built.passes_of(steps))])
    level, environment = built.payload.level, built.payload.environment
    if environment:
        text += f" | env {shlex.join(environment)} mlir-runner -O{level}"
    elif level:
        text += f" | mlir-runner -O{level}"
    return text


def _release(experiment: Experiment, plan: Plan) -> str:
    """Returns the full version, or the absolute path of the user's own build."""
    if experiment.release and not experiment.release.replace(".", "").isdigit():
        return os.path.abspath(os.path.expanduser(experiment.release))
    return plan.version


def _printed_names(plan: Plan) -> dict[str, str]:
    """Returns the new name of each parameter and of each of its sizes.

    The printer forgets the names of arguments, and calls them arg0, arg1 and so on.
    """
    arguments = {x.name: f"arg{position}" for position, x in enumerate(plan.parameters)}
    sizes = {}
    for parameter in plan.parameters:
        for axis in range(len(parameter.shape)):
            sizes[f"{parameter.name}_dim{axis}"] = f"{arguments[parameter.name]}_dim{axis}"
    return arguments | sizes
