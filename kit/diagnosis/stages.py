"""The stages of a diagnosis, with the text and the trace of each."""

from dataclasses import replace

from kit.diagnosis import blame
from kit.diagnosis.diagnosis import Diagnosis
from kit.diagnosis.history import History
from kit.evidence.records import Cell, Listings, Recording, Stage, Verdict
from kit.trace.record import LONGEST_LOG

SOURCE = Stage("source", ())


def after(d: Diagnosis, count: int) -> Stage:
    """The stage after the first `count` steps."""
    return Stage(d.steps[count - 1], d.steps[:count]) if count else SOURCE


def standard(d: Diagnosis) -> Stage:
    """What a trace is held to. A model has no loops, so its import stands in, if that is right."""
    imported = d.base.located and not blame.is_in_import(d) and not d.base.after
    return after(d, 1) if imported else SOURCE


def every(d: Diagnosis) -> list[Stage]:
    """The source, the stage after each step, and after each lowering pass."""
    lowered = [Stage(x.name, d.steps, k) for k, x in enumerate(blame.lowering(d)) if k]
    return [after(d, count) for count in range(len(d.steps) + 1)] + lowered


def focus(d: Diagnosis) -> Stage:
    """The stage that shows the mistake in the terms closest to the user's."""
    if d.verdict == Verdict.SOURCE_AT_FAULT:
        return SOURCE
    if refused := blame.refused(d):
        return after(d, d.steps.index(refused))
    if name := blame.lowering_pass(d):
        return next(x for x in every(d) if x.depth and x.name == name)
    if d.base.plan.nodes and (guilty := blame.step(d)):  # later passes drop the tensors' names
        return after(d, d.steps.index(guilty) + 1)
    return after(d, len(d.steps))


def text(d: Diagnosis, stage: Stage) -> str:
    """Empty if the stage does not build; its recording then says why."""
    return d.investigation.answer("record.text", stage, otherwise="")


def listings(d: Diagnosis) -> Listings:
    return d.investigation.answer("record.listings", d.steps, otherwise=Listings())


def recording(d: Diagnosis, stage: Stage, cell: Cell | None = None) -> Recording:
    """A large program is traced as far as `cell` needs, and whole only if a log can hold it."""
    if d.base.plan.payload is None:
        return Recording(stage.name, problem=d.reason)
    if d.base.plan.large:
        return Recording(stage.name, problem="A graph of this size is not traced.")
    fits = d.base.accesses <= LONGEST_LOG
    if not d.base.large:
        cell = None
    elif not fits and d.base.expected and d.base.outputs:
        cell = cell or d.sample or (d.base.outputs[0], 0)
    found = _recorded(d, stage, cell)
    return _recorded(d, stage, None) if cell and fits and not found.traced else found


def _recorded(d: Diagnosis, stage: Stage, cell: Cell | None) -> Recording:
    result = d.investigation.ask("record.record", stage, d.evidence.number, d.races, cell)
    found: Recording = next(iter(result.items), Recording(stage.name))
    if result.stop == "died":
        return replace(found, problem=f"The compiler died ({result.how}).")
    if result.stop:
        return replace(found, problem=f"It reached {d.base.limits.reached(result.stop)}.")
    return found


def history(d: Diagnosis, stage: Stage, cell: Cell | None = None) -> History | None:
    """None if the stage has no trace, or one that was too long to log."""
    traced = recording(d, stage, cell).traced
    if not traced or not traced.trace.log:
        return None
    # Barriers change the order of a buffer's accesses, so kernels keep their cells as lowered.
    reshaped = stage.depth and not traced.trace.has_threads
    named = history(d, after(d, len(stage.steps)), cell) if reshaped else None
    return History(traced.trace, named)
