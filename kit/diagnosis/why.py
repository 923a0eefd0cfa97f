"""A cell's history in the source and in the compiled program, and the place where they part."""

from dataclasses import dataclass, replace
from itertools import zip_longest

from kit.diagnosis.cause import Makeup, describe_bytes, renewal
from kit.diagnosis.history import History, Version, show
from kit.trace.record import Flag

_WIDEST, _DEEPEST, _LONGEST = 4, 3, 24  # parents shown, levels shown, lines on one side


@dataclass(frozen=True)
class Line:
    depth: int
    text: str  # `D[9] = 36`
    note: str = ""
    time: int = 0
    parts: bool = False  # the histories part here

    def __str__(self) -> str:
        indent = "  " * (self.depth - 1) + "└ " if self.depth else ""
        return f"{'▶' if self.parts else ' '} {indent}{self.text}  {self.note}".rstrip()


@dataclass(frozen=True)
class Story:
    cell: str
    source: tuple[Line, ...]
    compiled: tuple[Line, ...]
    stage: str  # of the compiled side
    parting: str  # one sentence

    def __repr__(self) -> str:
        return self.text(120)

    def text(self, columns: int) -> str:
        """The two sides next to each other if they fit, else one above the other."""
        left = ["  source", *map(str, self.source)]
        right = (
            [f"  compiled, after {self.stage}", *map(str, self.compiled)] if self.compiled else []
        )
        width = max(map(len, left)) + 2
        rows = [f"{a:{width}}{b}".rstrip() for a, b in zip_longest(left, right, fillvalue="")]
        fits = max(map(len, rows)) <= columns
        return "\n".join([*(rows if fits else left + right), self.parting])


Side = tuple[History, Version]


def tell(cell: str, source: Side | None, compiled: Side | None, stage: str, wrong: bool) -> Story:
    """With no compiled side and a wrong cell, the source is on trial against its reference."""
    left: list[Version] = []
    right: list[Version] = []
    parting = "Both give the same value." if source and compiled else ""
    if source and source[1].bad:
        left = _to_origin(*source)
        parting = (
            f"The source already fails at {source[0].label(left[-1])}: "
            f"{_trouble(source[0], left[-1])}."
        )
    elif compiled and compiled[1].bad:
        right = _to_origin(*compiled)
        parting = (
            f"They part at {compiled[0].label(right[-1])}: {_trouble(compiled[0], right[-1])}."
        )
    elif source and compiled and wrong:
        left, right, parting = _parting(source, compiled)
    elif wrong and not stage:
        parting = (
            "The source does not give the reference's value."
            if source
            else "The source makes no such cell."
        )
    elif wrong:
        parting = f"The {'compiled program' if source else 'source'} makes no such cell."
    return Story(cell, _lines(cell, source, left), _lines(cell, compiled, right), stage, parting)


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
    block = history.trace.blocks[version.block]
    if version.state & Flag.OUTSIDE:
        return f"it is outside {block.name}"
    if version.state & Flag.FREED:
        return f"{block.name} had been freed"
    if version.state & Flag.TORN:
        return "only some of its bytes were written"
    if version.wrote:
        return "it is made from an undefined value"
    fresh = renewal(history.trace, version).rstrip(".")
    return ("nothing had written it" if version.read else "nothing writes it") + (
        f", since{fresh}" if fresh else ""
    )


