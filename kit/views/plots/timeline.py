"""One buffer's accesses in a logged trace, indexed so that any moment is quick to draw."""

from dataclasses import dataclass, field, replace
from enum import IntEnum
from math import ceil
from typing import Any

import numpy as np

from kit.explain.history import History
from kit.nest.language import RELAID, Array
from kit.trace.record import RACES, Allocation, Flag, Trace

_NEVER = np.iinfo("i4").max


class Kind(IntEnum):
    """The kind of an access. From EARLY on, it is a fault."""

    WRITE = 0
    READ = 1
    EARLY = 2  # a read before any write
    FREED = 3
    OUTSIDE = 4
    RACE = 5


class State(IntEnum):
    """The state of a cell. Where cells share a pixel, the highest shows."""

    UNWRITTEN = 0
    INPUT = 1
    READ = 2
    WRITTEN = 3
    REWRITTEN = 4
    FREED = 5
    EARLY = 6
    AFTER_FREE = 7
    RACE = 8
    OUTSIDE = 9
    MARGIN = 10  # drawn beside the buffer, and not touched


STATE_AFTER_FAULT = {
    Kind.EARLY: State.EARLY,
    Kind.FREED: State.AFTER_FREE,
    Kind.OUTSIDE: State.OUTSIDE,
    Kind.RACE: State.RACE,
}


@dataclass(frozen=True)
class Life:
    """One allocation of a buffer, and the times at which it starts and ends."""

    block: Allocation
    born: int
    freed: int  # by a dealloc; _NEVER otherwise
    ends: int  # when the next life starts


