"""The compiler protocol, for MLIR."""

import shlex
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from kit.compilers import Plan, Refused, Reordering, Run, Stage, Unrunnable, within_recursion_limit
from kit.compilers.mlir import harness, ir, lowering, opt, pipeline, releases, runner, source, steps
from kit.compilers.mlir.program import Program
from kit.compilers.mlir.translate import translate
from kit.errors import KitError
from kit.experiment import Experiment
from kit.nest.language import Array, Body, Unsupported
from kit.script import Functions


def warm() -> None:
    """Importing this module has loaded xDSL, which is all that is slow."""


def plan(
    experiment: Experiment, functions: Functions, program: Any, given: Mapping[str, Array]
) -> Plan:
    toolchain, path = releases.find(experiment.release or releases.DEFAULT), experiment.script.path
    text = str(program).removeprefix("\ufeff").replace("\r\n", "\n")
    pasted = experiment.passes
    if pasted is None and "passes" in functions:
        pasted = functions.call("passes", {"release": toolchain.version})
    if not isinstance(pasted, str | None):
        raise KitError(f"{path}: for MLIR, passes() returns text, such as '--canonicalize --cse'")
    parsed = pipeline.parse(pasted or "")
    generic = source.generic(toolchain, text, parsed.flags, path)
    entry = source.entry(text, generic, experiment.entry or parsed.entry)
    passes = steps.anchored(toolchain, parsed.passes)
    parameters, settings = source.parameters(entry, experiment.options, given)
    described = steps.describe(text, passes)
    by_step = {step.name: each for step, each in zip(described, passes, strict=True)}
    file = path if path.lower().endswith(".mlir") else "program.mlir"
    payload = Program(toolchain, entry, by_step, parsed.flags, file)
    name = Path(path).name if file == path else "the MLIR text"
    return Plan(
        "mlir", toolchain.version, text, described, parameters, settings, payload, name, True
    )


def build(plan: Plan, steps: Sequence[str]) -> "Build":
    built = Build(plan, steps)
    if built.lowered.status and built.pretty.status:
        raise built.refusal()
    return built


class Build:
    """One call of mlir-opt makes the steps and the kit's loops. The rest is on demand."""

    def __init__(self, plan: Plan, names: Sequence[str]) -> None:
        self.plan, self.names = plan, list(names)
        self.program: Program = plan.payload
        self.passes = [self.program.passes[name] for name in names]
        self.traceable = lowering.traceable(self.names)
        self.dropped: Mapping[str, str] = {}

    def apply(self, count: int, then: Sequence[str] = (), *flags: str) -> opt.Outcome:
        """The source after its first `count` steps, and then some passes of the kit's."""
        passes = opt.pipeline([*(x.text for x in self.passes[:count]), *then])
        return self.call(self.plan.source, passes, *flags)

    def call(self, text: str, *arguments: str) -> opt.Outcome:
        return opt.call(self.program.toolchain, text, *self.program.flags, *arguments)

    @cached_property
    def script(self) -> Path | None:
        return lowering.script_for(" ".join([self.plan.source, *self.names]), self.plan.version)

    def own_passes(self, count: int) -> list[str]:
        first = lowering.interpreting(self.script) if self.script else []
        return first + lowering.to_loops(self.plan.source, self.names[:count])

    def to_loops(self, count: int) -> opt.Outcome:
        own = self.own_passes(count)
        # Only the tracer needs the generic form, which does not always parse back once lowered.
        form = opt.GENERIC if count <= self.traceable else ["--mlir-print-local-scope"]
        outcome = self.apply(count, own, *form)
        if outcome.status and "restrict" in outcome.said:
            outcome = self.apply(count, lowering.without_analysis(own), *form)
            if outcome.status:
                text = lowering.unaliased(self.apply(count, (), *opt.GENERIC).text)
                outcome = self.call(text, opt.pipeline(own), *form) if text else outcome
        return outcome

    @cached_property
    def lowered(self) -> opt.Outcome:
        return self.to_loops(len(self.names))

    @cached_property
    def pretty(self) -> opt.Outcome:
        return self.apply(len(self.names))

    def refusal(self) -> Refused:
        """Blames the step that ends the shortest prefix to fail."""
        after = cache(lambda k: self.pretty if k == len(self.names) - 1 else self.apply(k + 1))
        if not self.names:
            return Refused(self.pretty.reason)
        k = bisect_left(range(len(self.names)), True, key=lambda k: after(k).status != 0)
        return steps.refusal(self.program.toolchain, self.names[k], self.passes[k], after(k))

    def text(self) -> str:
        return self.pretty.text.rstrip() + "\n"

    @cached_property
    @within_recursion_limit()
    def body(self) -> Body:
        whole = self.traceable == len(self.names)
        outcome = self.lowered if whole else self.to_loops(self.traceable)
        if outcome.status:
            raise Unsupported(f"what the kit cannot lower to loops ({outcome.reason})")
        return translate(ir.parse(outcome.text), self.plan)

    def nest(self) -> Body:
        return self.body

    def lowering(self) -> Sequence[tuple[str, Stage]]:
        return ()

    @cached_property
    def module(self) -> str:
        outcome = self.lowered
        if not outcome.status:
            text, passes = lowering.in_one_memory(outcome.text), opt.pipeline(lowering.TO_LLVM)
            outcome = self.call(text, passes, "--mlir-print-local-scope")
        if outcome.status:
            raise Unrunnable(f"the kit's own lowering failed: {outcome.reason}")
        return harness.around(outcome.text, self.plan)

    def compile(self) -> None:
        _ = self.module

    def run(self, sets: Sequence[Mapping[str, Array]]) -> Iterator[Run]:
        return runner.run(self.module, self.plan, sets)

    def unoptimised(self) -> "Build":
        return self  # the runner does not optimise

    def reorderings(self) -> Iterator[Reordering]:
        return iter(())

    def code(self) -> str:
        return ""

    def commands(self) -> str:
        passes = opt.pipeline(x.text for x in self.passes)
        return shlex.join(["mlir-opt", self.program.file, *self.program.flags, passes])
