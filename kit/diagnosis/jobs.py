"""The jobs that put steps to the two witnesses. They run in the sandbox."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from hashlib import sha256

import numpy as np

from kit import compilers
from kit.compilers import Build, Refused, Stage, Unrunnable
from kit.diagnosis.baseline import Baseline, faults, hit_limit
from kit.diagnosis.compare import Comparison, any_wrong, judge_run, judge_trace
from kit.diagnosis.establish import failure_verdict
from kit.diagnosis.wanted import reference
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
    rows: Sequence[printer.Row] = ()
    traced: Traced | None = None
    problem: str = ""  # why it has no rows, or no trace


def examine(
    base: Baseline, steps: Sequence[str], run: bool, hasty: bool
) -> Iterator[Evidence | None]:
    """Traces the last stage, then runs it if `run` is set or if there is no trace.

    None is a sign of life, since the time limit is for one trace or one run.
    """
    known = Evidence()
    try:
        build = compilers.backend(base.plan.compiler).build(base.plan, steps, hasty)
        yield (known := replace(known, doing="compiling", dropped=build.dropped))
        last = _stages(build)[-1][1]
        yield (known := replace(known, doing="tracing", lowered=last is not build))
        tracer = None
        try:
            tracer = Tracer(last.nest())
            known = yield from _trace_each(base, tracer, known)
        except Unsupported as lack:
            known = replace(known, lacks=str(lack))
        if run or known.lacks:
            yield (known := replace(known, doing="compiling"))
            build.compile()
            yield (known := replace(known, doing="running"))
            known = yield from _run_each(base, build, tracer, known)
    except (Refused, Unrunnable) as error:
        failure = (failure_verdict(error), str(error), getattr(error, "step", None))
        known = replace(known, failure=failure)
    yield replace(known, doing="")


def _trace_each(base: Baseline, tracer: Tracer, known: Evidence) -> Generator[None, None, Evidence]:
    """Keeps the first trace that is wrong, or else the first."""
    for number in range(len(base.wanted)):
        traced = _judged(base, tracer, number, races=True)
        if traced.wrong:
            return replace(known, traced=traced)
        if hit_limit(traced.trace):
            raise Unsupported(base.limits.reached(traced.trace.stopped))
        known = replace(known, traced=known.traced or traced)
        yield None
    return known


def _run_each(
    base: Baseline, build: Build, tracer: Tracer | None, known: Evidence
) -> Generator[None, None, Evidence]:
    """Runs until one set goes wrong, beginning with the set of the trace that was kept."""
    first = known.traced.number if known.traced else 0
    order = sorted(range(len(base.wanted)), key=lambda number: number != first)
    runs = build.run([base.sets[number] for number in order])
    for number, run in zip(order, runs, strict=False):
        outputs = {} if run.died else judge_run(base.wanted[number], run)
        ran = Ran(number, outputs, run.spilled, run.died)
        known = replace(known, ran=known.ran or ran)
        if not ran.wrong:
            yield None
            continue
        known = replace(known, some_run_wrong=True)
        if number == first or not (tracer and known.traced and known.traced.wrong):
            return replace(known, ran=ran)
        # The first run was right by luck. Show this one, if its trace can explain it.
        traced = _judged(base, tracer, number, races=True)
        return replace(known, traced=traced, ran=ran) if traced.wrong else known
    return known


def previews(base: Baseline, steps: Sequence[str]) -> Iterator[str]:
    """For the steps, then for each one left out: a digest of the program, or "" for none."""
    choices = [steps, *([x for x in steps if x != name] for name in steps)]
    texts = compilers.backend(base.plan.compiler).previews(base.plan, choices)
    if texts and texts[0]:
        yield from (text and sha256(text.encode()).hexdigest() for text in texts)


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
        name, stage = _stage(base, steps, depth)
        yield (known := Recording(name or known.name))
        nest = stage.nest()
        yield (known := replace(known, rows=printer.rows(nest)))
        if base.wanted:
            yield replace(known, traced=_judged(base, Tracer(nest, log=True), number, races, True))
    except Unsupported as lack:
        yield replace(known, problem=f"The tracer lacks {lack}.")
    except (Refused, Unrunnable) as error:
        yield replace(known, problem=str(error))


def text(base: Baseline, steps: Sequence[str], depth: int) -> Iterator[str]:
    """The same stage as the compiler prints it."""
    with suppress(Refused, Unrunnable):
        yield _stage(base, steps, depth)[1].text()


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


def _stage(base: Baseline, steps: Sequence[str], depth: int) -> tuple[str, Stage]:
    build = compilers.backend(base.plan.compiler).build(base.plan, steps)
    return _stages(build)[depth] if depth else ("", build)


def _stages(build: Build) -> list[tuple[str, Stage]]:
    return [("", build), *build.lowering()]


def _judged(
    base: Baseline, tracer: Tracer, number: int, races: bool, coverage: bool = False
) -> Traced:
    trace = base.trace(tracer, number, coverage)
    outputs = judge_trace(base.wanted[number], trace)
    wrong = bool(faults(trace, races)) or (not hit_limit(trace) and any_wrong(outputs))
    return Traced(number, trace, outputs, wrong)
