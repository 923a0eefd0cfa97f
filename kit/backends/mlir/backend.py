"""The backend for MLIR: a plan of steps, and a build for any choice of them."""

import re
import shlex
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from kit.backends import base
from kit.backends.base import Crashed, Refused, Reordering, Unrunnable, within_recursion_limit
from kit.backends.mlir import (
    edits,
    experiments,
    harness,
    ir,
    lowering,
    misuse,
    opt,
    releases,
    runner,
    source,
    stack,
    steps,
    transform,
    widening,
)
from kit.backends.mlir.functions import own_module
from kit.backends.mlir.payload import Entry, Payload
from kit.backends.mlir.pipeline import Pass, Pipeline
from kit.backends.mlir.translate import translate
from kit.backends.mlir.translate.scf import order_matters
from kit.backends.mlir.types import Type
from kit.errors import KitError
from kit.floats.evaluator import WidenConstant
from kit.model.evidence import Traced
from kit.model.experiment import Experiment
from kit.model.program import Plan, Run, Step, numbered
from kit.model.script import Functions
from kit.nest import extents, opaque
from kit.nest.language import Array, Body, Unsupported

# The attributes that leave the sign of a zero open.
_IGNORES_SIGN_OF_ZERO = re.compile(r"#arith\.fastmath<[^>]*(nsz|fast)|#sparse_tensor")

_MAKES_INDEX = re.compile(r'"arith\.index_cast\w*".* -> \S*index|"tosa\.(gather|scatter)"')
_CHOOSES_PATH = re.compile(r'"(scf|cf|llvm)\.(?!func"|return")')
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
    payload = replace(plan.payload, entry=replace(entry, arguments=renamed))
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


def build(plan: Plan, steps: Sequence[str]) -> "Build":
    """Applies the named steps, in order. Raises Refused if mlir-opt fails."""
    built = Build(plan, steps)
    if built.result.status:
        error_type = Crashed if built.result.status < 0 else Refused
        error = error_type(built.result.reason)
        error.locate = built.refusal
        raise error
    return built


