"""From the baseline and the evidence to a verdict. Nothing here starts a job."""

from typing import NamedTuple

from kit.model.baseline import Baseline, NotBuilt, SourceFault, Undecidable, can_only_compile
from kit.model.evidence import Evidence, MismatchStatus, Verdict
from kit.model.reasons import (
    BackendSays,
    Died,
    EmulatorReports,
    Failure,
    FailureKind,
    Hung,
    NeitherTracedNorRun,
    NeverFinite,
    NotRunHere,
    NotTraced,
    Phase,
    Plain,
    Reason,
    RoundingTooLarge,
    Stopped,
    Unchanging,
    WroteOutside,
)

_SLOWDOWN = 20  # a compiled program this much slower than the source's trace has hung
_OF_FAILURE = {
    FailureKind.REFUSED: Verdict.REJECTED,
    FailureKind.CRASHED: Verdict.CRASHED,
    FailureKind.UNRUNNABLE: Verdict.UNDECIDED,
}


class Decision(NamedTuple):
    verdict: Verdict
    reason: Reason | None = None  # None where the cells speak for themselves


def decide(baseline: Baseline, evidence: Evidence) -> Decision:
    """Returns the verdict. docs/architecture.md has these rules as a table."""
    decision = _decide_on_steps_taken(baseline, evidence)
    if decision.verdict in (Verdict.MISCOMPILED, Verdict.SOURCE_AT_FAULT):
        return decision
    # Any other verdict might have been different with a step that the compiler lacks.
    for step in baseline.setup.plan.steps:
        if step.missing and step.name in evidence.dropped:
            return _not_built(Failure(FailureKind.REFUSED, step.missing, step.name))
    return decision


def _decide_on_steps_taken(baseline: Baseline, evidence: Evidence) -> Decision:
    match evidence.progress:  # it takes no outputs to see that the compiler fails
        case Failure(FailureKind.CRASHED | FailureKind.REFUSED) | Stopped(Phase.COMPILING, "died"):
            if can_only_compile(baseline):
                return _not_built(evidence.progress)
    match baseline:
        case Undecidable(reason=reason):
            return Decision(Verdict.UNDECIDED, reason)
        case SourceFault(reason=reason):
            return Decision(Verdict.SOURCE_AT_FAULT, reason or run_failure(baseline, evidence))
        case NotBuilt(failure=failure):
            return _not_built(failure)

    status = evidence.mismatch.status if evidence.mismatch else None
    if status == MismatchStatus.SOURCE_FAULTS:
        return Decision(Verdict.SOURCE_AT_FAULT)
    match evidence.progress:
        case Failure() | Stopped(Phase.COMPILING, by="died"):
            return _not_built(evidence.progress)

    # The source is sound, so the program is miscompiled if a real run differs, dies or hangs.
    symptom = run_failure(baseline, evidence)
    if status == MismatchStatus.CONFIRMED or (symptom and not status):
        return Decision(Verdict.MISCOMPILED, symptom)
    # A memory fault or a race that the source lacks needs no wrong run.
    stopped = evidence.progress if isinstance(evidence.progress, Stopped) else None
    if evidence.traced and evidence.traced.shows_memory_fault:
        return Decision(Verdict.MISCOMPILED, stopped)
    # Where nothing can be run, the traces of the source and of the last stage have to do.
    if evidence.only_traced and evidence.trace_wrong:
        return Decision(Verdict.MISCOMPILED)

    if missing := _disputed(status) or stopped or _missing_evidence(baseline, evidence):
        return Decision(Verdict.UNDECIDED, missing)
    # What went wrong for the script itself is about the program with all of its steps.
    if baseline.setup.doubts and len(evidence.steps) == len(baseline.setup.plan.steps):
        return Decision(Verdict.UNDECIDED, baseline.setup.doubts[0])
    return Decision(Verdict.RIGHT)


def run_failure(baseline: Baseline, evidence: Evidence) -> Reason | None:
    """Returns what happened to the real run, if it did not simply end."""
    ran = evidence.ran
    progress = evidence.progress
    stopped_by = (
        progress.by if isinstance(progress, Stopped) and progress.phase == Phase.RUNNING else ""
    )
    if isinstance(progress, Stopped) and stopped_by == "died":
        return Died(progress.how)
    if ran and ran.died:
        return Died(ran.died)
    if ran and ran.overrun:
        return WroteOutside(ran.overrun)
    if ran and ran.reports:
        return EmulatorReports(ran.reports)
    if stopped_by == "time" and _should_have_ended(baseline, evidence):
        return Hung(baseline.setup.limits)
    return None


def _should_have_ended(baseline: Baseline, evidence: Evidence) -> bool:
    """Whether a run that reached the time limit has hung, and was not merely slow."""
    if evidence.traced and not evidence.traced.wrong:
        return False  # the last stage was traced to a right end, so the machine may just be busy
    seconds = baseline.expectations.trace_seconds
    return seconds is not None and seconds * _SLOWDOWN < baseline.setup.limits.seconds


def _not_built(failure: Failure | Stopped) -> Decision:
    verdict = Verdict.CRASHED if isinstance(failure, Stopped) else _OF_FAILURE[failure.kind]
    return Decision(verdict, failure)


def _disputed(status: MismatchStatus | None) -> Reason | None:
    if status == MismatchStatus.ALLOWED:
        return Plain.DIFFERENCE_ALLOWED
    return Plain.SOURCE_DISPUTED if status == MismatchStatus.DISPUTED else None


def _blind_outputs(baseline: Baseline, evidence: Evidence) -> Reason | None:
    """Returns why a step's mistake could not have shown in some outputs."""
    expectations = baseline.expectations
    if expectations.never_finite:
        return NeverFinite(expectations.never_finite)
    # x − x is constant too. It takes a flat function, or a test that never went the other way.
    is_never_tipped = evidence.input_hints.edges and expectations.unchanging == expectations.outputs
    if expectations.unchanging and (expectations.may_saturate or is_never_tipped):
        return Unchanging(expectations.unchanging)
    return None


def _missing_evidence(baseline: Baseline, evidence: Evidence) -> Reason | None:
    """Returns what keeps the verdict from being `right`, although no mistake was found."""
    if isinstance(evidence.run, NotRunHere) and isinstance(evidence.trace, NotTraced):
        return NeitherTracedNorRun(evidence.trace, evidence.run)
    if evidence.only_traced and not baseline.setup.budget.traces_whole:
        return Plain.ONLY_SOME_BLOCKS_TRACED
    if evidence.trace_wrong:
        return Plain.TRACE_DISPUTED
    if evidence.only_traced and any(each.gaps for each in baseline.setup.plan.parameters):
        return Plain.ONLY_DENSE_ARRAYS_TRACED
    if not evidence.compared.cells and (nothing := baseline.expectations.nothing_to_compare):
        return nothing
    for step in baseline.setup.plan.steps:
        if step.unchecked and step.name in evidence.steps:
            return BackendSays(step.unchecked)
    if evidence.compared.unclear:
        names = tuple(sorted(evidence.compared.unclear))
        return RoundingTooLarge(names) if baseline.expectations.has_floats else Plain.MAY_OVERFLOW
    has_own_steps = any(
        not step.fixed and step.name in evidence.steps for step in baseline.setup.plan.steps
    )
    if has_own_steps and (blind := _blind_outputs(baseline, evidence)):
        return blind
    return None if evidence.compared.cells else Plain.NOTHING_COMPARED
