"""A cell's history in the source and in the compiled program, as lines to read."""

from dataclasses import dataclass, replace
from itertools import zip_longest

from kit.diagnosis.history import Divergence, History, Side, Version
from kit.trace.record import Flag
from kit.words import after, show

_WIDEST, _DEEPEST, _LONGEST = 4, 3, 24  # parents shown, levels shown, lines on one side
_MOST_UPDATES = 10_000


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
class Explanation:
    cell: str
    source: tuple[Line, ...]
    compiled: tuple[Line, ...]
    stage: str  # of the compiled side
    parting: str  # the sentence on where the histories diverge
    quotes: tuple[str, ...] = ()  # the lines of the user's text that it speaks of

    def __repr__(self) -> str:
        return self.text(120)

    def text(self, columns: int) -> str:
        """The two sides next to each other if they fit, else one above the other."""
        left = ["  source", *map(str, self.source)] if self.source else []
        right = [f"  compiled, {after(self.stage)}", *map(str, self.compiled)]
        if not self.source or not self.compiled:
            rows = right if self.compiled else left
        else:
            width = max(map(len, left)) + 2
            rows = [f"{a:{width}}{b}".rstrip() for a, b in zip_longest(left, right, fillvalue="")]
            rows = rows if max(map(len, rows)) <= columns else left + right
        return "\n".join(filter(None, [*rows, self.parting, *self.quotes]))


def tell(
    cell: str, source: Side | None, compiled: Side | None, stage: str, found: Divergence
) -> Explanation:
    left, right = _lines(cell, source, found.source), _lines(cell, compiled, found.compiled)
    return Explanation(cell, left, right, stage, found.sentence)


def _lines(cell: str, side: Side | None, path: tuple[Version, ...]) -> tuple[Line, ...]:
    if not side:
        return ()
    history, root = side
    lines: list[Line] = []
    on_path, goal = set(path), path[-1] if path else None

    def visit(version: Version, depth: int) -> None:
        parents, updates = _folded(history, version, goal)
        hidden = depth >= _DEEPEST or len(lines) >= _LONGEST
        value = "undefined" if version.bad else show(version.value)
        label = history.label(version) if depth else cell
        note = _note(history, version, updates, is_root=not depth)
        time = version.read if version.bad and not parents else version.wrote or version.read
        lines.append(Line(depth, f"{label} = {value}", note, time, version == goal))
        shown = [x for k, x in enumerate(parents) if x in on_path or (k < _WIDEST and not hidden)]
        for parent in shown:
            if parent in on_path and depth > 2 * _DEEPEST and goal and parent != goal:
                skipped = len(path) - path.index(parent) - 1
                lines.append(Line(depth + 1, "…", f"{skipped} more stores"))
                parent = goal
            visit(parent, depth + 1)
        if (rest := len(parents) - len(shown)) and shown:
            lines.append(Line(depth + 1, "…", f"{rest} more"))
        elif rest:
            lines[-1] = replace(lines[-1], note=f"{note}; from {rest} more")

    visit(root, 0)
    return tuple(lines)


def _folded(history: History, version: Version, goal: Version | None) -> tuple[list[Version], int]:
    """Updates of one cell in a row read as one. Gives their other parents, and their number."""
    groups, updates = [], 0
    while True:
        parents = history.parents(version)
        own = [x for x in parents if (x.block, x.cell) == (version.block, version.cell)]
        updates += 1
        if not own or own[0] == goal or not history.parents(own[0]) or updates > _MOST_UPDATES:
            groups.append(parents)
            break
        groups.append([x for x in parents if x not in own])
        version = own[0]
    unique: dict[tuple[int, int, int], Version] = {}
    for parent in (x for group in reversed(groups) for x in group):
        key = (parent.block, parent.cell, parent.wrote)
        if key not in unique or parent == goal:
            unique[key] = parent
    return list(unique.values()), updates


def _note(history: History, version: Version, updates: int, is_root: bool) -> str:
    if version.lost or not version.wrote:
        return _origin(history, version)
    trace, block = history.trace, history.trace.blocks[version.block]
    # A printed scalar goes through one cell of the kit's own, which each print writes again.
    counts = is_root and block.kind != "printed"
    writes = len(history.writes(version.block, version.cell, version.wrote)) if counts else 1
    if version.written_bytes and version.state & Flag.TORN:
        how = f"{version.describe_bytes()},"
    elif updates > 1:
        how = f"{updates} updates, the last"
    else:
        how = f"last of {writes} writes" if writes > 1 else "written"
    where = trace.where_at(version.wrote)
    return f"{how} at {where}" if where else how.removesuffix(", the last").rstrip(",")


def _origin(history: History, version: Version) -> str:
    """The note on a value that no store of the program made."""
    if not version.bad:
        if history.trace.blocks[version.block].kind == "constant":
            return "constant"
        return "input" if version.read else "as it was"
    if version.lost:
        what = "outside" if version.state & Flag.OUTSIDE else "freed"
    else:
        what = "not yet written" if version.read else "never written"
    where = history.trace.where_at(version.read) if version.read else ""
    return f"{what}; read at {where}" if where else what
