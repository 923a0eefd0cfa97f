"""From the two witnesses' evidence to a verdict."""

from dataclasses import dataclass, replace

from kit.diagnosis.baseline import Baseline
from kit.diagnosis.compare import Comparison, aligned
from kit.diagnosis.jobs import Evidence
from kit.sandbox import Harvest
from kit.trace.record import Flag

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
                continue
            slack = getattr(base.wanted[ran.number].get(name), "slack", None)
            if slack is None:
                apart = model.got != real.got.astype(model.got.dtype)
            else:
                gap = abs(model.got.astype("f8") - real.got.astype("f8"))
                apart = gap > aligned(slack, slack.shape, gap.shape) + 1e-3 * abs(model.got)
            unsettled = model.undefined
            if (cells := traced.trace.outputs.get(name)) and cells.state.shape == unsettled.shape:
                unsettled = unsettled | cells.has(Flag.UNSPECIFIED)
            apart = apart & real.differs & model.differs | (real.differs ^ model.differs)
            count += int((apart & ~unsettled).sum())
        return count


def decide(base: Baseline, harvest: Harvest[Evidence | None]) -> Outcome:
    evidence = next((x for x in reversed(harvest.items) if x), Evidence())
    outcome = _of_steps(base, evidence, harvest)
    if base.verdict:
        aside = outcome.reason if outcome.verdict != "undecided" else ""
        return replace(outcome, verdict=base.verdict, reason=base.reason or aside)
    return outcome


def _of_steps(base: Baseline, evidence: Evidence, harvest: Harvest[Evidence | None]) -> Outcome:
    traced, ran, stop = evidence.traced, evidence.ran, harvest.stop
    if evidence.failure:
        verdict, message, step = evidence.failure
        lead = "The kit cannot run the result: " * (verdict == "undecided")
        return Outcome(verdict, evidence, f"{lead}{message.rstrip('.')}.", step)
    if stop == "died" and evidence.doing in ("steps", "compiling"):
        return Outcome("crashed", evidence, f"The compiler died ({harvest.how}).")
    if evidence.doing == "running" and stop == "died":
        return Outcome("miscompiled", evidence, "The compiled program died.")
    quick = not base.lacks and base.seconds * _SLOWDOWN < base.limits.seconds
    if evidence.doing == "running" and stop == "time" and quick:
        reason = (
            f"The source ends at once, but the compiled program hit {base.limits.reached(stop)}."
        )
        return Outcome("miscompiled", evidence, reason)
    if stop == "died":
        return Outcome("undecided", evidence, f"The tracer died ({harvest.how}).")
    if stop:
        who = {"tracing": "The trace", "running": "The run"}.get(evidence.doing, "The compiler")
        verdict = "miscompiled" if traced and traced.trace.faults else "undecided"
        return Outcome(verdict, evidence, f"{who} reached {base.limits.reached(stop)}.")
    if ran and ran.died:
        return Outcome("miscompiled", evidence, "The compiled program died.")
    if ran and ran.spilled:
        reason = f"The compiled program wrote outside {', '.join(ran.spilled)}."
        return Outcome("miscompiled", evidence, reason)
    if evidence.some_run_wrong or not traced or not traced.wrong:
        return Outcome("miscompiled" if evidence.some_run_wrong else "right", evidence)
    stale = any((x.undefined & x.differs).any() for x in traced.outputs.values())
    if not ran or traced.trace.faults or stale:
        return Outcome("miscompiled", evidence)
    reason = "The run is right but the trace of the last stage is not, so neither can be trusted."
    return Outcome("undecided", evidence, reason)
