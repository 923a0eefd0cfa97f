"""The backend for MLIR: it plans the steps of a module. builds.py applies any choice of them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from kit.backends.base import Crashed, Refused
from kit.backends.mlir import (
    experiments,
    ir,
    lowering,
    misuse,
    opt,
    printing,
    releases,
    source,
    steps,
    transform,
)
from kit.backends.mlir.builds import Build
from kit.backends.mlir.functions import definitions, own_module
from kit.backends.mlir.payload import Entry, Payload
from kit.backends.mlir.pipeline import Pipeline
from kit.backends.mlir.translate.math import from_libm
from kit.backends.mlir.types import Type
from kit.errors import KitError
from kit.model.experiment import Experiment
from kit.model.program import Plan, Step, numbered
from kit.model.script import Functions
from kit.nest.language import Array

# The attributes that leave the sign of a zero open.
_IGNORES_SIGN_OF_ZERO = re.compile(r"#arith\.fastmath<[^>]*(nsz|fast)|#sparse_tensor")

_GLOBAL_VARIABLE = re.compile(r'"[\w.]+\.global"\(\) <\{(?!.*\bconstant[,}])')
_SAMPLE = """
"builtin.module"() ({
^bb0(%a: memref<4x?xf32, strided<[?, 1]>> loc("<stdin>":1:1)):
  %b = "kit.op"(%a) <{map = affine_map<(d0) -> (d0 + 1)>, value = 1.0 : f32, kind = #kit.kind<a>,
    sizes = array<i32: 1>, name = @main}> : (memref<4x?xf32, strided<[?, 1]>>) -> index loc(unknown)
}) : () -> ()
"""


def warm() -> None:
    """Parses a tiny module, since xDSL loads its printer and compiles its patterns on first use."""
    ir.parse(_SAMPLE)


def plan(
    experiment: Experiment, functions: Functions, program: Any, given: Mapping[str, Array]
) -> Plan:
    """Returns the plan of a module's text. Its steps are the passes of its pipeline."""
    path = experiment.script.path
    text = str(program).removeprefix("\ufeff").replace("\r\n", "\n")
    pipeline = experiments.only_pipeline(text, path, _given_passes(experiment, functions))
    title = experiment.script.title
    toolchain, generic = source.parsed(experiment.release, text, pipeline.flags, title or path)
    entry = source.entry(text, generic, experiment.entry or pipeline.entry)
    generic = own_module(generic, entry.name)
    passes, missing = steps.anchored(toolchain, pipeline.passes)
    parameters, settings = source.parameters(entry, experiment.options, given)
    parameters = source.with_gaps(parameters, entry, generic)
    recipe = next(lowering.recipes(generic, toolchain.version, entry.name, parameters))

    def print_module() -> str:
        return opt.call(toolchain, text, *pipeline.flags, *transform.FORM).text

    passes_by_step = dict(zip(numbered(x.name for x in passes), passes, strict=True))
    scripts = transform.scripts(passes_by_step, print_module)
    is_mlir_file = path.lower().endswith(".mlir")
    payload = Payload(
        toolchain=toolchain,
        generic=generic,
        entry=entry,
        passes=passes_by_step,
        flags=pipeline.flags,
        file=path if is_mlir_file else "program.mlir",
        scripts=scripts,
        level=pipeline.level,
        environment=pipeline.environment,
        keeps_state=_may_keep_state(generic),
    )
    unchecked = experiments.unchecked_functions(experiment, text, pipeline, entry.name)
    lacks = {name: steps.explain_missing(toolchain, name) for name in missing}
    described = [
        replace(
            step,
            missing=lacks.get(step.name.partition("#")[0], ""),
            unchecked=step.unchecked or unchecked,
        )
        for step in steps.describe(passes, scripts, recipe, functions)
    ]
    return Plan(
        compiler="mlir",
        version=toolchain.version,
        backend="mlir",
        source=text,
        steps=tuple(_marked_if_unsafe(step, text) for step in described),
        parameters=parameters,
        settings=settings,
        payload=payload,
        source_name=Path(path).name if is_mlir_file and not title else "the MLIR text",
        keeps_to_ieee=not _IGNORES_SIGN_OF_ZERO.search(generic),
        notes=tuple(_notes(experiment, text, pipeline, toolchain.version)),
    )


