"""A module after some steps: applies them with mlir-opt, and lowers it to be traced or run."""

import re
import shlex
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property

from kit.backends import base
from kit.backends.base import Refused, Reordering, Unrunnable, within_recursion_limit
from kit.backends.mlir import (
    edits,
    harness,
    ir,
    lowering,
    misuse,
    opt,
    runner,
    stack,
    steps,
    widening,
)
from kit.backends.mlir.functions import own_module
from kit.backends.mlir.payload import Payload
from kit.backends.mlir.pipeline import Pass
from kit.backends.mlir.translate import translate
from kit.backends.mlir.translate.scf import order_matters
from kit.floats.evaluator import WidenConstant
from kit.model.evidence import Traced
from kit.model.program import Plan, Run
from kit.nest import extents, opaque
from kit.nest.language import Array, Body, Unsupported

_MAKES_INDEX = re.compile(r'"arith\.index_cast\w*".* -> \S*index|"tosa\.(gather|scatter)"')
_CHOOSES_PATH = re.compile(r'"(scf|cf|llvm)\.(?!func"|return")')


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
