"""Writes repro.sh, which needs only mlir-opt and the runner.

It runs a module with and without its passes, and compares what the two print.
"""

import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from string import Template

import numpy as np

from kit.backends.mlir import edits, lowering, opt
from kit.backends.mlir.builds import Build
from kit.model.experiment import Experiment
from kit.model.program import Plan
from kit.reducer.mlir import driver
from kit.reducer.sample import Sample


class _ShellTemplate(Template):
    """A template whose fields are written `@@name`, since the shell has the dollar."""

    delimiter = "@@"


def files(
    experiment: Experiment, plan: Plan, steps: Sequence[str], sample: Sample
) -> Iterator[tuple[str, bytes]]:
    """Yields repro.sh, and then the transform script and the driver if it needs them."""
    built = Build(plan, steps)
    payload = built.payload
    entry = payload.entry
    modules = [payload.generic, built.result.text]
    recipe = _recipe_for_all(built, modules)
    is_own_build = experiment.release != plan.version
    needs_driver = bool(entry.arguments or entry.results)
    fields = {
        "version": plan.version,
        "build": str(payload.toolchain.opt.parents[1]) if is_own_build else "",
        "passes": opt.pipeline(x.text for x in built.passes),
        "lowering": _lowering_pipeline(recipe, modules),
        "edits": _sed_script(recipe, modules),
        "entry": entry.name,
        "level": f"-O{payload.level}" if payload.level else "",
        "start": driver.MAIN if needs_driver else entry.name,
        "rtol": _relative_tolerance(experiment, sample),
        "atol": max((float(np.nanmax(x, initial=0)) for x in sample.tolerance.values()), default=0),
        "seconds": int(experiment.limits.seconds) + 1,
    }
    quoted = {name: shlex.quote(str(value)) for name, value in fields.items()}
    if recipe.script:  # its copy lies beside repro.sh
        quoted["lowering"] = quoted["lowering"].replace(str(recipe.script.parent), "'\"$here\"'")
    template = _ShellTemplate(Path(__file__).with_name("repro.sh").read_text(encoding="utf-8"))
    words = {"flags": shlex.join(payload.flags), "environment": shlex.join(payload.environment)}
    yield "repro.sh", template.substitute(quoted, **words).encode()
    if recipe.script:
        yield recipe.script.name, recipe.script.read_bytes()
    if needs_driver:
        yield "driver.mlir", driver.text(entry, plan.parameters, sample.inputs).encode()


def _recipe_for_all(built: Build, modules: Sequence[str]) -> lowering.Recipe:
    """Returns the first recipe that can lower each of the modules, or else the last one."""
    for recipe in built.recipes("\n".join(modules)):
        pipeline = _lowering_pipeline(recipe, modules)
        outcomes = (built.call(edits.apply(recipe.edits, module), pipeline) for module in modules)
        if not any(outcome.status for outcome in outcomes):
            break
    return recipe


def _lowering_pipeline(recipe: lowering.Recipe, modules: Sequence[str]) -> str:
    """Returns the flag that lowers any of the modules to the LLVM dialect."""
    return opt.pipeline([*recipe.passes, *lowering.to_llvm("\n".join(modules))])


def _sed_script(recipe: lowering.Recipe, modules: Sequence[str]) -> str:
    """Returns the recipe's text edits as commands of sed, without those that change nothing."""
    return "\n".join(
        f"s~{pattern}~{replacement}~g"
        for pattern, replacement in recipe.edits
        if any(re.search(pattern, module, re.MULTILINE) for module in modules)
    )


def _relative_tolerance(experiment: Experiment, sample: Sample) -> float:
    """Returns how far printed floats may differ. The runner prints only six digits."""
    tolerance = experiment.rtol or 0
    for array in sample.expected.values():
        if array.dtype.kind == "f":
            tolerance = max(tolerance, 1e-2 if array.itemsize == 2 else 1e-4)
    return tolerance
