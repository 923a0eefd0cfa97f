"""The summary of a diagnosis: its headline, what went wrong, and who is to blame."""

from collections.abc import Iterator
from typing import NamedTuple

from kit.checker import blame, marks
from kit.checker.diagnosis import Diagnosis
from kit.explain import facts, mistakes
from kit.model.baseline import can_only_compile
from kit.model.evidence import Verdict
from kit.model.findings import lines_of
from kit.model.notes import DiffersOnNan, DiffersOutsideFloat8
from kit.model.reasons import Failure, NotRunHere, Phase, Plain
from kit.text import findings, places, reasons
from kit.text.steps import Naming, by_name
from kit.words import counted, listed, sentence

_WITH_CELLS = (Verdict.MISCOMPILED, Verdict.SOURCE_AT_FAULT, Verdict.RIGHT)


class Account(NamedTuple):
    """The sentences after the headline."""

    mistake: list[str]  # what went wrong; the finding, if there is one, is last
    blame: list[str]  # who did it, and the lines that were mentioned


def summary(diagnosis: Diagnosis) -> str:
    """Returns the whole summary, as one paragraph."""
    return " ".join(filter(None, [headline(diagnosis), *explanation(diagnosis), drift(diagnosis)]))


def _proviso(diagnosis: Diagnosis) -> str:
    """Returns the words that limit `right`, where an import is wrong on extreme values."""
    kinds = {type(note) for note in diagnosis.expectations.notes}
    if DiffersOutsideFloat8 in kinds:
        return " on normal float8 numbers"
    return " on finite inputs" if DiffersOnNan in kinds else ""


def headline(diagnosis: Diagnosis, blamed: bool = True, naming: Naming = by_name) -> str:
    """Returns the verdict with its reason. Unless it is `blamed`, this starts no job."""
    at_fault = diagnosis.verdict == Verdict.SOURCE_AT_FAULT
    lead = "The source is at fault" if at_fault else diagnosis.verdict.capitalize()
    if diagnosis.verdict == Verdict.RIGHT:
        lead += _proviso(diagnosis)
    if blamed:
        lead += _at_step(diagnosis, naming)
    if diagnosis.verdict in _WITH_CELLS:
        return f"{lead}: {_cells(diagnosis)}."
    reason = _reason(diagnosis)
    # A compiler's own message may begin in lower case.
    return f"{lead}{':' if reason[:1].islower() else '.'} {reason}"


def _reason(diagnosis: Diagnosis) -> str:
    """The sentences on why the verdict is what it is."""
    return reasons.describe(diagnosis.reason, diagnosis.experiment.script.has_code)


def _at_step(diagnosis: Diagnosis, naming: Naming) -> str:
    """` at split`, ` at from_onnx, in Resize_3`, or nothing."""
    place = blame.step(diagnosis) or blame.refused(diagnosis) or blame.lowering_pass(diagnosis)
    if not place and isinstance(diagnosis.reason, Failure) and diagnosis.reason.node:
        place = diagnosis.reason.step
    if not place:
        return ""
    (outer,) = diagnosis.plan.outer([place])
    inner = naming(place) if outer != place else blame.operation(diagnosis)
    return f" at {naming(outer)}, in {inner}" if inner else f" at {naming(outer)}"


def _cells(diagnosis: Diagnosis) -> str:
    """A clause on how many cells are wrong."""
    outputs = diagnosis.outputs.values()
    if diagnosis.verdict == Verdict.RIGHT:
        sets = len(diagnosis.expectations.sets)
        tried = f", on {sets} sets of inputs" if sets > 1 else ""
        return f"no difference in {counted(sum(x.size for x in outputs), 'cell')}{tried}"
    wrong = [output for output in outputs if output.wrong]
    if not wrong and diagnosis.reason:
        reason = _reason(diagnosis).rstrip(".")
        return reason[:1].lower() + reason[1:]
    if not wrong:
        return "the output happens to be right, but the trace shows a fault"
    count = sum(output.wrong for output in wrong)
    size = sum(output.size for output in wrong)
    names = listed([x.name for x in wrong]) if len(wrong) <= 3 else f"{len(wrong)} outputs"
    if size == 1:
        return f"the one cell of {names} is wrong"
    return f"{count} of {size} cells of {names} {'is' if count == 1 else 'are'} wrong"


def explanation(diagnosis: Diagnosis) -> list[str]:
    """Returns all the sentences after the headline."""
    what, who = account(diagnosis)
    return [*what, *who]


def account(diagnosis: Diagnosis, naming: Naming = by_name) -> Account:
    """Returns the sentences after the headline, in two parts."""
    evidence = diagnosis.evidence
    has_cells = diagnosis.verdict in _WITH_CELLS
    what = []
    if has_cells and diagnosis.reason and any(x.wrong for x in diagnosis.outputs.values()):
        what.append(_reason(diagnosis))
    is_uncompared = can_only_compile(diagnosis.baseline) or diagnosis.reason == Plain.NO_OUTPUTS
    if is_uncompared and evidence.steps and evidence.progress == Phase.DONE:
        what.append("The compiler took every step, and did not crash.")
    if diagnosis.sizes_tried:
        what.append(f"It is right at {places.sizes(diagnosis.sizes_tried)}.")
    if diagnosis.sizes_screened:
        screened = places.sizes(diagnosis.sizes_screened)
        what.append(f"A quicker, less thorough check found no difference at {screened}.")
    if evidence.ran and evidence.ran.is_second_call:
        what.append("The first call is right, and this is the second.")
    if mistake := mistakes.mistake(diagnosis):
        what.append(findings.describe(mistake.finding, naming))
    who = [*_who(diagnosis, naming), *quotations(diagnosis)]
    if has_cells and isinstance(evidence.run, NotRunHere):
        traced = "It was" if diagnosis.budget.traces_whole else "A few blocks were"
        who.append(f"{traced} traced, and nothing was run: {evidence.run.why}.")
    return Account(what, who)


