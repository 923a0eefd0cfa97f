"""Names the kind of mistake that a wrong trace shows, and words it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from kit.diagnosis.baseline import faults
from kit.diagnosis.history import History, Version, show
from kit.diagnosis.jobs import Traced
from kit.trace.record import Cells, Event, Flag, Incident, Site, Trace, cell_name

CAUSES = {
    "read-before-write": "a cell is read before anything has written it",
    "use-after-free": "a buffer is used after it was freed",
    "out-of-bounds": "an access falls outside its buffer",
    "never-written": "an output cell is never written",
    "partial-write": "only some bytes of a cell are written",
    "race": "parallel iterations touch one cell, and one of them writes it",
    "wrong-dataflow": "a cell is made from other cells, or from other versions of them",
    "wrong-arithmetic": "a cell is made from the same cells, by other operations",
}
_SAMPLE = 4  # wrong cells of each output whose histories are compared


@dataclass(frozen=True)
class Finding:
    cause: str | None
    sentence: str
    block: str = ""  # the buffer at the heart of it
    time: int = 0  # of the first access that shows it


Elsewhere = Callable[[str, int, set[tuple[str, int]]], bool]


def find(
    traced: Traced,
    history: History | None,
    source: Callable[[], History | None] | None,
    races: bool,
    elsewhere: Elsewhere,
) -> Finding:
    """`source` is None when the source is itself the trace at fault.

    Then `elsewhere` says whether the reference makes a cell from inputs other than those given.
    """
    trace = traced.trace
    if found := faults(trace, races):
        return _of_fault(trace, found[0], history)
    cells, theirs = list(_wrong_cells(traced)), source() if source else None
    for name, flat in cells:
        if finding := _of_state(traced, name, flat, theirs.trace if theirs else None, history):
            return finding
    if not history or (source and not theirs):
        return Finding(None, "The trace is too long to log, so the cause is not known.")
    findings = [
        _of_flow(history, theirs, name, flat)
        if theirs
        else _of_reference(history, name, flat, elsewhere)
        for name, flat in cells
    ]
    return next((x for x in findings if x.cause == "wrong-dataflow"), findings[0])


def own_cell(traced: Traced, name: str, flat: int) -> int | None:
    """A cell of a comparison, which may be larger than the output, as a cell of the output."""
    comparison, cells = traced.outputs[name], traced.trace.outputs.get(name)
    if not cells or comparison.missing.flat[flat]:
        return None
    return int((~comparison.missing).ravel()[:flat].sum())


def describe_bytes(cells: Cells, flat: int) -> str:
    raw, written = cells.values.flat[flat].tobytes(), int(cells.written_bytes.flat[flat])
    known = cells.state.flat[flat] & Flag.PRESENT
    shown = [
        f"[{byte:02x}]" if written >> k & 1 else f"{byte:02x}" if known else "??"
        for k, byte in enumerate(raw)
    ]
    return f"{written.bit_count()} of its {len(raw)} bytes written: {' '.join(shown)}"


def _wrong_cells(traced: Traced) -> Iterator[tuple[str, int]]:
    for name, comparison in traced.outputs.items():
        stale = np.flatnonzero(comparison.differs & comparison.undefined)[:1]
        for flat in dict.fromkeys([*stale, *np.flatnonzero(comparison.differs)[:_SAMPLE]]):
            yield name, int(flat)


def _at(where: str) -> str:
    return f" ({where})" if where else ""


def _line(site: Site) -> str:
    return f" on line {site.line}" if site.line else ""


def _of_fault(trace: Trace, fault: Incident, history: History | None) -> Finding:
    site, block = trace.sites[fault.site], trace.blocks[fault.block]
    where, other = _at(trace.where(site, fault.loops)), trace.sites[fault.other]
    cell = cell_name(block.name, block.shape, fault.offset // block.width)
    if fault.event == Event.OUTSIDE and site.shape == block.shape:
        cell = f"{block.name}[{', '.join(map(str, fault.index))}]"
    elif fault.event == Event.RACE and history:
        cell = history.label(history.at(fault.time))
    access = {"read": f"A load of {cell}", "write": f"A store to {cell}"}.get(
        site.kind, f"A dealloc of {block.name}"
    )
    match fault.event:
        case Event.OUTSIDE:
            shape = "×".join(map(str, site.shape or block.shape)) or "1"
            view = "" if site.shape in (None, block.shape) else "its view of "
            cause, text = (
                "out-of-bounds",
                f"{access}{where} is outside {view}{block.name}, of shape {shape}.",
            )
        case Event.FREED:
            cause, text = (
                "use-after-free",
                (
                    f"{access}{where} comes after the dealloc{_line(other)} has freed {block.name}, "
                    f"the allocation made{_line(trace.sites[block.site]) or ' by a step'}."
                ),
            )
        case Event.BAD_FREE:
            cause, text = "use-after-free", f"{access}{where} frees memory that is not its to free."
        case Event.RACE:
            cause, text = (
                "race",
                (
                    f"{access}{where} races with a {other.kind}{_line(other)} in another iteration "
                    "of a parallel loop."
                ),
            )
        case Event.CONSTANT_WRITE:
            cause, text = "wrong-dataflow", f"A store{where} writes into the constant {block.name}."
        case Event.UNDEFINED_CHOICE:
            early = next((x for x in trace.incidents if x.event == Event.EARLY_READ), fault)
            name = trace.blocks[early.block].name
            text = f"A cell of {name} that nothing wrote decides a branch or an address{where}."
            return Finding("read-before-write", text, name, early.time)
        case Event.DIVISION:
            cause, text = (
                "wrong-arithmetic",
                f"An integer division{where} is by zero, or overflows.",
            )
        case _:
            cause, text = "wrong-arithmetic", f"An assertion or a loop bound{where} fails."
    return Finding(cause, text, block.name, fault.time)


def _of_state(
    traced: Traced, name: str, flat: int, source: Trace | None, history: History | None
) -> Finding | None:
    """Causes that the shadow memory shows by itself."""
    trace, comparison = traced.trace, traced.outputs[name]
    label = cell_name(name, comparison.differs.shape, flat)
    if (own := own_cell(traced, name, flat)) is None:
        what = f"{name} is smaller than it should be, so {label}" if name in trace.outputs else name
        return Finding("never-written", f"{what} is never made.")
    cells = trace.outputs[name]
    state, block = int(cells.state.flat[own]), trace.blocks[cells.block.flat[own]]
    twin = source.outputs.get(name) if source else None
    if source and (not twin or comparison.unexpected.flat[flat]):
        return Finding("wrong-dataflow", f"The source makes no {label}.", block.name)
    before = int(twin.state.flat[own]) if twin and own < twin.state.size else int(Flag.WRITTEN)
    whole = cells.written_bytes.flat[own] in (0, 2**cells.values.itemsize - 1)
    if not whole and not before & Flag.TORN:
        text = f"{label} has only {describe_bytes(cells, own)}."
        return Finding("partial-write", text, block.name, int(cells.wrote.flat[own]))
    if state & Flag.UNDEFINED:
        return _of_early_read(trace, label, history, name, own, state)
    if not state & Flag.WRITTEN and (
        not state & Flag.PRESENT or (before & Flag.WRITTEN and block.kind != "constant")
    ):
        return Finding("never-written", f"Nothing writes {label}.", block.name)
    if state & Flag.TORN and not before & Flag.TORN:
        return Finding(
            "partial-write",
            f"{label} is made from a cell that was only partly written.",
            block.name,
        )
    return None


def _of_early_read(
    trace: Trace, label: str, history: History | None, name: str, flat: int, state: int
) -> Finding:
    cause, verb = ("partial-write", "wholly ") if state & Flag.TORN else ("read-before-write", "")
    behind = history.ancestry(history.output(name, flat)) if history else ()
    for version, _ in behind:
        if (
            history
            and version.bad
            and version.read
            and (not version.wrote or not version.state & Flag.PRESENT)
        ):
            block, where = trace.blocks[version.block], _at(trace.where_at(version.read))
            text = f"{label} is made from {history.label(version)}, read{where} before anything {verb}wrote it."
            return Finding(cause, text + renewal(trace, version), block.name, version.read)
    early = next((x for x in trace.incidents if x.event == Event.EARLY_READ), None)
    if not early:
        return Finding(cause, f"{label} is made from an undefined value.")
    block = trace.blocks[early.block]
    return Finding(
        cause, f"{label} is made from a cell that nothing {verb}wrote.", block.name, early.time
    )


def renewal(trace: Trace, version: Version) -> str:
    block = trace.blocks[version.block]
    loops = [trace.loops[k].name for k in trace.sites[block.site].loops if trace.loops[k].name]
    return f" {block.name} is allocated anew for each {loops[-1]}." if loops else ""


@dataclass(frozen=True)
class Makeup:
    """What a cell is made of, in terms that do not depend on the order of the work."""

    inputs: dict[tuple[str, int], Version]
    rewritten: dict[tuple[str, int], Version]  # cells read after the program had changed them
    constants: dict[str, Version]

    @staticmethod
    def of(history: History, root: Version) -> "Makeup":
        made = Makeup({}, {}, {})
        for version, parents in history.ancestry(root):
            if history.is_input(version):
                made.inputs[history.place(version)] = version
            elif not parents:
                made.constants[show(version.value)] = version
            if version.wrote and version.read:
                made.rewritten[history.place(version)] = version
        return made


def _of_flow(ours: History, theirs: History, name: str, flat: int) -> Finding:
    root = ours.output(name, flat)
    label = cell_name(name, ours.trace.outputs[name].values.shape, flat)
    got, due = Makeup.of(ours, root), Makeup.of(theirs, theirs.output(name, flat))

    def listed(history: History, versions: list[Version]) -> str:
        names = [history.label(x) for x in versions[:3]]
        return ", ".join(names) + (f" and {len(versions) - 3} more" if len(versions) > 3 else "")

    def dataflow(text: str, version: Version = root) -> Finding:
        block = ours.trace.blocks[version.block].name
        return Finding("wrong-dataflow", f"{label} {text}.", block, version.read or version.wrote)

    extra = [x for key, x in got.inputs.items() if key not in due.inputs]
    lost = [x for key, x in due.inputs.items() if key not in got.inputs]
    newer = [
        x for key, x in got.rewritten.items() if key in due.inputs and key not in due.rewritten
    ]
    if newer and not extra:
        return dataflow(
            f"is made from {listed(ours, newer)} after it was overwritten, where the source reads the old value",
            newer[0],
        )
    if extra:
        instead = f"uses {listed(theirs, lost)}" if lost else "does not"
        # The culprit is the buffer that handed over the wrong input, if the program made one.
        via = next((v for v, parents in ours.ancestry(root) if extra[0] in parents), root)
        return dataflow(f"is made from {listed(ours, extra)}, where the source {instead}", via)
    if lost and not theirs.output(name, flat).wrote:
        return dataflow(
            f"is written{_at(ours.trace.where_at(root.wrote))}, where the source leaves it alone"
        )
    if lost:
        return dataflow(f"is made without {listed(theirs, lost)}, which the source uses")
    extra = [x for key, x in got.constants.items() if key not in due.constants]
    lost = [x for key, x in due.constants.items() if key not in got.constants]
    # A value that the source never holds, in place of one that it does, was folded wrongly.
    folded = lost and any(not _ever_holds(theirs, x) for x in extra)
    if extra and not folded:
        instead = f"uses {listed(theirs, lost)}" if lost else "does not"
        return dataflow(
            f"is made from {ours.label(extra[0])} = {show(extra[0].value)}, where the source {instead}",
            extra[0],
        )
    if lost and not folded and any(not x.wrote for x in lost):
        return dataflow(f"is made without {listed(theirs, lost)}, which the source uses")
    text = f"{label} is made from the same cells as in the source, by other operations."
    return Finding("wrong-arithmetic", text, ours.trace.blocks[root.block].name, root.wrote)


def _ever_holds(history: History, version: Version) -> bool:
    bits = int.from_bytes(version.value.tobytes(), "little")
    return bool(((history.rows["bits"] == bits) & np.isin(history.kinds, [b"r", b"w"])).any())


def _of_reference(history: History, name: str, flat: int, elsewhere: Elsewhere) -> Finding:
    root, label = (
        history.output(name, flat),
        cell_name(name, history.trace.outputs[name].values.shape, flat),
    )
    block, behind = history.trace.blocks[root.block].name, list(history.ancestry(root))
    used = {version.wrote for version, _ in behind}
    for time in map(int, history.writes(root.block, root.cell, root.wrote)[::-1][:10_000]):
        if time not in used and history.log.sources(time):
            text = f"A value stored in {label}{_at(history.trace.where_at(time))} is overwritten unread."
            return Finding("wrong-dataflow", text, block, time)
    if elsewhere(name, flat, {history.place(x) for x, _ in behind if history.is_input(x)}):
        text = f"The reference makes {label} from inputs that the source does not use for it."
        return Finding("wrong-dataflow", text, block, root.wrote)
    text = f"No access faults, but the source's arithmetic gives {label} another value than its reference."
    return Finding("wrong-arithmetic", text, block, root.wrote)
