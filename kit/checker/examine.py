"""Gathers the evidence on the program after some steps: traces it, runs it, and compares both."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

from kit.backends.base import Build, Executable, NotRun, Refused, RunsIn, Unrunnable, failure_of
from kit.checker import addresses, slices
from kit.checker.aim import find_aim
from kit.checker.input_hints import find_input_hints
from kit.checker.judge import Judge, wrong_in_source
from kit.checker.setup import build
from kit.checker.size_hints import find_size_hints
from kit.model.baseline import Baseline, Sound, can_only_compile
from kit.model.comparison import any_wrong
from kit.model.evidence import Compared, Evidence, Method, Mismatch, MismatchStatus, Ran
from kit.model.program import Run, Steps
from kit.model.reasons import NotRunHere, NotTraced, Phase
from kit.nest.language import Unsupported
from kit.sandbox.messages import heartbeat


def examine(
    baseline: Baseline, steps: Steps, method: Method, for_blame: bool
) -> Iterator[Evidence]:
    """Yields the evidence as it grows, so that a death or a hang can be placed in its phase.

    An answer `for_blame` has no cells, and takes a mismatch as it is, with no second look.
    """
    evidence = Evidence()
    try:
        for evidence in _gather(baseline, steps, method, for_blame):
            yield evidence
        evidence = replace(evidence, progress=Phase.DONE)
    except NotRun as why:
        evidence = replace(evidence, progress=Phase.DONE, run=NotRunHere(str(why)))
    except (Refused, Unrunnable) as error:
        if isinstance(error, Refused) and method == Method.FULL:
            error = error.locate()
        evidence = replace(evidence, progress=failure_of(error))
    yield _without_cells(evidence) if for_blame else evidence


def _gather(
    baseline: Baseline, steps: Steps, method: Method, for_blame: bool
) -> Iterator[Evidence]:
    heartbeat("compiling")
    program = build(baseline.setup, steps)
    applied = tuple(name for name in steps if name not in program.dropped)
    evidence = Evidence(steps=applied, dropped=program.dropped)
    yield evidence
    if can_only_compile(baseline):
        with suppress(Unrunnable):
            program.compile()
        return
    judge = Judge(baseline, steps, source=None if steps else program)

    executable: Executable = program
    runs = None
    if method == Method.REQUIRED_PASSES:
        executable = program.with_required_passes() or program
    else:
        evidence = replace(evidence, has_lowering=program.has_lowering())
        yield replace(evidence, progress=Phase.TRACING)
        if method == Method.FULL:
            runs = _begin_runs(judge, program)
        evidence = _trace_each_set(judge, program, evidence)
        if method == Method.TRACE and evidence.traced:
            yield evidence
            return
        if method == Method.FULL and not for_blame:
            evidence = _with_hints(judge, program, evidence)

    yield evidence
    executable.compile()
    evidence = replace(evidence, progress=Phase.RUNNING)
    yield evidence
    evidence = _run_each_set(judge, executable, evidence, runs)
    yield evidence
    if method != Method.FULL or for_blame:
        return
    if evidence.mismatch and evidence.ran:
        yield replace(evidence, mismatch=_second_look(judge, program, evidence, evidence.ran))


def _with_hints(judge: Judge, program: Build, evidence: Evidence) -> Evidence:
    """Adds what suggests other sizes and other inputs to try.

    It comes before the run, since a GPU's kernel may never be run.
    """
    baseline = judge.baseline
    setup = baseline.setup
    evidence = replace(evidence, size_hints=find_size_hints(setup, program, lambda: judge.source))
    if evidence.trace_wrong or not isinstance(baseline, Sound):
        return evidence
    # A model's nodes are judged one by one, so none of them hides another's mistake.
    has_own_steps = len(evidence.steps) > setup.plan.is_imported
    if has_own_steps or setup.has_reference:
        hints = find_input_hints(baseline, program, lambda: judge.source)
        evidence = replace(evidence, input_hints=hints)
    if has_own_steps:
        evidence = replace(evidence, aim=find_aim(baseline, program, lambda: judge.source))
    return evidence


def _trace_each_set(judge: Judge, program: Build, evidence: Evidence) -> Evidence:
    """Traces until one set goes wrong. It keeps that trace, or else the first."""
    baseline = judge.baseline
    try:
        if not judge.budget.traces_anything:
            raise Unsupported("its size")
        judge.load(program.final_nest())
        first = None
        compared = Compared()
        for position, number in enumerate(judge.sets, 1):
            heartbeat(f"tracing, set {position} of {len(judge.sets)}")
            traced = judge.trace(number, races=True)
            compared = compared.plus(traced.outputs, baseline.expectations.outputs)
            if traced.wrong:
                return replace(evidence, trace=traced, compared=compared)
            if traced.trace.hit_limit:
                raise Unsupported(baseline.setup.limits.reached(traced.trace.stopped))
            # A run will supply the outputs, except for a GPU's kernel, which may never be run.
            keeps_outputs = judge.budget.keeps_details or traced.trace.has_threads
            first = first or (traced if keeps_outputs else replace(traced, outputs={}))
            del traced  # before the next is made
        return replace(evidence, trace=first, compared=compared)
    except Unsupported as lack:
        fault = None
        if evidence.steps and not judge.is_loaded:
            fault = addresses.new_fault(baseline, program, lambda: judge.source)
        return replace(evidence, trace=fault or NotTraced(str(lack)))


def _begin_runs(judge: Judge, program: Build) -> Future[dict[int, Run]] | None:
    """Starts the run on each set, if it can go on in another process while this one traces.

    A large program's runs wait, to save memory. An untraced one has nothing to do meanwhile.
    """
    is_affordable = judge.budget.repeats_work and judge.baseline.expectations.is_traced
    if program.process != RunsIn.SUBPROCESS or not is_affordable:
        return None

    def run_all() -> dict[int, Run]:
        runs = program.run([each.arrays for each in judge.sets.values()])
        return dict(zip(judge.sets, runs, strict=True))

    return ThreadPoolExecutor(1).submit(run_all)


def _run_each_set(
    judge: Judge, executable: Executable, evidence: Evidence, begun: Future[dict[int, Run]] | None
) -> Evidence:
    """Runs until one set goes wrong, beginning with the set of the trace that was kept."""
    first = evidence.traced.input_set if evidence.traced else min(judge.sets)
    order = sorted(judge.sets, key=lambda number: number != first)
    evidence = replace(evidence, compared=Compared())
    heartbeat("running the machine code")
    runs: Iterator[Run]
    if begun:
        runs = (begun.result()[number] for number in order)
    else:
        runs = executable.run([judge.sets[number].arrays for number in order])
    for number, run in zip(order, runs, strict=False):
        ran = judge.run(number, run, executable)
        compared = evidence.compared.plus(ran.outputs, judge.baseline.expectations.outputs)
        evidence = replace(evidence, run=evidence.run or ran, compared=compared)
        if ran.wrong:
            return _showing(judge, replace(evidence, mismatch=Mismatch()), ran)
        if (compared.sets + 1) * run.budget_fraction > 1:
            break
    return evidence


def _showing(judge: Judge, evidence: Evidence, ran: Ran) -> Evidence:
    """Returns the evidence with a wrong run, and with a trace of the same set if that is wrong."""
    is_same_set = evidence.traced and evidence.traced.input_set == ran.input_set
    if not evidence.trace_wrong or is_same_set or not judge.is_loaded:
        return replace(evidence, run=ran)
    # The run on the trace's set was right by luck. Show this one, if its trace can explain it.
    traced = judge.trace(ran.input_set, races=True)
    return replace(evidence, trace=traced, run=ran) if traced.wrong else evidence


def _second_look(judge: Judge, program: Build, evidence: Evidence, ran: Ran) -> Mismatch:
    """Asks whether the source allows or shares a mismatch, and whether optional passes made it."""
    baseline = judge.baseline
    mismatch = Mismatch(without_optional_passes=_wrong_with_required_passes(judge, program, ran))
    if not isinstance(baseline, Sound) or (evidence.traced and evidence.traced.shows_memory_fault):
        return mismatch
    if judge.budget.explains_by_slice and not judge.budget.traces_whole and any_wrong(ran.outputs):
        with suppress(Unsupported):
            source = judge.source.nest()
            status, cell = slices.status_of(baseline, source, ran.input_set, ran.outputs)
            mismatch = replace(mismatch, status=status, cell=cell)
    if mismatch.status == MismatchStatus.CONFIRMED and _source_shares(judge, evidence, ran):
        return replace(mismatch, status=MismatchStatus.DISPUTED)
    return mismatch


def _wrong_with_required_passes(judge: Judge, program: Build, ran: Ran) -> bool | None:
    plain = program.with_required_passes()
    if not plain:
        return None
    imported = judge.baseline.expectations.imported
    if imported and imported.first:
        return True
    run = next(plain.run([judge.sets[ran.input_set].arrays]))
    return judge.run(ran.input_set, run, plain).wrong


def _source_shares(judge: Judge, evidence: Evidence, ran: Ran) -> bool:
    """Whether the unmodified source, when it is run, also disagrees with its trace in these cells.

    The tracer is only a model of the compiler's language, so it may then be the one that is wrong.
    """
    baseline = judge.baseline
    expects_trace = baseline.expectations.is_traced
    # A reference that agrees with the trace, or a later stage's trace that agrees with the run,
    # settles which of the two is wrong.
    if not ran.wrong or not expects_trace or baseline.setup.has_reference or evidence.trace_wrong:
        return False
    source = judge.source_run(ran.input_set)
    if ran.died or ran.overrun:
        shared = bool(source.died or source.overrun)
    else:
        new = (x.differs & ~wrong_in_source(source.outputs, x) for x in ran.outputs.values())
        shared = not any(cells.any() for cells in new)
    return shared and judge.source_run(ran.input_set, optimised=False).wrong


def _without_cells(evidence: Evidence) -> Evidence:
    """Drops the outputs that a verdict does not need, since they may be large."""
    if evidence.ran:
        evidence = replace(evidence, run=replace(evidence.ran, outputs={}))
    if evidence.traced and not evidence.traced.shows_memory_fault:
        evidence = replace(evidence, trace=replace(evidence.traced, outputs={}))
    return evidence
