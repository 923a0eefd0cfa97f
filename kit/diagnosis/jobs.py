"""The jobs that put steps to the two witnesses. They run in the sandbox."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kit import compilers
from kit.compilers import Build, Refused, Stage, Unrunnable
from kit.diagnosis.baseline import Baseline, faults, reference
from kit.diagnosis.compare import Comparison, any_wrong, judge_run, judge_trace
from kit.experiment import Experiment
from kit.nest import printer
from kit.nest.language import Array, Unsupported
from kit.trace import jit
from kit.trace.record import Trace
from kit.trace.tracer import Tracer


def warm() -> None:
    jit.runtime()


@dataclass(frozen=True)
class Traced:
    """The trace's word on one set of inputs."""

    number: int
    trace: Trace
    outputs: Mapping[str, Comparison]
    wrong: bool


@dataclass(frozen=True)
class Ran:
    """The run's word on one set of inputs."""

    number: int
    outputs: Mapping[str, Comparison]
    spilled: tuple[str, ...]
    died: str

    @property
    def wrong(self) -> bool:
        return bool(self.died or self.spilled or any_wrong(self.outputs))


@dataclass(frozen=True)
class Evidence:
    """What is known so far. If the job ends early, `doing` says at what."""

    doing: str = "steps"  # steps, compiling, tracing, running, or nothing when all is done
    dropped: Mapping[str, str] | None = None
    failure: tuple[str, str, str | None] | None = None  # verdict, reason and step
    lowered: bool = False  # the compiler has lowering passes of its own
    lacks: str = ""  # why there is no trace
    traced: Traced | None = None
    ran: Ran | None = None  # on the set of `traced` if that is wrong, else the first that is wrong
    some_run_wrong: bool = False


@dataclass(frozen=True)
class Recording:
    """One stage in full, for explanations and pictures."""

    name: str
    text: str = ""
    rows: Sequence[printer.Row] = ()
    traced: Traced | None = None
    problem: str = ""  # why it has no text, or no trace


def examine(base: Baseline, steps: Sequence[str], run: bool) -> Iterator[Evidence | None]:
    """Traces the last stage, then runs it if `run` is set or if there is no trace.

    None is a sign of life, since the time limit is for one trace or one run.
    """
    known = Evidence()
    try:
        build = compilers.backend(base.plan.compiler).build(base.plan, steps)
        yield (known := replace(known, doing="compiling", dropped=build.dropped))
        last = _stages(build)[-1][1]
        yield (known := replace(known, doing="tracing", lowered=last is not build))
        order = list(range(len(base.wanted)))
        try:
            tracer = Tracer(last.nest())
            for number in order:
                traced = _judged(base, tracer, number, races=True)
                if traced.trace.stopped in ("time", "memory") and not traced.wrong:
                    raise Unsupported(base.limits.reached(traced.trace.stopped))
                if traced.wrong or not number:
                    known = replace(known, traced=traced)
                if traced.wrong:
                    order.insert(0, order.pop(number))
                    break
                yield None
        except Unsupported as lack:
            known = replace(known, lacks=str(lack), traced=None)
        if run or known.lacks:
            yield (known := replace(known, doing="compiling"))
            build.compile()
            yield (known := replace(known, doing="running"))
            for number, result in zip(
                order, build.run([base.sets[k] for k in order]), strict=False
            ):
                outputs = {} if result.died else judge_run(base.wanted[number], result)
                ran = Ran(number, outputs, result.spilled, result.died)
                if ran.wrong and known.traced and known.traced.wrong and number != order[0]:
                    if (again := _judged(base, tracer, number, races=True)).wrong:
                        known = replace(known, traced=again, ran=ran)
                elif ran.wrong or not known.ran:
                    known = replace(known, ran=ran)
                if ran.wrong:
                    known = replace(known, some_run_wrong=True)
                    break
                yield None
    except (Refused, Unrunnable) as error:
        verdict = {Refused: "rejected", Unrunnable: "undecided"}.get(type(error), "crashed")
        known = replace(known, failure=(verdict, str(error), getattr(error, "step", None)))
    yield replace(known, doing="")


def lowering(
    base: Baseline, steps: Sequence[str], number: int, races: bool, judge: bool
) -> Iterator[tuple[str, bool]]:
    """Each stage from the last step on, and whether it is the first whose trace is wrong."""
    for name, stage in _stages(compilers.backend(base.plan.compiler).build(base.plan, steps)):
        try:
            wrong = judge and _judged(base, Tracer(stage.nest()), number, races).wrong
        except Unsupported:
            wrong = False
        judge = judge and not wrong
        yield name, wrong


def record(
    base: Baseline, steps: Sequence[str], depth: int, number: int, races: bool
) -> Iterator[Recording]:
    """The stage `depth` lowering passes after the steps, traced with a log."""
    known = Recording(steps[-1] if steps else "source")
    try:
        stage: Stage = compilers.backend(base.plan.compiler).build(base.plan, steps)
        if depth:
            name, stage = _stages(stage)[depth]  # type: ignore[arg-type]
            known = Recording(name)
        yield (known := replace(known, text=stage.text()))
        nest = stage.nest()
        yield (known := replace(known, rows=printer.rows(nest)))
        if base.wanted:
            yield replace(known, traced=_judged(base, Tracer(nest, log=True), number, races, True))
    except Unsupported as lack:
        yield replace(known, problem=f"The tracer lacks {lack}.")
    except (Refused, Unrunnable) as error:
        yield replace(known, problem=str(error))


def listings(base: Baseline, steps: Sequence[str]) -> Iterator[str]:
    """The commands, then the generated C."""
    try:
        build = compilers.backend(base.plan.compiler).build(base.plan, steps)
        yield build.commands()
        yield build.code()
    except (Refused, Unrunnable):
        return


def reference_on(
    experiment: Experiment, sets: Sequence[Mapping[str, Array]], name: str
) -> Iterator[Array]:
    functions = experiment.script.load(experiment.options)
    for arrays in sets:
        yield np.asarray(reference(functions, arrays, [name]).get(name, ()))


def _stages(build: Build) -> list[tuple[str, Stage]]:
    return [("", build), *build.lowering()]


def _judged(
    base: Baseline, tracer: Tracer, number: int, races: bool, coverage: bool = False
) -> Traced:
    trace = base.trace(tracer, number, coverage)
    outputs = judge_trace(base.wanted[number], trace)
    finished = trace.stopped not in ("time", "memory")
    return Traced(
        number, trace, outputs, bool(faults(trace, races)) or (finished and any_wrong(outputs))
    )
