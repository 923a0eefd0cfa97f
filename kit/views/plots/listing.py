"""A stage's loop nest as rows, with what the stage changed and where it faults."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from typing import Any

from kit.model.evidence import SOURCE, Recording
from kit.nest.printer import Row
from kit.text import reasons
from kit.text.places import after
from kit.trace.record import Event
from kit.words import capitalised, counted

_MOST_ROWS = 300
_STATEMENTS = ("store", "alloc", "free", "other", "label", "output", "gone")  # they have no body
FAULTS = {
    Event.EARLY_READ: "reads too early",
    Event.OUTSIDE: "out of bounds",
    Event.FREED: "uses freed memory",
    Event.RACE: "races",
    Event.UNORDERED: "races",
    Event.DIVERGENCE: "only some threads come here",
    Event.UNDEFINED_CHOICE: "decides on an undefined value",
    Event.DIVISION: "divides by zero, or overflows",
    Event.ASSERTION: "does not hold",
    Event.RUNAWAY_BOUND: "runs too long on generated inputs",
    Event.BAD_FREE: "frees what it may not",
    Event.CONSTANT_WRITE: "writes a constant",
    Event.POISON: "makes an undefined value",
    Event.PROMISE: "breaks a promise",
    Event.PRECONDITION: "needs other inputs",
}


@dataclass(frozen=True)
class Listing:
    """The rows to show. One that the stage removed is among them, with the kind "gone"."""

    title: str
    rows: Sequence[Row]
    changed: set[int]  # the numbers of the rows that are new or changed
    faults: list[str]  # for each row; empty if it has none


def listing_of(recording: Recording, before: Recording | None, label: str, blamed: bool) -> Listing:
    """Returns a stage's rows, compared with the stage `before` it. If `blamed`, with its faults.

    `label` names the step or the pass that made the stage.
    """
    if not recording.rows:
        problem = reasons.describe(recording.problem)
        return Listing(problem or "This stage has no loops or stores.", (), set(), [])
    old_rows = before.rows if before and before.rows else recording.rows
    rows, changed = _compare(old_rows[:_MOST_ROWS], recording.rows[:_MOST_ROWS])
    left_out = len(recording.rows) - _MOST_ROWS
    if left_out > 0:
        rows.append(Row(0, "other", f"and {left_out} more lines"))
    trace = recording.traced.trace if recording.traced and blamed else None
    events = {trace.sites[x.site].key: x.event for x in trace.mishaps} if trace else {}
    faults = [next((FAULTS[events[key]] for key in row.keys if key in events), "") for row in rows]
    if before and before.rows:
        only_moves = _texts(recording.rows) <= _texts(old_rows)
        title = f"{label} {_describe_change(rows, changed, only_moves)}"
    elif recording.name == SOURCE.name:
        title = "The source"
    else:
        title = capitalised(after(label))
    return Listing(title, rows, changed, faults)


def before_and_after(before: Recording, later: Recording, label: str) -> tuple[Listing, Listing]:
    """Returns the rows on both sides of a step. Each side marks those that the other lacks."""
    old = _without_removed(listing_of(before, later, label, blamed=False))
    new = _without_removed(listing_of(later, before, label, blamed=False))
    if old.rows:
        # Keys belong to one stage, and the time slider is about the later one.
        old = replace(old, title="Before", rows=[replace(x, keys=frozenset()) for x in old.rows])
    if new.rows:
        is_same = old.rows and not old.changed and not new.changed
        ending = ", which leaves the nest as it was" if is_same else ""
        new = replace(new, title=capitalised(after(label)) + ending)
    return old, new


def _without_removed(listing: Listing) -> Listing:
    kept = [number for number, row in enumerate(listing.rows) if row.kind != "gone"]
    return Listing(
        listing.title,
        [listing.rows[number] for number in kept],
        {position for position, number in enumerate(kept) if number in listing.changed},
        [listing.faults[number] for number in kept],
    )


def has_body(row: Row) -> bool:
    """Whether the row is the head of a loop or a branch."""
    return row.kind not in _STATEMENTS


def remark(row: Row) -> str:
    """Returns the small text beside a row: an unusual kind of loop, its detail and its line."""
    kind = "" if row.kind in (*_STATEMENTS, "serial", "if", "while") else row.kind
    if row.text.startswith(f"for {kind} in"):  # lowering names a GPU's loop after its axis
        kind = ""
    line = f"line {row.line}" if row.line else ""
    lanes = f"first of {row.lanes} lanes" if row.lanes > 1 else ""
    return " · ".join(filter(None, [kind, lanes, row.detail, line]))


def _texts(rows: Sequence[Row]) -> Counter[tuple[str, str]]:
    """Returns the rows of a nest, apart from where they stand."""
    return Counter((row.kind, row.text) for row in rows)


def _describe_change(rows: list[Row], changed: set[int], only_moves: bool) -> str:
    counts = {
        "moves" if only_moves else "adds or changes": len(changed),
        "removes": sum(row.kind == "gone" for row in rows),
    }
    phrases = [f"{verb} {counted(count, 'line')}" for verb, count in counts.items() if count]
    return " and ".join(phrases) or "leaves the nest as it was"


def _compare(old: Sequence[Row], new: Sequence[Row]) -> tuple[list[Row], set[int]]:
    """Returns the new rows with the removed ones among them, and which are new or changed."""

    def keys(rows: Sequence[Row]) -> list[tuple[str, str, int]]:
        # An allocation that only moves into a loop has changed too.
        return [(row.kind, row.text, row.depth if row.kind == "alloc" else 0) for row in rows]

    allocations = {row.text for row in new if row.kind == "alloc"}
    rows: list[Row] = []
    changed: set[int] = set()
    matcher = SequenceMatcher(None, keys(old), keys(new), autojunk=False)
    loses_rows = _texts(old) - _texts(new)
    moved = _moved(old, new, matcher)
    for tag, old_start, old_end, start, end in matcher.get_opcodes():
        above: list[Row] = []
        below: list[Row] = []
        if tag in ("delete", "replace") and loses_rows:
            above, below = _unpaired(old[old_start:old_end], new[start:end])
        rows += _as_removed(above, _depth_at(new, start), allocations)
        if tag != "equal":
            changed.update(range(len(rows), len(rows) + end - start))
        else:
            changed.update(len(rows) + k - start for k in range(start, end) if k in moved)
        rows += new[start:end]
        rows += _as_removed(below, _depth_at(new, end), allocations)
    return rows, changed


def _depth_at(rows: Sequence[Row], number: int) -> int:
    return rows[number].depth if number < len(rows) else 0


def _as_removed(rows: Sequence[Row], depth: int, allocations: set[str]) -> list[Row]:
    """Returns some old rows as removed ones, except the `allocations`, which have only moved."""
    gone = (row for row in rows if row.kind != "alloc" or row.text not in allocations)
    return [Row(depth, "gone", row.text, detail="removed") for row in gone]


def _unpaired(old: Sequence[Row], new: Sequence[Row]) -> tuple[list[Row], list[Row]]:
    """Returns the old rows that no new one replaces: those to show above the new ones, and below.

    Each new row replaces the one that is most like it.
    """
    if len(old) <= len(new):
        return [], []
    left = dict(enumerate(old))
    for row in new:
        likeness = {number: _likeness(row, each) for number, each in left.items()}
        del left[max(likeness, key=likeness.__getitem__)]
    last_replaced = max(set(range(len(old))) - left.keys(), default=len(old))
    above = [row for number, row in left.items() if number < last_replaced]
    return above, [row for number, row in left.items() if number > last_replaced]


def _likeness(first: Row, second: Row) -> tuple[bool, bool, float]:
    """Returns how alike two rows are: in having a body, in their buffer, and in their text."""
    same_buffer = first.text.partition("[")[0] == second.text.partition("[")[0]
    similarity = SequenceMatcher(None, first.text, second.text).ratio()
    return has_body(first) == has_body(second), same_buffer, similarity


def _moved(old: Sequence[Row], new: Sequence[Row], matcher: "SequenceMatcher[Any]") -> set[int]:
    """Returns the new rows that have entered or left a loop or a branch which both stages have."""
    twins = {a + k: b + k for a, b, size in matcher.get_matching_blocks() for k in range(size)}
    kept = set(twins.values())
    return {
        twin
        for number, twin in twins.items()
        if {twins[x] for x in _around(old, number) if x in twins} != kept & _around(new, twin)
    }


def _around(rows: Sequence[Row], number: int) -> set[int]:
    """Returns the numbers of the rows whose bodies hold a row."""
    found = set()
    depth = rows[number].depth
    for earlier in reversed(range(number)):
        if rows[earlier].depth < depth:
            found.add(earlier)
            depth = rows[earlier].depth
    return found
