"""Finds the place where a cell's two histories part."""

from dataclasses import dataclass, field

from kit.diagnosis.cause import renewal
from kit.diagnosis.history import History, Version, show
from kit.diagnosis.makeup import Side, difference
from kit.diagnosis.words import bracketed
from kit.trace.record import Flag


@dataclass(frozen=True)
class Parting:
    """One sentence, and on each side the path from the cell back to the place it speaks of."""

    sentence: str
    source: list[Version] = field(default_factory=list)
    compiled: list[Version] = field(default_factory=list)


def find(source: Side | None, compiled: Side | None, alone: bool, wrong: bool) -> Parting:
    """`alone` means that the source is on trial by itself, against its reference."""
    if source and source[1].bad:
        path = _to_origin(*source)
        text = f"The source already fails at {_trouble(source[0], path[-1])}."
        if compiled and not wrong:
            text = "The source gives it no value, so any value is right."
        return Parting(text, source=path)
    if compiled and compiled[1].bad:
        path = _to_origin(*compiled)
        return Parting(f"They part at {_trouble(compiled[0], path[-1])}.", compiled=path)
    if not wrong:
        return Parting("Both give the same value." if source and compiled else "")
    if not source:
        return Parting("The source makes no such cell.")
    if alone:
        return Parting("The source does not give the reference's value.")
    if not compiled:
        return Parting("The compiled program makes no such cell.")
    return _at_the_cell(source[1], compiled[1]) or _behind_the_cell(source, compiled)


def _at_the_cell(due: Version, got: Version) -> Parting | None:
    if due.wrote and not got.wrote:
        text = "They part at once: the compiled program never writes it."
    elif got.wrote and not due.wrote:
        text = "They part at once: the source never writes it."
    elif got.state & Flag.TORN and not due.state & Flag.TORN:
        text = "They part at the store, which leaves some of the cell's bytes as they were."
    else:
        return None
    return Parting(text, [due], [got])


def _behind_the_cell(source: Side, compiled: Side) -> Parting:
    apart = difference(source, compiled)
    if apart.kind == "operations":
        return _first_other_value(source, compiled)
    left = _path(*source, apart.lost[0]) if apart.lost else []
    lost = source[0].label(apart.lost[0]) if apart.lost else ""
    if not apart.extra:
        return Parting(f"They part at {lost}: the compiled program does without it.", left)
    if apart.kind == "too late":
        instead = "reads it before it is overwritten"
    elif apart.kind == "too early":
        instead = "reads it after it is updated"
    else:
        instead = f"reads {lost} in its place" if lost else "does not use it for this cell"
    text = f"They part at {compiled[0].label(apart.extra[0])}: the source {instead}."
    return Parting(text, left, _path(*compiled, apart.extra[0]))


def _first_other_value(source: Side, compiled: Side) -> Parting:
    """The earliest cell that both programs write, with a value that the source never has."""
    (theirs, start), (ours, root) = source, compiled
    due = [version for version, _ in theirs.ancestry(start)]
    labels, values = {theirs.label(x) for x in due}, {show(x.value) for x in due}
    new = [
        version
        for version, _ in ours.ancestry(root)
        if show(version.value) not in values and ours.label(version) in labels
    ]
    first = min(new, key=lambda x: x.wrote, default=root)
    where = bracketed(ours.trace.where_at(first.wrote) if first.wrote else "")
    text = f"They part at {ours.label(first)}{where}: the same inputs give another value."
    return Parting(text, compiled=_path(ours, root, first))


def _path(history: History, root: Version, goal: Version) -> list[Version]:
    child: dict[Version, Version] = {}
    for version, parents in history.ancestry(root):
        if version == goal:
            break
        child |= {parent: version for parent in parents if parent not in child}
    path = [goal]
    while path[-1] in child:
        path.append(child[path[-1]])
    return path[::-1]


def _to_origin(history: History, root: Version) -> list[Version]:
    path = [root]
    while bad := [x for x in history.parents(path[-1]) if x.bad]:
        path.append(bad[0])
    return path


def _trouble(history: History, version: Version) -> str:
    """`D[16]: nothing had written it`"""
    block = history.trace.blocks[version.block]
    if version.state & Flag.OUTSIDE:
        text = f"it is outside {block.name}"
    elif version.state & Flag.FREED:
        text = f"{block.name} had been freed"
    elif version.state & Flag.TORN:
        text = "only some of its bytes were written"
    elif version.wrote:
        text = "it is made from an undefined value"
    else:
        text = "nothing had written it" if version.read else "nothing writes it"
        if fresh := renewal(history.trace, version):
            text += f", since {fresh}"
    return f"{history.label(version)}: {text}"
