"""When no access faults: was a wrong cell made from other cells, or by other operations?"""

from collections.abc import Callable

from kit.diagnosis.finding import Finding
from kit.diagnosis.history import History, Version, show
from kit.diagnosis.makeup import difference
from kit.diagnosis.words import bracketed, listed
from kit.trace.record import cell_name

# Whether the reference makes a cell of an output from inputs other than the given ones.
Elsewhere = Callable[[str, int, set[tuple[str, int]]], bool]
_MOST_STORES = 10_000


def against_source(ours: History, theirs: History, name: str, flat: int) -> Finding:
    root, due = ours.output(name, flat), theirs.output(name, flat)
    label = cell_name(name, ours.trace.outputs[name].values.shape, flat)
    apart = difference((theirs, due), (ours, root))

    def dataflow(text: str, version: Version = root) -> Finding:
        block = ours.trace.blocks[version.block].name
        return Finding("wrong-dataflow", f"{label} {text}.", block, version.read or version.wrote)

    if root.wrote and not due.wrote:
        where = bracketed(ours.trace.where_at(root.wrote))
        return dataflow(f"is written{where}, but the source leaves it alone")
    if apart.kind == "operations":
        text = f"{label} is made from the same cells as in the source, by other operations."
        return Finding("wrong-arithmetic", text, ours.trace.blocks[root.block].name, root.wrote)
    extra, lost = _labels(ours, apart.extra), _labels(theirs, apart.lost)
    if not extra:
        return dataflow(f"is made without {lost}, which the source uses")
    culprit = apart.extra[0]
    if apart.kind == "too late":
        return dataflow(
            f"reads {extra} after it is overwritten; the source reads it before", culprit
        )
    if apart.kind == "too early":
        return dataflow(f"reads {extra} before it is updated; the source reads it after", culprit)
    if apart.kind == "constants":
        extra = f"{ours.label(culprit)} = {show(culprit.value)}"
        if lost == ours.label(culprit):
            lost += f" = {show(apart.lost[0].value)}"
    else:  # the buffer that handed over the wrong input, if the program made one
        culprit = next((x for x, parents in ours.ancestry(root) if culprit in parents), root)
    instead = f"where the source uses {lost}" if lost else "which the source does not use for it"
    return dataflow(f"is made from {extra}, {instead}", culprit)


def against_reference(history: History, name: str, flat: int, elsewhere: Elsewhere) -> Finding:
    """A reference has no history, so this can only look for signs."""
    trace, root = history.trace, history.output(name, flat)
    label = cell_name(name, trace.outputs[name].values.shape, flat)
    block = trace.blocks[root.block].name
    behind = [version for version, _ in history.ancestry(root)]
    used = {version.wrote for version in behind}
    latest_first = history.writes(root.block, root.cell, root.wrote)[::-1]
    for time in map(int, latest_first[:_MOST_STORES]):
        if time not in used and history.log.sources(time):
            where = bracketed(trace.where_at(time))
            text = f"A value stored in {label}{where} is overwritten unread."
            return Finding("wrong-dataflow", text, block, time)
    if elsewhere(name, flat, {history.place(x) for x in behind if history.is_input(x)}):
        text = f"The reference makes {label} from inputs that the source does not use for it."
        return Finding("wrong-dataflow", text, block, root.wrote)
    text = f"No access faults, but the source computes another {label} than its reference does."
    return Finding("wrong-arithmetic", text, block, root.wrote)


def _labels(history: History, versions: list[Version]) -> str:
    shown = [history.label(x) for x in versions[:3]]
    return listed(shown + [""] * len(versions[3:]), most=3)
