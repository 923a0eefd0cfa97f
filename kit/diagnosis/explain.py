"""Puts a diagnosis to the explainer: which stages, and which cells."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from kit.diagnosis import blame, divergence, incidents, nodes, stages, why
from kit.diagnosis.diagnosis import Diagnosis, remembered
from kit.diagnosis.history import Divergence, History, Side
from kit.diagnosis.stages import SOURCE
from kit.errors import KitError
from kit.evidence.comparison import Comparison, aligned
from kit.evidence.records import Cause, Cell, Stage, Traced
from kit.nest.outputs import OutputKind
from kit.trace.record import cell_name
from kit.words import after, capitalised, show

_SAMPLE = 4  # wrong cells of each output whose histories are compared
_MOST_OUTPUTS = 16  # a loop of prints makes thousands
_VAGUE = (Cause.WRONG_DATAFLOW, Cause.WRONG_ARITHMETIC, None)  # in the order of preference


@remembered
def mistake(d: Diagnosis) -> Divergence | None:
    if d.base.broken_promise:
        return Divergence(Cause.BROKEN_PROMISE, d.base.broken_promise)
    if d.base.plan.nodes:
        return nodes.mistake(d, _in_trace(d) if d.traceable else None)
    return _in_trace(d)


def _in_trace(d: Diagnosis) -> Divergence | None:
    """The first fault of the stage in focus, or else the plainest divergence of its wrong cells."""
    at_fault = d.source_alone and d.base.expected and (d.base.large or not d.base.unsupported)
    if not at_fault and not d.traceable:
        return None
    focus = stages.focus(d)
    traced, history = (
        stages.recording(d, focus, d.sample).traced,
        stages.history(d, focus, d.sample),
    )
    if not traced or not traced.wrong:  # only a later stage can be traced
        traced, history = d.evidence.traced, None
    if not traced or not traced.wrong:
        return None
    if d.base.large and not traced.trace.log and not traced.trace.faults:
        return None
    history = history or History(traced.trace)
    if faults := traced.trace.faults_with(d.races):
        return incidents.describe(traced.trace, incidents.gravest(faults), history)
    source = stages.recording(d, stages.standard(d), d.sample).traced
    theirs = History(source.trace) if source else None
    found = [_diverge(d, focus, theirs, history, traced, cell) for cell in _sample(traced)]
    return min(found, key=lambda x: _VAGUE.index(x.cause) if x.cause in _VAGUE else -1)


def cause(d: Diagnosis) -> Cause | None:
    found = mistake(d)
    return found.cause if found else None


def cell(d: Diagnosis, name: str, flat: int) -> why.Explanation:
    """The history of one cell of a buffer, in the source and in the compiled program."""
    alone = d.source_alone
    stage = SOURCE if alone else _stage_for(d, (name, flat))
    only = (name, flat) if name in d.base.outputs else None
    theirs, ours = stages.history(d, stages.standard(d), only), stages.history(d, stage, only)
    traced = stages.recording(d, stage, only).traced
    if not theirs or not ours or not traced:
        problem = (
            stages.recording(d, stages.standard(d), only).problem
            or stages.recording(d, stage, only).problem
        )
        raise KitError(f"there is no logged trace to tell it from. {problem}".strip())
    shape = _shape(d, theirs, traced, name)
    label, source = cell_name(name, shape, flat), _side(theirs, name, shape, flat)
    compiled = None if alone else _side(ours, name, shape, flat)
    if traced.trace.only:
        wrong = traced.wrong
    elif name in traced.outputs:
        wrong = _differs(traced.outputs[name], flat)
    else:
        values = {show(x.version.value) if x else None for x in (source, compiled)}
        wrong = not alone and len(values) > 1
    if wrong:
        found = _diverge(d, stage, theirs, ours, traced, (name, flat))
    elif not alone and _differs(d.outputs.get(name), flat):
        found, compiled = divergence.ONLY_IN_RUN, None
    else:
        found = divergence.of_right_cell(label, source, compiled)
    told = why.tell(label, source, compiled, "" if alone else stage.name, found)
    said = " ".join([found.sentence, *(line.note for line in told.source + told.compiled)])
    return replace(told, quotes=tuple(d.base.quotes(said)))


def _diverge(
    d: Diagnosis, stage: Stage, theirs: History | None, ours: History, traced: Traced, cell: Cell
) -> Divergence:
    shape = _shape(d, theirs or ours, traced, cell[0])
    label, side = cell_name(cell[0], shape, cell[1]), _side(ours, cell[0], shape, cell[1])
    if d.source_alone:
        uses_more = d.investigation.reference_uses_more
        return divergence.from_reference(label, side, lambda used: uses_more(cell, used))
    if not theirs:
        return divergence.of_state(label, side, None) or divergence.UNLOGGED
    guilty = stage.depth or stage.name == blame.step(d)
    subject = f"{capitalised(after(stage.name))} it" if guilty else "The compiled program"
    if cell[0] in traced.outputs and d.base.plan.kind(cell[0]) == OutputKind.TEXT:
        return divergence.of_text(traced.outputs[cell[0]], subject)
    return divergence.from_source(label, _side(theirs, cell[0], shape, cell[1]), side, subject)


def _sample(traced: Traced) -> Iterator[Cell]:
    yield from filter(None, [traced.trace.only])
    for output in [x for x in traced.outputs.values() if x.wrong][:_MOST_OUTPUTS]:
        stale = np.flatnonzero(output.differs & output.undefined)[:1]
        absent = np.flatnonzero(output.missing)[:1]
        for flat in dict.fromkeys([*stale, *np.flatnonzero(output.differs)[:_SAMPLE], *absent]):
            yield output.name, int(flat)


def _stage_for(d: Diagnosis, cell: Cell) -> Stage:
    """The stage in focus, unless this cell goes wrong only later."""
    focus, (name, flat) = stages.focus(d), cell
    traced, last = stages.recording(d, focus, cell).traced, d.evidence.traced
    at_last = [d.outputs.get(name), last.outputs.get(name) if last else None]
    wrong_at_last = any(_differs(each, flat) for each in at_last)
    wrong_here = traced and (
        traced.wrong if traced.trace.only else _differs(traced.outputs.get(name), flat)
    )
    if traced and wrong_at_last and not wrong_here:
        return stages.every(d)[-1]
    return focus


def _shape(d: Diagnosis, source: History, traced: Traced, name: str) -> tuple[int, ...]:
    if traced.trace.only and name in (expected := d.base.expected[traced.number]):
        return expected[name].values.shape
    if name in traced.outputs:
        return traced.outputs[name].differs.shape
    return {block.name: block.shape for block in source.trace.blocks}[name]


def _side(history: History, name: str, shape: tuple[int, ...], flat: int) -> Side | None:
    """A cell's last version. `shape` may be larger than the output is in this history."""
    cells = history.trace.outputs.get(name)
    if cells and cells.values.shape != shape and cells.values.ndim == len(shape):
        covered = aligned(np.ones(cells.values.shape, bool), cells.values.shape, shape).ravel()
        if not covered[flat]:
            return None
        flat = int(covered[:flat].sum())
    version = history.last(name, flat)
    return Side(history, version) if version else None


def _differs(comparison: Comparison | None, flat: int) -> bool:
    return bool(comparison and flat < comparison.size and comparison.differs.flat[flat])
