"""From evidence to a verdict. Nothing here starts a job."""

from kit.compilers import Unrunnable
from kit.diagnosis import incidents
from kit.evidence.records import Baseline, Doubt, Evidence, Failure, Phase, Verdict
from kit.words import listed, sentence

_SLOWDOWN = 20  # a compiled program this much slower than the source's trace has hung


def decide(base: Baseline, evidence: Evidence) -> tuple[Verdict, str]:
    """The verdict, and a sentence on it where the cells do not speak for themselves."""
    if base.doubt:
        return Verdict.UNDECIDED, _doubt(base.doubt)
    if base.faulty:  # whatever the steps then do, the compiler is not accused
        return Verdict.SOURCE_AT_FAULT, base.flaw or _mishap(base, evidence)
    if failure := base.failure or evidence.failure:
        return _not_built(failure), sentence(failure.message)
    if evidence.stop == "died" and evidence.phase == Phase.COMPILING:
        return Verdict.CRASHED, f"The compiler died ({evidence.how})."
    if (mishap := _mishap(base, evidence)) or evidence.some_run_wrong:
        return Verdict.MISCOMPILED, mishap
    if _trace_suffices(evidence):
        return Verdict.MISCOMPILED, _cut_short(base, evidence)
    if missing := _cut_short(base, evidence) or _unconfirmed(evidence):
        return Verdict.UNDECIDED, missing
    return Verdict.RIGHT, ""


def _doubt(doubt: Doubt) -> str:
    trace = doubt.trace
    fault = incidents.describe(trace, trace.faults[0]).sentence if trace and trace.faults else ""
    return " ".join(filter(None, [doubt.reason, fault, doubt.cure]))


def _not_built(failure: Failure) -> Verdict:
    if issubclass(failure.kind, Unrunnable):
        return Verdict.UNDECIDED
    return Verdict.CRASHED if failure.crashed else Verdict.REJECTED


def _mishap(base: Baseline, evidence: Evidence) -> str:
    """What happened to the real run, if it did not simply end."""
    ran, running = evidence.ran, evidence.phase == Phase.RUNNING
    if (ran and ran.died) or (running and evidence.stop == "died"):
        return "The compiled program died."
    if ran and ran.overrun:
        return f"The compiled program wrote outside {listed(ran.overrun)}."
    quick = not base.unsupported and base.seconds * _SLOWDOWN < base.limits.seconds
    # If the last stage was traced to a right end, a slow run may just be a busy machine.
    ends = evidence.traced and not evidence.traced.wrong
    if running and evidence.stop == "time" and quick and not ends:
        limit = base.limits.reached(evidence.stop)
        return f"The source ends at once, but the compiled program hit {limit}."
    return ""


def _trace_suffices(evidence: Evidence) -> bool:
    """A fault or stale memory can give the right output by luck. Defined values cannot."""
    if not (traced := evidence.traced) or not traced.wrong:
        return False
    if traced.trace.faults or evidence.stop:
        return bool(traced.trace.faults)
    stale = any((x.undefined & x.differs).any() for x in traced.outputs.values())
    return stale or not evidence.ran


def _cut_short(base: Baseline, evidence: Evidence) -> str:
    if evidence.stop == "died":
        return f"The tracer died ({evidence.how})."
    who = {Phase.TRACING: "The trace", Phase.RUNNING: "The run"}.get(evidence.phase, "The compiler")
    return f"{who} reached {base.limits.reached(evidence.stop)}." if evidence.stop else ""


def _unconfirmed(evidence: Evidence) -> str:
    if not evidence.trace_wrong:
        return ""
    return "The run is right but the trace of the last stage is not, so neither can be trusted."