class Build(base.Build):
    """The source after some steps. One call of mlir-opt applies them, and the rest is on demand."""

    process = base.RunsIn.SUBPROCESS

    def __init__(self, plan: Plan, names: Sequence[str]) -> None:
        self.plan = plan
        self.payload: Payload = plan.payload
        self.dropped = dict(self.payload.scripts.dropped(names))
        self.dropped |= {x.name: x.missing for x in plan.steps if x.missing and x.name in names}
        self.names = [name for name in names if name not in self.dropped]  # the steps to apply
        self.passes = self.passes_of(self.names)
        self.traceable = lowering.traceable(self.names)  # how many of them the tracer can follow

    def passes_of(self, names: Sequence[str]) -> list[Pass]:
        """Returns the passes that apply some steps. A transform script's steps share one."""
        return [self.payload.passes[name] for name in self.plan.outer(names)]

    def apply(self, count: int, *flags: str) -> opt.Outcome:
        """Runs mlir-opt on the source with the first `count` steps."""
        applied = self.names[:count]
        scripts = self.payload.scripts
        off = scripts.off(applied, self.names).values()
        text = scripts.without(off) if off else self.plan.source
        pipeline = opt.pipeline(x.text for x in self.passes_of(applied))
        return self.call(text, pipeline, *flags)

    def call(self, text: str, *arguments: str) -> opt.Outcome:
        """Runs mlir-opt on any text, with the program's own flags."""
        return opt.call(self.payload.toolchain, text, *self.payload.flags, *arguments)

    def after(self, count: int) -> opt.Outcome:
        """Returns the module after the first `count` steps, in a form that can be read back."""
        if not count:
            return opt.Outcome(0, self.payload.generic, "")
        # The generic form does not always parse back once it is lowered.
        form = opt.GENERIC if count <= self.traceable else (opt.NO_ALIASES,)
        outcome = self.apply(count, *form)
        return replace(outcome, text=own_module(outcome.text, self.payload.entry.name))

    @cached_property
    def result(self) -> opt.Outcome:
        """The module after all the steps."""
        return self.after(len(self.names))

    def recipes(self, module: str) -> Iterator[lowering.Recipe]:
        """Yields the ways to lower a module to buffers, the best first."""
        entry = self.payload.entry.name
        return lowering.recipes(module, self.plan.version, entry, self.plan.parameters)

    def lower(self, module: str, then: Sequence[str], *flags: str) -> opt.Outcome:
        """Lowers a module to buffers in the first way that works, and then applies more passes."""
        for recipe in self.recipes(module):
            pipeline = opt.pipeline([*recipe.passes, *then])
            outcome = self.call(edits.apply(recipe.edits, module), pipeline, *flags)
            if not outcome.status:
                break
        return outcome

    def refusal(self) -> Refused:
        """Returns mlir-opt's refusal, with the step that ends the shortest prefix to fail."""

        @cache
        def outcome_at(position: int) -> opt.Outcome:
            if position == len(self.names) - 1:
                return self.result
            return self.apply(position + 1)

        positions = range(len(self.names))
        first_bad = bisect_left(positions, True, key=lambda k: outcome_at(k).status != 0)
        name = self.names[first_bad]
        (culprit,) = self.passes_of([name])
        return steps.refusal(self.payload.toolchain, name, culprit, outcome_at(first_bad))

    def text(self) -> str:
        return self.apply(len(self.names)).text.rstrip() + "\n"

    @cached_property
    def traced(self) -> tuple[ir.Operation, Body]:
        """The last module that the tracer can follow: parsed, and as an outline."""
        if self.traceable == len(self.names):
            module = self.result.text
        else:
            module = self.after(self.traceable).text
        return self._lower_and_translate(module)

    @within_recursion_limit()
    def _lower_and_translate(self, module: str) -> tuple[ir.Operation, Body]:
        """Lowers a module as far as the tracer needs, and then parses and translates it."""
        to_buffers = next(self.recipes(module)).passes
        if lowering.SPARSIFIER in to_buffers:
            raise Unsupported("operations on the storage of a sparse tensor")
        then = lowering.GENERALIZE if to_buffers or '"linalg.' in module else []
        try:
            return self._translate(module, then)
        except Unsupported:
            if '"affine.' not in module and not then:
                raise
        # What the translator lacks may be affine's own, as a semi-affine map is.
        return self._translate(module, [*then, "lower-affine"])

    def _translate(self, module: str, then: Sequence[str]) -> tuple[ir.Operation, Body]:
        """Parses and translates a module. If `then` names passes, it is lowered first."""
        if then:
            outcome = self.lower(module, then, *opt.GENERIC)
            if outcome.status:
                raise Unsupported(f"what the kit cannot lower to loops ({outcome.reason})")
            module = outcome.text
        parsed = ir.parse(opt.with_named_kinds(self.payload.toolchain, module, *self.payload.flags))
        return parsed, translate(parsed, self.plan)

    def outline(self) -> Body:
        _, outline = self.traced
        return outline

    @cached_property
    def module(self) -> str:
        """The module in the LLVM dialect, with the harness that calls it."""
        outcome = self.lower(self.result.text, lowering.to_llvm(self.result.text), opt.NO_ALIASES)
        if outcome.status:
            raise Unrunnable(f"the kit's own lowering failed: {outcome.reason}")
        return harness.add_to(stack.with_scratch_hoisted(outcome.text), self.plan)

    def compile(self) -> None:
        _ = self.module

    def run(self, sets: Sequence[Mapping[str, Array]]) -> Iterator[Run]:
        return runner.run(self.module, self.plan, sets, self.payload.level)

    def seconds(self, arrays: Mapping[str, Array]) -> float:
        return runner.seconds(self.module, self.plan, arrays, self.payload.level)

    def without_safety_copies(self) -> "Build":
        has_tensors = "tensor<" in self.result.text
        return _InPlaceBuild(self.plan, self.names) if has_tensors else self

    def unoptimised(self) -> "Build":
        if not self.payload.level:
            return self
        payload = replace(self.payload, level=0)
        return Build(replace(self.plan, payload=payload), self.names)

    def in_float64(self, widen: WidenConstant) -> "Build":
        text = widening.in_float64(self.after(self.traceable).text, widen)
        entry = self.payload.entry
        arguments = {name: widening.wide_type(kind) for name, kind in entry.arguments.items()}
        entry = replace(
            entry, arguments=arguments, results=tuple(map(widening.wide_type, entry.results))
        )
        parameters = tuple(
            replace(each, dtype="float64") if "float" in each.dtype else each
            for each in self.plan.parameters
        )
        payload = replace(self.payload, generic=text, entry=entry)
        return Build(replace(self.plan, source=text, parameters=parameters, payload=payload), ())

    def constants(self) -> Sequence[float]:
        return list(widening.constants(self.after(self.traceable).text))

    def integer_limits(self) -> Mapping[str, tuple[int, int]]:
        """Keeps the integers that may become an index to 0 and 1. In doubt, all of them may."""
        if not _MAKES_INDEX.search(self.payload.generic):
            return {}
        indices = None
        with suppress(Unsupported):
            indices = extents.arguments_behind_extents(self.nest())
        names = (each.name for each in self.plan.parameters)
        return {name: (0, 1) for name in names if indices is None or name in indices}

    def data_scalars(self) -> Collection[str]:
        """Returns the scalars that are no `index`, unless one may become an index or a branch."""
        generic = self.payload.generic
        if _MAKES_INDEX.search(generic) or _CHOOSES_PATH.search(generic):
            return ()
        return [name for name, ty in self.payload.entry.arguments.items() if ty.element != "index"]

    def reorderings(self) -> Iterator[Reordering]:
        parsed, _ = self.traced
        if any(map(order_matters, parsed.inside())):
            yield Reordering(translate(parsed, self.plan, backwards=True), promise="")

    def misuse(self, trace: Callable[[Body], Traced]) -> str:
        if warned := misuse.from_warnings(self.result.stderr):
            return warned

        def run_script(text: str) -> tuple[str, str]:
            pipeline = opt.pipeline(x.text for x in self.passes)
            arguments = (*self.payload.flags, pipeline, *opt.GENERIC)
            outcome = opt.call_for_prints(self.payload.toolchain, text, *arguments)
            return outcome.text, outcome.stderr

        def nest_of(text: str) -> Body:
            outcome = self.call(text, *opt.GENERIC)
            if outcome.status:  # a module need not be valid in the middle of a script
                raise Unsupported(outcome.reason)
            module = own_module(outcome.text, self.payload.entry.name)
            _, outline = self._lower_and_translate(module)
            return opaque.as_nest(outline)

        scripts = self.payload.scripts
        module = scripts.without(scripts.off(self.names, self.names).values())
        for application in misuse.applications(module, run_script):
            if found := misuse.from_traces(application, nest_of, trace):
                return found
        return ""

    def commands(self) -> str:
        pipeline = opt.pipeline(x.text for x in self.passes)
        command = shlex.join(["mlir-opt", self.payload.file, *self.payload.flags, pipeline])
        off = self.payload.scripts.off(self.names, self.names)
        if off:
            return f"# Delete from the script: {', '.join(off)}\n{command}"
        return command


class _InPlaceBuild(Build):
    """A build whose tensors become buffers as in a usual pipeline: in place, where that is safe."""

    def recipes(self, module: str) -> Iterator[lowering.Recipe]:
        for recipe in sorted(super().recipes(module), key=lambda each: each.copies):
            # The last two remove the copy of a tile onto itself.
            yield replace(recipe, passes=[*recipe.passes, "cse", "canonicalize"])
