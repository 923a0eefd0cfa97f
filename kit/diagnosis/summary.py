"""A diagnosis in plain sentences. They never quote stale memory, so they never vary."""

from collections.abc import Callable, Iterator
from typing import Any

from kit.diagnosis import blame, explain, stages
from kit.diagnosis.diagnosis import Diagnosis
from kit.evidence.comparison import agree, is_float
from kit.evidence.records import Cause, Scale, Verdict
from kit.trace.record import cell_name
from kit.words import after, capitalised, counted, listed, sentence, show

_COUNTED = (Verdict.MISCOMPILED, Verdict.SOURCE_AT_FAULT, Verdict.RIGHT)
# What a case folder can state, and how each is measured.
FACTS: dict[str, Callable[[Diagnosis], Any]] = {
    "verdict": lambda d: d.verdict.value,
    "step": blame.outer_step,
    "operation": blame.operation,
    "lowering_pass": blame.lowering_pass,
    "needs": lambda d: d.base.plan.outer(blame.needs(d)),
    "cause": lambda d: (cause := explain.cause(d)) and cause.value,
    "wrong": lambda d: sum(x.wrong for x in d.outputs.values()),
}


def headline(d: Diagnosis, blamed: bool = True) -> str:
    """One sentence. Unless `blamed`, it starts no job."""
    at_fault = d.verdict == Verdict.SOURCE_AT_FAULT
    lead = "The source is at fault" if at_fault else d.verdict.capitalize()
    if blamed and (place := blame.step(d) or blame.refused(d) or blame.lowering_pass(d)):
        (outer,) = d.base.plan.outer([place])
        inner = place if outer != place else blame.operation(d)
        lead += f" at {outer}, in {inner}" if inner else f" at {outer}"
    elif blamed and d.base.failure and d.base.failure.node:
        lead += f" at {d.base.failure.step}, in {d.base.failure.node}"
    if d.verdict in _COUNTED:
        return f"{lead}: {_cells(d)}."
    # A compiler's own message may begin in lower case.
    return f"{lead}{':' if d.reason[:1].islower() else '.'} {d.reason}"


def _cells(d: Diagnosis) -> str:
    wrong = [x for x in d.outputs.values() if x.wrong]
    if d.verdict == Verdict.RIGHT:
        sets = len(d.base.sets)
        tried = f", on {sets} sets of inputs" if sets > 1 else ""
        return f"no difference in {counted(sum(x.size for x in d.outputs.values()), 'cell')}{tried}"
    if not wrong:
        reason = d.reason.rstrip(".")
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
    if wrong and d.reason and d.verdict in _COUNTED:
        yield d.reason
    if d.evidence.ran and d.evidence.ran.again:
        yield "The first call is right, and this is the second."
    if mistake := explain.mistake(d):
        yield mistake.sentence
    yield from (blamed := list(_who(d)))
    said = d.reason if d.base.doubt else " ".join([mistake.sentence, *blamed]) if mistake else ""
    yield from d.base.quotes(said)
    if d.evidence.unrun and d.verdict in _COUNTED:
        what = "A few blocks were" if d.base.scale == Scale.HUGE else "It was"
        yield f"{what} traced, and nothing was run: {d.evidence.unrun}."


def _who(d: Diagnosis) -> Iterator[str]:
    if d.verdict == Verdict.SOURCE_AT_FAULT and d.base.plan.nodes:
        return  # its reason says all that is known
    if d.verdict == Verdict.SOURCE_AT_FAULT and d.base.unsupported and not explain.mistake(d):
        yield "With no trace, the kit cannot rule out the compiler's own lowering."
    elif d.verdict == Verdict.SOURCE_AT_FAULT:
        yield "That is so before any step, so the compiler is not to blame."
    if d.verdict != Verdict.MISCOMPILED:
        return
    step, lowering_pass = blame.step(d), blame.lowering_pass(d)
    lead = capitalised(after(d.steps[-1])) if d.steps else "As written"
    step = "the change" if step and d.base.after else step
    if lowering_pass and step and d.base.scale == Scale.HUGE:
        yield f"{lead} that cell is still right. It goes wrong in {lowering_pass}."
        yield f"Only at a smaller size can the kit tell whether {step} or that pass is at fault."
    elif lowering_pass and step and (fault := blame.hidden_fault(d)):
        yield f"{lead} the outputs are still right, but the program is not. {fault}"
        yield f"So {step} made the mistake, and the lowering pass {lowering_pass} only exposed it."
    elif lowering_pass:
        led = f", and {step} only led there" if step else ""
        yield f"{lead} the program is sound. The lowering pass {lowering_pass} is at fault{led}."
    elif not d.evidence.trace_wrong and d.evidence.traced:
        yield "The last stage that the kit can trace is right, so the mistake comes after it."
    if d.steps and not step:
        yield "It is wrong with no steps too."
    elif len(d.steps) > len(blame.needs(d)) > 0:
        yield f"It takes only {listed(blame.needs(d))}."
    if misuse := blame.misuse(d):
        yield f"{sentence(misuse)} So this is a misuse of the step, and no bug to report."


