"""Which step or lowering pass is to blame, found by trying other choices of steps."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial

from kit.diagnosis.diagnosis import Diagnosis, diagnose, remembered
from kit.evidence.records import Located, LoweringPass, Steps, Verdict
from kit.sandbox.pool import together

_FEW = 16  # steps, which can be tried one by one


def _probe(d: Diagnosis, steps: Steps) -> Diagnosis:
    """Once a run has borne out the trace, traces are enough to place the mistake."""
    if steps == d.steps:
        return d
    if any(x.fixed and x.name not in steps for x in d.base.plan.steps):
        return replace(d, asked=steps, verdict=Verdict.RIGHT)  # the model is its own standard
    only_in_run = d.verdict == Verdict.MISCOMPILED and not d.evidence.trace_wrong
    if d.base.plan.nodes:  # the lowering repeats some passes, and would take a step's blame
        only_in_run = not d.evidence.before_lowering
    only = d.evidence.number if d.base.large and d.verdict == Verdict.MISCOMPILED else None
    probe = diagnose(d.investigation, set(d.investigation.steps) - set(steps), only_in_run, only)
    if probe.evidence.ran or not probe.evidence.trace_wrong or not d.base.sound:
        return probe
    if d.verdict == Verdict.MISCOMPILED:
        return replace(probe, verdict=Verdict.MISCOMPILED)
    return diagnose(d.investigation, probe.without)


def _probes(d: Diagnosis, choices: Sequence[Steps]) -> Generator[Diagnosis, None, None]:
    return together(partial(_probe, d, steps) for steps in choices)


@remembered
def marks(d: Diagnosis) -> dict[str, Verdict]:
    """The verdict after each step."""
    probes = _probes(d, [d.steps[: k + 1] for k in range(len(d.steps))])
    return {name: probe.verdict for name, probe in zip(d.steps, probes, strict=True)}


@remembered
def step(d: Diagnosis) -> str | None:
    """The first step that goes wrong after the longest prefix of steps that is right.

    Where steps are many or dear it bisects, and may then find a mistake that a later step mends.
    """
    if d.verdict != Verdict.MISCOMPILED:
        return None
    if is_in_import(d):
        return d.steps[0]
    guilty, lengths = len(d.steps), list(range(len(d.steps)))
    bisects = len(d.steps) > _FEW or d.base.large
    while lengths:
        length = lengths.pop(len(lengths) // 2 if bisects else -1)
        verdict = _probe(d, d.steps[:length]).verdict
        if verdict == Verdict.RIGHT:
            lengths = [x for x in lengths if x > length]
        elif verdict == Verdict.MISCOMPILED:
            guilty, lengths = length, [x for x in lengths if x < length]
    return d.steps[guilty - 1] if guilty else None


def outer_step(d: Diagnosis) -> str | None:
    """The public `step`: the guilty one, or the pass of which that is an operation."""
    return (guilty := step(d)) and d.base.plan.outer([guilty])[0]


def operation(d: Diagnosis) -> str | None:
    if d.base.plan.nodes:
        return located(d).first or (d.base.failure and d.base.failure.node) or None
    return step(d) if step(d) != outer_step(d) else None


def is_in_import(d: Diagnosis) -> bool:
    return bool(d.base.located and d.base.located.first and not d.base.after)


def for_a_cut(d: Diagnosis) -> tuple[Steps, bool, int]:
    """What a part of a graph goes through: the steps, whether the whole lowering, and the set."""
    if d.evidence.before_lowering and (guilty := step(d)):
        return d.steps[: d.steps.index(guilty) + 1], False, d.evidence.number
    return d.steps, True, d.evidence.number


def located(d: Diagnosis) -> Located:
    """The wrong nodes of a graph."""
    if d.verdict != Verdict.MISCOMPILED:
        return replace(d.base.located or Located(), first="", wrong=(), tensor=None)
    if d.base.located and is_in_import(d):
        return d.base.located
    return d.investigation.answer("graphs.cuts.locate", *for_a_cut(d), otherwise=Located())


def right_nodes(d: Diagnosis) -> frozenset[str]:
    """Of a small graph that is right, the nodes that are so when it is cut after them."""
    if d.base.large:
        return frozenset()
    return d.investigation.answer("graphs.cuts.locate", *for_a_cut(d), otherwise=Located()).right


@remembered
def refused(d: Diagnosis) -> str | None:
    """The step at which the compiler gave up or died."""
    if d.verdict not in (Verdict.REJECTED, Verdict.CRASHED) or not d.base.sound:
        return None
    named = d.evidence.failure.step if d.evidence.failure else None
    if named or _probe(d, ()).verdict == d.verdict:
        return named
    kept = [name for name, verdict in marks(d).items() if verdict != d.verdict]
    return d.steps[d.steps.index(kept[-1]) + 1 if kept else 0]


@remembered
def needs(d: Diagnosis) -> Steps:
    """Drops one step at a time, for as long as the rest still go wrong."""
    if not (guilty := step(d)):
        return ()
    kept, start = _thinned(d, d.steps[: d.steps.index(guilty) + 1]), 0
    while True:
        turns = kept[start:] + kept[:start]  # those that had to stay a moment ago are tried last
        fewer = [tuple(x for x in kept if x != name) for name in turns]
        with closing(_probes(d, fewer)) as probes:
            found = next((x for x in probes if x.verdict == Verdict.MISCOMPILED), None)
        if not found:
            return kept
        kept, start = found.steps, next(k for k, x in enumerate(kept) if x not in found.steps)


def _thinned(d: Diagnosis, kept: Steps) -> Steps:
    """Of many steps, tries to drop all but the last, then halves of them, then quarters."""
    size = len(kept) - 1 if len(d.steps) > _FEW else 0
    while size > 1:
        others = kept[:-1]
        for chunk in (others[k : k + size] for k in range(0, len(others), size)):
            probe = _probe(d, tuple(x for x in kept if x not in chunk))
            kept = probe.steps if probe.verdict == Verdict.MISCOMPILED else kept
        size = min((size + 1) // 2, len(kept) - 1)
    return kept


def lowering(d: Diagnosis) -> tuple[LoweringPass, ...]:
    """The stage after the last step, then each of the compiler's own passes."""
    alone = (LoweringPass("", d.evidence.trace_wrong),)
    if not d.evidence.lowered:
        return alone
    if d.base.plan.nodes:
        judge = d.verdict == Verdict.MISCOMPILED and not d.evidence.before_lowering
        asked = d.steps, d.evidence.number, judge
        return d.investigation.answer("graphs.examine.lowering", *asked, otherwise=alone)
    question = d.steps, d.evidence.number, d.races, d.traceable, d.sample
    return d.investigation.answer("record.lowering", *question, otherwise=alone)


def lowering_pass(d: Diagnosis) -> str | None:
    """The first of the compiler's own passes after which the trace is wrong."""
    if d.verdict != Verdict.MISCOMPILED or d.evidence.before_lowering:
        return None
    return next((x.name or None for x in lowering(d) if x.first_wrong), None)


def hidden_fault(d: Diagnosis) -> str:
    """What the steps had already spoiled, before the lowering pass that makes it show."""
    if d.base.plan.nodes:
        return ""
    question = d.steps, d.evidence.number
    return d.investigation.answer("promises.hidden_fault", *question, otherwise="")


def misuse(d: Diagnosis) -> str:
    """A sentence, if the mistake needs a step that leaves its legality to the caller."""
    return next((x.misuse for x in d.base.plan.steps if x.misuse and x.name in needs(d)), "")


def role(d: Diagnosis, name: str) -> str:
    """A few words on the part that a step plays."""
    if name == refused(d):
        return d.verdict
    return "goes wrong here" if name == step(d) else "needed" if name in needs(d) else ""
