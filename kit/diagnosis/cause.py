"""Names the kind of mistake that a wrong trace shows, from the plainest evidence there is."""

from collections.abc import Callable, Iterator

import numpy as np

from kit.diagnosis import flow, incidents
from kit.diagnosis.baseline import faults
from kit.diagnosis.finding import Finding
from kit.diagnosis.history import History, Version
from kit.diagnosis.jobs import Traced
from kit.diagnosis.words import bracketed
from kit.trace.record import Cells, Flag, Trace, cell_name

_SAMPLE = 4  # wrong cells of each output whose histories are compared
_MOST_OUTPUTS = 16  # a loop of prints makes thousands


def find(
    traced: Traced,
    history: History | None,
    source: Callable[[], History | None] | None,
    races: bool,
    elsewhere: flow.Elsewhere,
) -> Finding:
    """A fault comes first, then the state of the wrong cells, then what they were made from.

    `source` is None when the source is itself the trace at fault.
    """
    if found := faults(traced.trace, races):
        return incidents.describe(traced.trace, found[0], history)
    cells = list(_wrong_cells(traced))
    theirs = source() if source else None
    for name, flat in cells:
        if finding := _of_state(traced, name, flat, theirs.trace if theirs else None, history):
            return finding
    if not history or (source and not theirs):
        return Finding(None, "The trace is too long to log, so the cause is not known.")
    findings = []
    for name, flat in cells:
        own = own_cell(traced, name, flat)
        assert own is not None  # a cell that is missing has been named above
        if theirs and theirs.trace.outputs[name].values.shape != _shape(traced, name):
            return Finding("wrong-dataflow", f"{name} has another shape than in the source.")
        if theirs:
            findings.append(flow.against_source(history, theirs, name, own))
        else:
            findings.append(flow.against_reference(history, name, own, elsewhere))
    return next((x for x in findings if x.cause == "wrong-dataflow"), findings[0])


def own_cell(traced: Traced, name: str, flat: int) -> int | None:
    """A cell of a comparison, which may be larger than the output, as a cell of the output."""
    missing = traced.outputs[name].missing
    if name not in traced.trace.outputs or missing.flat[flat]:
        return None
    return int((~missing).ravel()[:flat].sum())


def describe_bytes(cells: Cells, flat: int) -> str:
    """Written bytes are in brackets, and those that hold stale memory are ??."""
    raw, written = cells.values.flat[flat].tobytes(), int(cells.written_bytes.flat[flat])
    known = cells.state.flat[flat] & Flag.PRESENT

    def shown(k: int) -> str:
        if written >> k & 1:
            return f"[{raw[k]:02x}]"
        return f"{raw[k]:02x}" if known else "??"

    listing = " ".join(map(shown, range(len(raw))))
    return f"{written.bit_count()} of its {len(raw)} bytes written: {listing}"


def renewal(trace: Trace, version: Version) -> str:
    """`D is allocated anew for each i`, if it is."""
    block = trace.blocks[version.block]
    loops = [trace.loops[k].name for k in trace.sites[block.site].loops if trace.loops[k].name]
    return f"{block.name} is allocated anew for each {loops[-1]}" if loops else ""


def _shape(traced: Traced, name: str) -> tuple[int, ...]:
    return traced.trace.outputs[name].values.shape


def _wrong_cells(traced: Traced) -> Iterator[tuple[str, int]]:
    wrong = [x for x in traced.outputs.values() if x.wrong]
    for output in wrong[:_MOST_OUTPUTS]:
        stale = np.flatnonzero(output.differs & output.undefined)[:1]
        absent = np.flatnonzero(output.missing)[:1]
        for flat in dict.fromkeys([*stale, *np.flatnonzero(output.differs)[:_SAMPLE], *absent]):
            yield output.name, int(flat)


def _of_state(
    traced: Traced, name: str, flat: int, source: Trace | None, history: History | None
) -> Finding | None:
    """Causes that the shadow memory shows by itself."""
    trace, comparison = traced.trace, traced.outputs[name]
    label = cell_name(name, comparison.differs.shape, flat)
    if name not in trace.outputs:
        return Finding("never-written", f"The program never makes {name}.")
    if (own := own_cell(traced, name, flat)) is None:
        return Finding("never-written", f"{name} is too small to have a cell {label}.")
    cells = trace.outputs[name]
    state, block = int(cells.state.flat[own]), trace.blocks[cells.block.flat[own]]
    twin = source.outputs.get(name) if source else None
    if source and (not twin or comparison.unexpected.flat[flat]):
        return Finding("wrong-dataflow", f"The source makes no {label}.", block.name)
    due = int(twin.state.flat[own]) if twin and own < twin.state.size else int(Flag.WRITTEN)
    all_or_none = cells.written_bytes.flat[own] in (0, 2**cells.values.itemsize - 1)
    if not all_or_none and not due & Flag.TORN:
        text = f"{label} has only {describe_bytes(cells, own)}."
        return Finding("partial-write", text, block.name, int(cells.wrote.flat[own]))
    if state & Flag.UNDEFINED:
        return _of_early_read(trace, label, history, name, own)
    store_is_lost = due & Flag.WRITTEN and block.kind != "constant"
    if not state & Flag.WRITTEN and (store_is_lost or not state & Flag.PRESENT):
        return Finding("never-written", f"Nothing writes {label}.", block.name)
    if state & Flag.TORN and not due & Flag.TORN:
        text = f"{label} is made from a cell that was only partly written."
        return Finding("partial-write", text, block.name)
    return None


def _of_early_read(
    trace: Trace, label: str, history: History | None, name: str, flat: int
) -> Finding:
    torn = trace.outputs[name].state.flat[flat] & Flag.TORN
    cause = "partial-write" if torn else "read-before-write"
    lack = "is only partly written" if torn else "nothing has written yet"
    if history and (origin := _first_unwritten(history, history.output(name, flat))):
        cell, where = history.label(origin), bracketed(trace.where_at(origin.read))
        source = "its own old value" if cell == label else cell
        text = f"{label} is made from {source}, which {lack}{where}."
        if fresh := renewal(trace, origin):
            text += f" {fresh}."
        return Finding(cause, text, trace.blocks[origin.block].name, origin.read)
    if early := incidents.first_early_read(trace):
        block = trace.blocks[early.block].name
        text = f"{label} is made from a cell of {block} that {lack}."
        return Finding(cause, text, block, early.time)
    return Finding(cause, f"{label} is made from an undefined value.")


def _first_unwritten(history: History, root: Version) -> Version | None:
    """The load behind `root` at which undefined memory came in."""
    for version, _ in history.ancestry(root):
        empty = not version.wrote or not version.state & Flag.PRESENT
        if version.bad and version.read and empty:
            return version
    return None
