"""Puts the program after some steps to the two witnesses: the tracer, and the machine code."""

from collections.abc import Iterator
from dataclasses import replace

from kit import compilers
from kit.compilers import Build, Refused, Stage, Unrunnable
from kit.evidence.comparison import any_wrong, judge_run, judge_trace
from kit.evidence.records import Baseline, Evidence, Failure, Phase, Ran, Steps, Traced
from kit.nest.language import Unsupported
from kit.sandbox.messages import heartbeat
from kit.trace.tracer import Tracer


def examine(base: Baseline, steps: Steps, run: bool) -> Iterator[Evidence]:
    """Traces the last stage, then runs it if `run` is set or if there is no trace."""
    known = Evidence()
    try:
        build = built(base, steps)
        yield (known := replace(known, dropped=build.dropped))
        last = stages(build)[-1][1]
        yield (known := replace(known, phase=Phase.TRACING, lowered=last is not build))
        tracer = None
        try:
            tracer = Tracer(last.nest())
            known = replace(known, traced=_trace_each(base, tracer))
        except Unsupported as lack:
            known = replace(known, unsupported=str(lack))
        if run or known.unsupported:
            yield replace(known, phase=Phase.COMPILING)
            build.compile()
            yield replace(known, phase=Phase.RUNNING)
            known = _run_each(base, build, tracer, known)
    except (Refused, Unrunnable) as error:
        lead = "The kit cannot run the result: " if isinstance(error, Unrunnable) else ""
        known = replace(known, failure=Failure.of(error, lead))
    yield replace(known, phase=Phase.DONE)


def built(base: Baseline, steps: Steps) -> Build:
    return compilers.backend(base.plan.compiler).build(base.plan, steps)


def stages(build: Build) -> list[tuple[str, Stage]]:
    return [("", build), *build.lowering()]


def judged(base: Baseline, tracer: Tracer, number: int, races: bool) -> Traced:
    trace = tracer.trace(
        base.sets[number],
        uninitialised=base.uninitialised,
        generated=base.generated,
        seconds=base.limits.seconds,
        coverage=tracer.code.log,
    )
    heartbeat()
    outputs = judge_trace(base.expected[number], trace)
    wrong = bool(trace.faults_with(races)) or (not trace.hit_limit and any_wrong(outputs))
    return Traced(number, trace, outputs, wrong)


def _trace_each(base: Baseline, tracer: Tracer) -> Traced | None:
    """The first trace that is wrong, or else the first."""
    first = None
    for number in range(len(base.expected)):
        traced = judged(base, tracer, number, races=True)
        if traced.wrong:
            return traced
        if traced.trace.hit_limit:
            raise Unsupported(base.limits.reached(traced.trace.stopped))
        first = first or traced
    return first


def _run_each(base: Baseline, build: Build, tracer: Tracer | None, known: Evidence) -> Evidence:
    """Runs until one set goes wrong, beginning with the set of the trace that was kept."""
    first = known.traced.number if known.traced else 0
    order = sorted(range(len(base.expected)), key=lambda number: number != first)
    runs = build.run([base.sets[number] for number in order])
    for number, run in zip(order, runs, strict=False):
        heartbeat()
        outputs = {} if run.died else judge_run(base.expected[number], run)
        ran = Ran(number, outputs, run.overrun, run.died)
        known = replace(known, ran=known.ran or ran, some_run_wrong=ran.wrong)
        if not ran.wrong:
            continue
        if number == first or not (tracer and known.trace_wrong):
            return replace(known, ran=ran)
        # The first run was right by luck. Show this one, if its trace can explain it.
        traced = judged(base, tracer, number, races=True)
        return replace(known, traced=traced, ran=ran) if traced.wrong else known
    return known