def _parting(source: Side, compiled: Side) -> tuple[list[Version], list[Version], str]:
    (theirs, start), (ours, root) = source, compiled
    due, got = Makeup.of(*source), Makeup.of(*compiled)
    lost = [x for key, x in due.inputs.items() if key not in got.inputs]
    extra = [x for key, x in got.inputs.items() if key not in due.inputs]
    newer = [
        x for key, x in got.rewritten.items() if key in due.inputs and key not in due.rewritten
    ]
    if not (lost or extra or newer):
        extra = [x for key, x in got.constants.items() if key not in due.constants and x != root]
    left = _path(theirs, start, lost[0]) if lost else []
    if not root.wrote and start.wrote:
        return [start], [root], "They part at once: the compiled program never writes it."
    if root.wrote and not start.wrote:
        return [start], [root], "They part at once: the source never writes it."
    if root.state & Flag.TORN and not start.state & Flag.TORN:
        return (
            [start],
            [root],
            "They part at the store, which leaves some of the cell's bytes as they were.",
        )
    if newer or extra:
        first = (newer or extra)[0]
        instead = (
            f"reads {theirs.label(lost[0])} in its place"
            if lost
            else "does not use it for this cell"
        )
        instead = "reads it before it is overwritten" if newer else instead
        return (
            left,
            _path(ours, root, first),
            f"They part at {ours.label(first)}: the source {instead}.",
        )
    if lost:
        return (
            left,
            [],
            (
                f"They part at {theirs.label(lost[0])}: the compiled "
                "program's value is made without it."
            ),
        )
    # The same inputs: the earliest cell that both programs write, and with different values.
    values: dict[str, set[str]] = {}
    for version, _ in theirs.ancestry(start):
        values.setdefault(theirs.label(version), set()).add(show(version.value))
    apart = [
        version
        for version, _ in ours.ancestry(root)
        if show(version.value) not in values.get(ours.label(version), {show(version.value)})
    ]
    known = set().union(*values.values())
    first = min([x for x in apart if show(x.value) not in known] or [root], key=lambda x: x.wrote)
    where = ours.trace.where_at(first.wrote) if first.wrote else ""
    text = (
        f"They part at {ours.label(first)}{f' ({where})' if where else ''}: "
        "the same inputs give another value."
    )
    return [], _path(ours, root, first), text


def _lines(cell: str, side: Side | None, path: list[Version]) -> tuple[Line, ...]:
    if not side:
        return ()
    history, root = side
    lines: list[Line] = []
    on_path, goal = set(path), path[-1] if path else None

    def visit(version: Version, depth: int) -> None:
        parents, updates = _folded(history, version, goal)
        hidden = depth >= _DEEPEST or len(lines) >= _LONGEST
        value = "undefined" if version.bad else show(version.value)
        label = cell if not depth else history.label(version)
        note = _note(history, version, updates, cell if not depth else None)
        time = version.read if version.bad and not parents else version.wrote or version.read
        lines.append(Line(depth, f"{label} = {value}", note, time, version == goal))
        shown = [x for k, x in enumerate(parents) if x in on_path or (k < _WIDEST and not hidden)]
        for parent in shown:
            if parent in on_path and depth > 2 * _DEEPEST and goal and parent != goal:
                lines.append(
                    Line(depth + 1, "…", f"{len(path) - path.index(parent) - 1} more stores")
                )
                parent = goal
            visit(parent, depth + 1)
        if (rest := len(parents) - len(shown)) and shown:
            lines.append(Line(depth + 1, "…", f"{rest} more"))
        elif rest:
            lines[-1] = replace(lines[-1], note=f"{note}; from {rest} more")

    visit(root, 0)
    return tuple(lines)


def _folded(history: History, version: Version, goal: Version | None) -> tuple[list[Version], int]:
    """A run of updates of one cell reads as one: its other parents, oldest first, and its length."""
    groups, updates = [], 0
    while True:
        parents = history.parents(version)
        own = [x for x in parents if (x.block, x.cell) == (version.block, version.cell)]
        updates += 1
        if not own or own[0] == goal or not history.parents(own[0]) or updates > 10_000:
            groups.append(parents)
            break
        groups.append([x for x in parents if x not in own])
        version = own[0]
    unique: dict[tuple[int, int, int], Version] = {}
    for parent in (x for group in reversed(groups) for x in group):
        key = (parent.block, parent.cell, parent.wrote)
        unique[key] = parent if key not in unique or parent == goal else unique[key]
    return list(unique.values()), updates


def _note(history: History, version: Version, updates: int, cell: str | None) -> str:
    trace, block = history.trace, history.trace.blocks[version.block]
    if version.lost or not version.wrote:
        where = trace.where_at(version.read) if version.read else ""
        if not version.bad:
            return (
                "constant" if block.kind == "constant" else "input" if version.read else "as it was"
            )
        what = (
            "outside"
            if version.state & Flag.OUTSIDE
            else "freed"
            if version.lost
            else "never written"
        )
        if version.read and what == "never written":
            what = "not yet written"
        return f"{what}; read at {where}" if where else what
    where = trace.where_at(version.wrote)
    count = len(history.writes(version.block, version.cell, version.wrote)) if cell else 0
    how = (
        f"{updates} updates, the last"
        if updates > 1
        else f"last of {count} writes"
        if count > 1
        else "written"
    )
    cells = trace.outputs.get(block.name)
    if cell and cells and version.state & Flag.TORN:
        how = f"{describe_bytes(cells, version.cell)},"
    return f"{how} at {where}" if where else how