def mentioned_lines(diagnosis: Diagnosis) -> list[int]:
    """Returns the numbers of the user's lines that the summary mentions."""
    mentioned = [reasons.finding_in(diagnosis.reason)]
    if mistake := mistakes.mistake(diagnosis):
        mentioned += [mistake.finding, blame.hidden_fault(diagnosis)]
    return list(lines_of(mentioned))


def quotations(diagnosis: Diagnosis) -> list[str]:
    """Returns a sentence for each line of the user's that the summary mentions."""
    return list(places.quotations(diagnosis.setup, mentioned_lines(diagnosis)))


def _who(diagnosis: Diagnosis, naming: Naming) -> Iterator[str]:
    """Yields the sentences on who made the mistake."""
    if diagnosis.verdict == Verdict.SOURCE_AT_FAULT and not diagnosis.plan.nodes:
        if diagnosis.expectations.untraced and not mistakes.mistake(diagnosis):
            yield "With no trace, the kit cannot rule out the compiler's own lowering."
        else:
            yield "The source has this fault before any step, so the compiler is not to blame."
    if diagnosis.verdict != Verdict.MISCOMPILED:
        return
    evidence = diagnosis.evidence
    if lowering_pass := blame.lowering_pass(diagnosis):
        yield from _step_or_pass(diagnosis, lowering_pass, naming)
    elif evidence.traced and not evidence.traced.wrong:
        yield "The last stage that the kit can trace is right, so the mistake comes after it."
    needs = [naming(name) for name in blame.needs(diagnosis)]
    effect = "to make it wrong in that first way" if _is_mended(diagnosis) else "to cause the bug"
    if diagnosis.steps and not blame.step(diagnosis):
        yield "It is wrong with no steps too."
    elif len(diagnosis.steps) > len(needs) == 1:
        yield f"One step is enough {effect}: {needs[0]}."
    elif len(diagnosis.steps) > len(needs) > 1:
        yield f"These {len(needs)} steps are enough {effect}: {listed(needs)}."
    if misuse := blame.misuse(diagnosis):
        yield f"{sentence(misuse)} So this is a misuse of the step, and no bug to report."


def _is_mended(diagnosis: Diagnosis) -> bool:
    """Whether a later step mends the guilty one's mistake, and a lowering pass makes another."""
    step = blame.step(diagnosis)
    if not step or not blame.lowering_pass(diagnosis):
        return False
    is_sound_at_last = marks.mark_after(diagnosis, diagnosis.steps[-1]) == marks.Mark.SOUND
    return is_sound_at_last and marks.mark_after(diagnosis, step) == marks.Mark.WRONG


def _step_or_pass(diagnosis: Diagnosis, lowering_pass: str, naming: Naming) -> Iterator[str]:
    """Says whether a lowering pass made the mistake, or only exposed that of a step.

    What it says of a step is what that step's mark says.
    """

    def noun(name: str) -> str:
        return "the change" if diagnosis.setup.after else naming(name)

    lead = f"After {noun(diagnosis.steps[-1])}" if diagnosis.steps else "As written"
    step = blame.step(diagnosis)
    if step and diagnosis.sliced_cell and not diagnosis.budget.traces_whole:
        yield f"{lead} that cell is still right. It goes wrong in {lowering_pass}."
        question = f"whether {noun(step)} or that pass is at fault"
        yield f"Only at a smaller size can the kit tell {question}."
    elif step and (fault := blame.hidden_fault(diagnosis)):
        still_right = (
            f"{lead} the program breaks a rule, though with no lowering its outputs are right."
        )
        yield f"{still_right} {findings.describe(fault)}"
        culprit = noun(marks.first_unsound(diagnosis, start=step))
        exposed = f"the lowering pass {lowering_pass} only exposed it"
        yield f"So {culprit} made the mistake, and {exposed}."
    elif step and _is_mended(diagnosis):
        yield (
            f"After {noun(step)} the program is wrong. {lead} it is sound again, but the lowering "
            f"pass {lowering_pass} then breaks it. That pass is at fault for this result."
        )
    else:
        yield f"{lead} the program is sound. The lowering pass {lowering_pass} is at fault."
        if step:
            yield f"That pass mishandles the code that {noun(step)} made, which is valid."


def drift(diagnosis: Diagnosis) -> str:
    """Returns how a case's documented result differs from the measured one, or nothing."""
    changed = facts.drift(diagnosis)
    if not changed:
        return ""
    nouns = {"wrong": "count of wrong cells", "needs": "list of needed steps"}
    what = nouns.get(changed.key, changed.key.replace("_", " "))
    return (
        f"This case no longer reproduces: its {what} is documented as {changed.documented}, "
        f"and is now {'none' if changed.measured is None else changed.measured}."
    )


def role(diagnosis: Diagnosis, step: str) -> str:
    """Returns a few words on the part that a step plays."""
    if step == blame.refused(diagnosis):
        return diagnosis.verdict
    if step == blame.step(diagnosis):
        return "goes wrong here"
    return "needed" if step in blame.needs(diagnosis) else ""


def translation(diagnosis: Diagnosis, name: str | None) -> Iterator[tuple[str, str]]:
    """Yields a node as its user wrote it, and what an import made of it, each under a title."""
    node = diagnosis.plan.node(name)
    if not node:
        return
    yield "The node", node.text
    if node.origin:
        yield "Where it comes from", places.origin(node.origin)
    imported = diagnosis.expectations.imported
    if imported and (made := imported.imported.get(node.name)):
        yield f"The {diagnosis.investigation.compiler.language} that the importer made of it", made
