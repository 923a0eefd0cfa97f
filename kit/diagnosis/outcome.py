"""From the two witnesses' evidence to a verdict."""

from dataclasses import dataclass, replace

from kit.diagnosis.baseline import Baseline
from kit.diagnosis.compare import Comparison, Wanted, agree, aligned
from kit.diagnosis.jobs import Evidence
from kit.diagnosis.words import listed, sentence
from kit.sandbox import Harvest
from kit.trace.record import Cells, Flag

_SLOWDOWN = 20  # a compiled program this much slower than the source's trace has hung


@dataclass(frozen=True)
class Outcome:
    verdict: str
    evidence: Evidence
    reason: str = ""  # a sentence, where the cells do not speak for themselves
    refused: str | None = None  # the step that the compiler rejected

    @property
    def number(self) -> int:
        """The set of inputs that shows the verdict best."""
        witness = self.evidence.ran or self.evidence.traced
        return witness.number if witness else 0

    @property
    def trace_wrong(self) -> bool:
        return bool(self.evidence.traced and self.evidence.traced.wrong)

    def comparisons(self, base: Baseline) -> dict[str, Comparison]:
        """The run's outputs, and any input that it spoiled. The trace adds which are stale."""
        ran, traced = self.evidence.ran, self.evidence.traced
        result = {}
        for name, each in ran.outputs.items() if ran else ():
            twin = traced.outputs.get(name) if traced and traced.number == self.number else None
            if twin and twin.undefined.shape == each.undefined.shape:
                each = replace(each, undefined=each.undefined | twin.undefined)
            if name in base.outputs or each.wrong:
                result[name] = each
        return result

    def disagreement(self, base: Baseline) -> int:
        """Cells that the trace defines, and the run fills with something else."""
        ran, traced = self.evidence.ran, self.evidence.traced
        if not ran or not traced or traced.trace.faults:
            return 0
        if ran.number != traced.number:
            return sum(x.wrong for x in ran.outputs.values())
        count = 0
        for name, real in ran.outputs.items():
            model = traced.outputs.get(name)
            if not model or model.got.shape != real.got.shape:
                count += real.size
            else:
                wanted = base.wanted[ran.number].get(name)
                count += _cells_apart(model, real, wanted, traced.trace.outputs.get(name))
        return count


def _cells_apart(
    model: Comparison, real: Comparison, wanted: Wanted | None, cells: Cells | None
) -> int:
    """Cells that only one witness finds wrong, or that both do with different values."""
    slack = None
    if wanted and wanted.slack is not None:
        slack = aligned(wanted.slack, wanted.slack.shape, model.got.shape)
        slack = slack + 1e-3 * abs(model.got.astype("f8"))
    both_wrong = real.differs & model.differs
    apart = (real.differs ^ model.differs) | (both_wrong & ~agree(model.got, real.got, slack))
    unsettled = model.undefined
    if cells and cells.state.shape == unsettled.shape:
        unsettled = unsettled | cells.has(Flag.UNSPECIFIED)
    return int((apart & ~unsettled).sum())


def decide(base: Baseline, harvest: Harvest[Evidence | None]) -> Outcome:
    evidence = next((x for x in reversed(harvest.items) if x), Evidence())
    if evidence.failure:
        verdict, message, step = evidence.failure
        lead = "The kit cannot run the result: " if verdict == "undecided" else ""
        outcome = Outcome(verdict, evidence, sentence(lead + message), step)
    elif harvest.stop:
        verdict, reason = _cut_short(base, evidence, harvest)
        outcome = Outcome(verdict, evidence, reason)
    else:
        verdict, reason = _finished(evidence)
        outcome = Outcome(verdict, evidence, reason)
    if base.verdict:  # a faulty source is never blamed on the compiler
        aside = outcome.reason if outcome.verdict != "undecided" else ""
        return replace(outcome, verdict=base.verdict, reason=base.reason or aside)
    return outcome


def _cut_short(
    base: Baseline, evidence: Evidence, harvest: Harvest[Evidence | None]
) -> tuple[str, str]:
    """The verdict and its reason, for a job that died or reached a limit."""
    if harvest.stop == "died":
        if evidence.doing == "running":
            return "miscompiled", "The compiled program died."
        if evidence.doing == "tracing":
            return "undecided", f"The tracer died ({harvest.how})."
        return "crashed", f"The compiler died ({harvest.how})."
    limit = base.limits.reached(harvest.stop)
    quick = not base.lacks and base.seconds * _SLOWDOWN < base.limits.seconds
    # If the last stage was traced to a right end, a slow run may just be a busy machine.
    ends = evidence.traced and not evidence.traced.wrong
    if evidence.doing == "running" and harvest.stop == "time" and quick and not ends:
        return "miscompiled", f"The source ends at once, but the compiled program hit {limit}."
    who = {"tracing": "The trace", "running": "The run"}.get(evidence.doing, "The compiler")
    faulted = evidence.traced and evidence.traced.trace.faults
    return "miscompiled" if faulted else "undecided", f"{who} reached {limit}."


def _finished(evidence: Evidence) -> tuple[str, str]:
    traced, ran = evidence.traced, evidence.ran
    if ran and ran.died:
        return "miscompiled", "The compiled program died."
    if ran and ran.spilled:
        return "miscompiled", f"The compiled program wrote outside {listed(ran.spilled)}."
    if evidence.some_run_wrong:
        return "miscompiled", ""
    if not traced or not traced.wrong:
        return "right", ""
    # A fault or stale memory can give the right output by luck. Defined values cannot.
    stale = any((x.undefined & x.differs).any() for x in traced.outputs.values())
    if not ran or traced.trace.faults or stale:
        return "miscompiled", ""
    reason = "The run is right but the trace of the last stage is not, so neither can be trusted."
    return "undecided", reason