def notes(d: Diagnosis) -> Iterator[str]:
    evidence = d.evidence
    yield from (*d.experiment.notes, *d.base.plan.notes)
    if d.experiment.case and d.experiment.case.status == "reconstructed":
        yield "This is a reconstruction of a bug that has been fixed."
    for name, reason in d.evidence.dropped.items():
        yield f"{name} is off too: it {reason.removeprefix('it ').rstrip('.')}."
    if evidence.ran and evidence.ran.emulator:
        some = f", for {evidence.compared.sets} of the sets" if _ran_fewer(d) else ""
        yield f"The run is of {evidence.ran.emulator}{some}."
    if d.base.large and evidence.ran and not d.base.plan.nodes:
        yield from _at_this_size(d)
    if (
        d.base.scale != Scale.HUGE
        and (unsupported := d.base.unsupported or evidence.unsupported)
        and evidence.ran
    ):
        yield f"Not traced, because of {unsupported}; the verdict rests on runs alone."
    caveats: dict[str, list[str]] = {}
    for step in d.base.plan.steps:
        if step.note and step.name in d.steps:
            caveats.setdefault(step.note.rstrip("."), []).append(step.name)
    yield from (f"{listed(names)}: {note}." for note, names in caveats.items())
    yield from d.base.notes
    if d.verdict == Verdict.RIGHT and d.base.located and (node := d.base.located.first):
        yield f"The node {node} is wrong, but no output shows it on these inputs."
    if d.verdict in (Verdict.MISCOMPILED, Verdict.SOURCE_AT_FAULT):
        yield from _scalars(d)
    if (
        d.verdict == Verdict.RIGHT
        and evidence.traced
        and (early := evidence.traced.trace.early_reads)
    ):
        reads = f"In the last stage, {counted(early, 'read')} came before any write"
        yield f"{reads}, but no output depends on that."
    if d.verdict == Verdict.RIGHT and (skipped := evidence.compared.skipped):
        yield (
            f"Over all the sets, {skipped} of {skipped + evidence.compared.cells} cells were not "
            "compared: the source leaves them unwritten, or allows more than one result."
        )
    if d.verdict != Verdict.SOURCE_AT_FAULT and (apart := _disagreement(d)):
        yield f"The run and the last stage's trace disagree on {counted(apart, 'defined cell')}."
    floats = any(is_float(x.expected) for x in d.outputs.values())
    if floats and d.base.plan.nodes and not d.base.tolerance.given:
        yield "Floats may differ by √ε / 4 of their size, and by as much as rounding moves them."
    elif floats:
        yield d.base.tolerance.describe(traced=not d.base.unsupported and not d.base.large)
    if _only_slightly_wrong(d):
        yield "The differences are small. If an approximation is intended, allow it with --rtol."


def _ran_fewer(d: Diagnosis) -> bool:
    return d.verdict == Verdict.RIGHT and d.evidence.compared.sets < len(d.base.sets)


def _at_this_size(d: Diagnosis) -> Iterator[str]:
    if d.base.scale == Scale.HUGE:
        yield (
            "The program is too long to trace whole, so the verdict rests on runs. They cannot "
            "show a memory fault, a race or a broken promise that leaves the outputs as they are."
        )
    if (
        (cell := d.sample)
        and explain.mistake(d)
        and stages.recording(d, stages.focus(d), cell).sliced
    ):
        label = cell_name(
            cell[0], d.base.expected[d.evidence.number][cell[0]].values.shape, cell[1]
        )
        yield f"The explanation comes from a trace of only what {label} depends on."


def _scalars(d: Diagnosis) -> Iterator[str]:
    """Those that the kit chose differ from set to set."""
    arrays = d.base.sets[d.evidence.number] if d.base.sets else {}
    scalars = (p.name for p in d.base.plan.parameters if p.value is not None and not p.sizes)
    if shown := [
        f"{x} = {show(arrays[x][()])}" for x in scalars if x in d.base.generated and arrays
    ]:
        yield f"This is with {listed(shown)}; --set NAME=VALUE tries others."


def _disagreement(d: Diagnosis) -> int:
    """Cells that the last stage's trace defines, and on which only one witness finds a mistake."""
    ran, traced = d.evidence.ran, d.evidence.traced
    if not ran or not traced or traced.trace.faults or d.base.plan.nodes:
        return 0
    if d.verdict == Verdict.MISCOMPILED and not d.evidence.trace_wrong:
        return 0  # the summary already says that the mistake comes after that stage
    count = 0
    for name, real in ran.outputs.items():
        model = traced.outputs.get(name) if ran.number == traced.number else None
        if model and model.differs.shape == real.differs.shape:
            count += int(((real.differs ^ model.differs) & ~model.undefined).sum())
        else:
            count += real.wrong
    return count


def _only_slightly_wrong(d: Diagnosis) -> bool:
    wrong = [x for x in d.outputs.values() if x.wrong]
    if (
        not wrong
        or d.base.tolerance.given
        or explain.cause(d) not in (Cause.WRONG_ARITHMETIC, None)
    ):
        return False
    return all(
        is_float(x.expected)
        and (agree(x.expected, x.got, 0.01 * abs(x.expected)) & (x.expected != 0))[x.differs].all()
        for x in wrong
    )


def drift(d: Diagnosis) -> str:
    """How a case's documented result differs from the measured one; empty if it does not."""
    case, off = d.experiment.case, set(d.base.plan.inner(d.experiment.without))
    if not case or not d.experiment.as_documented or set(d.without) != off:
        return ""
    if d.verdict == Verdict.UNDECIDED:  # a limit on a busy machine says nothing about the case
        return ""
    for key, documented in case.expected.items():
        if (measured := FACTS[key](d)) != documented:
            what = {"wrong": "count of wrong cells", "needs": "list of needed steps"}.get(key, key)
            return (
                f"This case no longer reproduces: its {what.replace('_', ' ')} is documented as "
                f"{documented}, and is now {'none' if measured is None else measured}."
            )
    return ""


def summary(d: Diagnosis) -> str:
    return " ".join(filter(None, [headline(d), *explanation(d), drift(d)]))