@dataclass
class Timeline:
    """The accesses and allocations of one buffer, in order."""

    name: str
    times: Array  # of each access
    cells: Array  # the flat number of the cell that it touches
    kinds: Array  # its Kind
    births: Array  # the time of each allocation
    frees: Array  # the time of each dealloc
    block_numbers: Array  # for each birth, its place in `trace.blocks`
    trace: Trace
    cache: dict[object, Any] = field(default_factory=dict)

    def life(self, time: int) -> Life:
        """Returns the latest allocation by `time`, or else the first one."""
        number = max(0, int(np.searchsorted(self.births, time, "right")) - 1)
        born = int(self.births[number])
        ends = int(self.births[number + 1]) if number + 1 < len(self.births) else _NEVER
        next_free = int(np.searchsorted(self.frees, born))
        is_freed = next_free < len(self.frees) and self.frees[next_free] < ends
        freed = int(self.frees[next_free]) if is_freed else _NEVER
        return Life(self.trace.blocks[self.block_numbers[number]], born, freed, ends)

    def span(self, life: Life) -> slice:
        """Returns which of the accesses happen during a life."""
        return slice(*np.searchsorted(self.times, [life.born, life.ends]))

    def touches(self, life: Life, cell: int) -> Array:
        """Returns the times of the accesses to one cell."""
        span = self.span(life)
        return np.asarray(self.times[span][self.cells[span] == cell])

    def drawn_shape(self, life: Life) -> tuple[int, ...]:
        """Returns the buffer's shape, or of a huge one only the part that is used."""
        size = _drawn_size(life.block, self.cells)
        return life.block.shape if size == life.block.size else (size,)

    def states(self, time: int) -> tuple[Life, int, Array]:
        """Returns the current life, the margin before it, and each cell's state with margins."""
        life = self.life(time)
        cached = self.cache.get("first times")
        if not cached or cached[0] != life.born:
            cached = self.cache["first times"] = life.born, *self._first_times(life)
        _, margin, first_times = cached
        states = np.zeros(len(first_times[State.WRITTEN]), "i1")
        for state, first in first_times.items():
            states[first <= time] = state
        return life, margin, states

    def _margins(self, life: Life) -> tuple[int, int]:
        """Returns how many cells to draw before and after the buffer.

        These are whole rows, enough for the accesses that fall just outside.
        """
        touched = self.cells[self.span(life)]
        size = life.block.size
        rows = life.block.shape[0] if life.block.shape else 1
        row_size = max(1, size // max(1, rows))
        most_rows = max(2, 8 // row_size)

        def whole_rows(cells: int) -> int:
            return row_size * min(most_rows, max(0, ceil(cells / row_size)))

        before = -int(touched.min(initial=0))
        after = int(touched.max(initial=-1)) + 1 - size
        return whole_rows(before), whole_rows(after)

    def _first_times(self, life: Life) -> tuple[int, dict[State, Array]]:
        """Returns the margin before the buffer, and when each cell enters each state."""
        before, after = self._margins(life)
        size = before + _drawn_size(life.block, self.cells) + after
        span = self.span(life)
        times, kinds = self.times[span], self.kinds[span]
        cells = (self.cells[span] + before).clip(0, max(0, size - 1))

        def first(mask: Array) -> Array:
            found = np.full(max(size, 1), _NEVER, "i4")
            np.minimum.at(found, cells[mask], times[mask])
            return found

        written = first(kinds == Kind.WRITE)
        first_times = {
            State.INPUT: np.array(0 if self._is_input(life.block) else _NEVER),
            State.READ: first(kinds == Kind.READ),
            State.WRITTEN: written,
            State.REWRITTEN: first((kinds == Kind.WRITE) & (times > written[cells])),
            State.FREED: np.array(life.freed),
        }
        for kind, state in STATE_AFTER_FAULT.items():
            if (kinds == kind).any():
                first_times[state] = first(kinds == kind)
        return before, first_times

    def _is_input(self, block: Allocation) -> bool:
        """Whether a buffer has values from the start."""
        if block.kind in ("global", "constant") or block.read_initial:
            return True
        if block.name.endswith(RELAID):
            return Kind.WRITE not in self.kinds
        at_end = self.trace.outputs.get(block.name) if block.kind == "argument" else None
        return bool(at_end and (at_end.has(Flag.PRESENT) & ~at_end.has(Flag.WRITTEN)).all())


def _drawn_size(block: Allocation, cells: Array) -> int:
    """Returns how many cells to draw. Lowering may ask for 2**31 cells and use a thousand."""
    return block.size if block.size <= 1 << 24 else int(cells.max(initial=0)) + 1


def buffers(history: History) -> list[str]:
    """Returns the names of the buffers that can be drawn, in the order of their allocation."""
    own = (x for x in history.trace.blocks[1:] if x.kind != "printed" and x.scope != "registers")
    names = dict.fromkeys(x.name for x in own)
    # Only the kit's own loops touch a parameter that has a copy in a new layout.
    return [name for name in names if name + RELAID not in names]


def timeline_of(history: History, name: str, blamed: bool = True) -> Timeline:
    """Returns a buffer's timeline. Unless `blamed`, an access that faults looks like any other."""
    cache: dict[tuple[str, bool], Timeline] = history.log.indexes.setdefault(Timeline, {})
    if (name, blamed) not in cache:
        cache[name, blamed] = _build(history, name, blamed)
    return cache[name, blamed]


def _build(history: History, name: str, blamed: bool) -> Timeline:
    trace = history.trace
    writes = history.times(name, "write")
    times = np.sort(np.concatenate([history.times(name, "read"), writes]), kind="stable")
    flags = history.rows["head"][times].astype("u1")
    number = next(k for k, block in enumerate(trace.blocks) if k and block.name == name)
    block = trace.blocks[number]
    is_added = np.array([site.is_added for site in trace.sites])[history.rows["head"][times] >> 8]
    harmless = np.full(len(times), not blamed or trace.starts_undefined(number))
    if block.kind == "argument":  # the kit's own copy of an output reads what is not there yet
        harmless |= is_added
    kinds = np.where(flags & int(Flag.PRESENT) | harmless, Kind.READ, Kind.EARLY).astype("i1")
    kinds[np.searchsorted(times, writes)] = Kind.WRITE
    if blamed:
        kinds[flags & int(Flag.FREED) > 0] = Kind.FREED
        kinds[flags & int(Flag.OUTSIDE) > 0] = Kind.OUTSIDE
        races = [incident.time for incident in trace.incidents if incident.event in RACES]
        kinds[np.isin(times, races)] = Kind.RACE
    # The kit's own reads of what the program wrote, as of a returned buffer, would only distract.
    is_written = flags & int(Flag.WRITTEN) > 0
    is_shown = ~(is_added & is_written) | (kinds != Kind.READ)
    if name.endswith(RELAID):  # the kit fills it and empties it
        is_shown = ~is_added | (kinds >= Kind.EARLY)
    times, kinds = times[is_shown], kinds[is_shown]
    cells = history.rows["offset"][times] // block.width
    # A buffer that goes out of scope keeps showing its last contents.
    frees = history.times(name, "free") if block.kind == "heap" else times[:0]
    births = history.times(name, "alloc")
    block_numbers = history.rows["block"][births]
    # The log keeps this timeline. A way back to that very log would keep both from being freed.
    trace = replace(trace, log=replace(history.log, indexes={}))
    return Timeline(name, times.astype("i4"), cells, kinds, births, frees, block_numbers, trace)


def moment(time: int, trace: Trace) -> str:
    """Returns the words for a time of a trace, with which a title begins."""
    return "At the end" if time >= trace.duration else f"At time {time}"
