"""A stage as nested boxes: loops with their kinds, statements, and allocations where they live."""

from collections.abc import Sequence
from difflib import SequenceMatcher

import numpy as np

from kit.evidence.records import Recording
from kit.nest.printer import Row
from kit.trace.record import Event
from kit.views.scene import WIDTH, Scene, message
from kit.words import counted

_LINE, _INDENT, _MOST = 21, 14, 300
_PLAIN = ("store", "alloc", "free", "other", "label", "output", "gone")
_FAULTS = {
    Event.EARLY_READ: "reads too early",
    Event.OUTSIDE: "out of bounds",
    Event.FREED: "uses freed memory",
    Event.RACE: "races",
    Event.UNDEFINED_CHOICE: "decides on an undefined value",
    Event.DIVISION: "divides by zero, or overflows",
    Event.ASSERTION: "does not hold",
    Event.RUNAWAY_BOUND: "runs too long on generated inputs",
    Event.BAD_FREE: "frees what it may not",
    Event.CONSTANT_WRITE: "writes a constant",
}
_GLYPHS = {
    "output": ("dot", "read"),
    "store": ("square", "write"),
    "free": ("slash", "freed"),
    "alloc": ("square", "rule"),
}


def nest(recording: Recording, before: Recording | None, time: int | None) -> Scene:
    rows = recording.rows[:_MOST]
    if not rows:
        return message(recording.problem or "This stage has no loops or stores.", 40)
    rows, changed = _compared(before.rows[:_MOST] if before and before.rows else rows, rows)
    trace = recording.traced.trace if recording.traced else None
    faults = {trace.sites[x.site].key: x.event for x in trace.incidents} if trace else {}
    lit = trace.site_at(time).key if trace and trace.log and time else None
    scene = Scene(0)
    if before and before.rows:
        gone = sum(row.kind == "gone" for row in rows)
        counts = {"adds or changes": len(changed), "removes": gone}
        found = [f"{verb} {counted(count, 'line')}" for verb, count in counts.items() if count]
        room = scene.legend(10, [("changed", "changed", ""), ("writes", "write", "")])
        scene.title(f"{recording.name} {' and '.join(found) or 'leaves the nest as it was'}", room)
    else:
        scene.title("The source" if recording.name == "source" else f"After {recording.name}")
    y, boxes = 26.0, list[tuple[int, float]]()

    def close(depth: int, y: float) -> float:
        while boxes and boxes[-1][0] >= depth:
            level, top = boxes.pop()
            y += 3
            scene.add(
                "frame",
                [level * _INDENT, top, WIDTH - level * (_INDENT + 4), y - top],
                "rule",
                role="loop",
            )
            y += 2
        return y

    for k, row in enumerate(rows):
        y = close(row.depth, y)
        x, right = row.depth * _INDENT, WIDTH - row.depth * 4
        opens = row.kind not in _PLAIN
        if opens:
            boxes.append((row.depth, y))
        if k in changed or opens:
            colour = "changed" if k in changed else "band"
            scene.add("box", [x, y, right - x, _LINE - 2], colour, role=colour)
        if k in changed:
            scene.add("box", [x, y, 2.5, _LINE - 2], "ink")
        fault = next((_FAULTS[faults[key]] for key in row.keys if key in faults), "")
        _row(scene, row, x, right, y + _LINE / 2 - 1, fault)
        if lit in row.keys:
            scene.add("frame", [x, y, right - x, _LINE - 2], "ink", 1.6, "lit")
        y += _LINE
    scene.height = close(0, y) + 4
    if rest := len(recording.rows[_MOST:]):
        scene.height = scene.paragraph(scene.height, f"and {rest} more lines", colour="faint")
    return scene


def _row(scene: Scene, row: Row, x: float, right: float, y: float, fault: str) -> None:
    if row.kind in _GLYPHS:
        scene.marks(_GLYPHS[row.kind][0], x + 10, y, 3.2, _GLYPHS[row.kind][1])
    left = x + (19 if row.kind in _GLYPHS else 8)
    if fault:
        right -= (
            scene.text(right - 6, y, f"× {fault}", colour="wrong", size=11, anchor="end", bold=True)
            + 10
        )
    special = row.kind not in (*_PLAIN, "serial", "if", "while")
    note = " · ".join(
        filter(None, [row.kind * special, row.detail, f"line {row.line}" * bool(row.line)])
    )
    size = float(np.clip((right - left - 10) / (0.62 * max(1, len(row.text))), 9.5, 12))
    left += scene.text(
        left, y, row.text, right - left - 6, size=size, mono=True, bold=row.kind == "label"
    )
    if row.kind == "gone":
        scene.add("line", [x + 6, y, left + 2, y], "faint", role="removed")
    room = right - left - 18
    if room > 45:
        scene.text(
            right - 6, y, note, room, colour="ink" if special else "faint", size=10.5, anchor="end"
        )


def _compared(before: Sequence[Row], after: Sequence[Row]) -> tuple[list[Row], set[int]]:
    """The rows with those that were simply removed among them, and which are new or changed."""

    def texts(rows: Sequence[Row]) -> list[str]:
        # An allocation that only moves into a loop has changed too.
        return [f"{row.kind} {row.text} {row.depth * (row.kind == 'alloc')}" for row in rows]

    rows: list[Row] = []
    changed: set[int] = set()
    new = texts(after)
    for tag, a, b, start, end in SequenceMatcher(None, texts(before), new, False).get_opcodes():
        if tag == "delete":
            depth = after[start].depth if start < len(after) else 0
            gone = [row for row in before[a:b] if row.kind != "alloc" or row.text not in str(new)]
            rows += [Row(depth, "gone", row.text, detail="removed") for row in gone]
        elif tag != "equal":
            changed.update(range(len(rows), len(rows) + end - start))
        rows += after[start:end]
    return rows, changed