def _may_keep_state(generic: str) -> bool:
    """Whether a module has a global variable, or calls an outside function such as `rand`."""
    if _GLOBAL_VARIABLE.search(generic):
        return True
    called = re.findall(r"callee = @([\w$.]+)", generic)
    unknown = {name for name in called if not printing.is_print(name) and not from_libm(name)}
    return bool(unknown) and not unknown <= definitions(generic).keys()


def _notes(experiment: Experiment, text: str, pipeline: Pipeline, version: str) -> Iterator[str]:
    """Yields notes on how the file was read."""
    if not experiment.release and version != releases.DEFAULT:
        yield f"MLIR {releases.DEFAULT} cannot parse this module, so the kit used MLIR {version}."
    if not experiment.after:
        yield from experiments.notes(text, pipeline)


def _given_passes(experiment: Experiment, functions: Functions) -> str | None:
    """Returns the passes of `--passes` or of the script's passes(), if there are any."""
    passes = experiment.passes
    if passes is None and "passes" in functions:
        passes = functions.call("passes")
    if not isinstance(passes, str | None):
        raise KitError(
            f"{experiment.script.path}: for MLIR, passes() returns text, "
            "such as '--canonicalize --cse'"
        )
    return passes


def _marked_if_unsafe(step: Step, source_text: str) -> Step:
    """Returns the step, marked if it may run a transform that its caller can misuse."""
    # A step that runs another sequence answers for all that the file holds.
    marker = "@" if step.within else transform.INTERPRETER
    text = source_text if marker in step.text else step.text
    return replace(step, unsafe=misuse.may_be_misused(text), note=step.note or misuse.caveat(text))


def with_signature_of(plan: Plan, source: Plan) -> Plan:
    """Returns `plan` with the parameters of `source`. Raises KitError if their results differ."""
    entry: Entry = plan.payload.entry
    source_entry: Entry = source.payload.entry
    same_count = len(entry.results) == len(source_entry.results)
    if not same_count or not all(map(_are_alike, entry.results, source_entry.results)):
        raise KitError(
            f"the signatures differ: {source.source_name} returns {_results_text(source_entry)}, "
            f"and {plan.source_name} returns {_results_text(entry)}"
        )
    # A tensor is a value. If it has become a memref, the function may still write to that.
    renamed = {
        name: old if old.kind == "tensor" and new.kind == "memref" else new
        for (name, old), new in zip(
            source_entry.arguments.items(), entry.arguments.values(), strict=True
        )
    }
    entry = replace(entry, arguments=renamed)
    payload = replace(plan.payload, entry=entry, keeps_state=source.payload.keeps_state)
    parameters = tuple(
        old if renamed[old.name] == source_entry.arguments[old.name] else replace(old, gaps=None)
        for old in source.parameters
    )
    return replace(plan, parameters=parameters, payload=payload)


def _results_text(entry: Entry) -> str:
    return ", ".join(result.text for result in entry.results) or "nothing"


def _are_alike(first: Type, second: Type) -> bool:
    """Whether two types can hold the same values.

    A pass may turn a tensor into a memref, or find out a dynamic size.
    """
    if first.dtype != second.dtype or len(first.shape) != len(second.shape):
        return False
    return all(x == y or None in (x, y) for x, y in zip(first.shape, second.shape, strict=True))


def build(plan: Plan, steps: Sequence[str]) -> Build:
    """Applies the named steps, in order. Raises Refused if mlir-opt fails."""
    built = Build(plan, steps)
    if built.result.status:
        error_type = Crashed if built.result.status < 0 else Refused
        error = error_type(built.result.reason)
        error.locate = built.refusal
        raise error
    return built
