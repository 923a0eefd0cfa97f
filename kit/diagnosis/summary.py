"""A diagnosis in plain sentences. They never quote stale memory, so they never vary."""

from collections.abc import Iterator

from kit.diagnosis.compare import agree, is_float
from kit.diagnosis.record import Diagnosis
from kit.diagnosis.words import counted, listed

__all__ = [
    "EXIT_STATUS", "counted", "drift", "explanation", "headline", "listed", "notes", "summary",
]  # fmt: skip

EXIT_STATUS = {
    "right": 0,
    "miscompiled": 1,
    "source-at-fault": 3,
    "rejected": 4,
    "crashed": 5,
    "undecided": 6,
}
_LEAD = {"source-at-fault": "The source is at fault"}


def headline(d: Diagnosis, blame: bool = True) -> str:
    """One sentence. Without `blame`, it needs nothing but the outcome."""
    lead = _LEAD.get(d.verdict, d.verdict.capitalize())
    if blame and (place := d.step or d.refused or d.lowering_pass):
        lead += f" at {place}"
    if d.verdict in ("miscompiled", "source-at-fault", "right"):
        return f"{lead}: {_cells(d)}."
    # A compiler's own message may begin in lower case.
    return f"{lead}{':' if d.outcome.reason[:1].islower() else '.'} {d.outcome.reason}"


def _cells(d: Diagnosis) -> str:
    wrong = [x for x in d.outputs.values() if x.wrong]
    if d.verdict == "right":
        sets = len(d.base.sets)
        tried = f", on {sets} sets of inputs" if sets > 1 else ""
        return f"no difference in {counted(sum(x.size for x in d.outputs.values()), 'cell')}{tried}"
    if not wrong:
        reason = d.outcome.reason.rstrip(".")
        quiet = "the output happens to be right, but the trace shows a fault"
        return reason[:1].lower() + reason[1:] if reason else quiet
    count, size = sum(x.wrong for x in wrong), sum(x.size for x in wrong)
    names = listed([x.name for x in wrong]) if len(wrong) <= 3 else f"{len(wrong)} outputs"
    if size == 1:
        return f"the one cell of {names} is wrong"
    return f"{count} of {size} cells of {names} {'is' if count == 1 else 'are'} wrong"


def explanation(d: Diagnosis) -> Iterator[str]:
    """The sentences after the headline."""
    wrong = any(x.wrong for x in d.outputs.values())
    if wrong and d.outcome.reason:
        yield d.outcome.reason
    if d.finding:
        yield d.finding.sentence
    if d.verdict == "source-at-fault" and d.base.lacks:
        yield "With no trace, the kit cannot rule out the compiler's own lowering."
    elif d.verdict == "source-at-fault":
        yield "That is so before any step, so the compiler is not to blame."
    if d.lowering_pass:
        lead = "As scheduled" if d.steps else "As written"
        yield f"{lead}, the program is right; it goes wrong in the lowering pass {d.lowering_pass}."
    elif d.verdict == "miscompiled" and not d.outcome.trace_wrong and d.outcome.evidence.traced:
        yield "The last stage that the kit can trace is right, so the mistake comes after it."
    if d.verdict == "miscompiled" and d.steps and not d.step:
        yield "It is wrong with no steps too."
    elif len(d.steps) > len(d.needs) > 0:
        yield f"It takes only {listed(d.needs)}."


def notes(d: Diagnosis) -> Iterator[str]:
    evidence = d.outcome.evidence
    if d.experiment.case and d.experiment.case.status == "reconstructed":
        yield "This is a reconstruction of a bug that has been fixed."
    for name, reason in d.dropped.items():
        yield f"{name} is off too: it {reason.removeprefix('it ').rstrip('.')}."
    if (lacks := d.base.lacks or evidence.lacks) and evidence.ran:
        yield f"Not traced, because of {lacks}; the verdict rests on runs alone."
    caveats: dict[str, list[str]] = {}
    for step in d.base.plan.steps:
        if step.note and step.name in d.steps:
            caveats.setdefault(step.note.rstrip("."), []).append(step.name)
    yield from (f"{listed(names)}: {note}." for note, names in caveats.items())
    yield from d.base.notes
    if d.verdict == "right" and evidence.traced and (early := evidence.traced.trace.early_reads):
        yield f"{counted(early, 'read')} came before any write, but no output depends on that."
    if d.verdict != "source-at-fault" and (apart := d.outcome.disagreement(d.base)):
        yield f"The run and the last stage's trace disagree on {counted(apart, 'defined cell')}."
    if any(is_float(x.expected) for x in d.outputs.values()):
        yield d.base.tolerance.describe(traced=not d.base.lacks)
    if _only_slightly_wrong(d):
        yield "The differences are small. If an approximation is intended, allow it with --rtol."


def _only_slightly_wrong(d: Diagnosis) -> bool:
    wrong = [x for x in d.outputs.values() if x.wrong]
    if not wrong or d.base.tolerance.given or d.cause not in ("wrong-arithmetic", None):
        return False
    return all(
        is_float(x.expected) and agree(x.expected, x.got, 0.01 * abs(x.expected))[x.differs].all()
        for x in wrong
    )


def drift(d: Diagnosis) -> str:
    """How a case's documented result differs from the measured one; empty if it does not."""
    case = d.experiment.case
    if not case or not d.experiment.as_documented or set(d.without) != set(d.experiment.without):
        return ""
    if d.verdict == "undecided":  # a limit on a busy machine says nothing about the case
        return ""
    for key, documented in case.expected.items():
        measured = sum(x.wrong for x in d.outputs.values()) if key == "wrong" else getattr(d, key)
        if measured != documented:
            what = {"wrong": "count of wrong cells", "needs": "list of needed steps"}.get(key, key)
            return (
                f"This case no longer reproduces: its {what.replace('_', ' ')} is documented as "
                f"{documented}, and is now {'none' if measured is None else measured}."
            )
    return ""


def summary(d: Diagnosis) -> str:
    return " ".join(filter(None, [headline(d), *explanation(d), drift(d)]))
