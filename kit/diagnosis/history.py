"""The history of a cell in one logged trace: which cells it was made from, back to the inputs."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kit.nest.language import Array
from kit.trace.record import Flag, Trace, cell_name

_LONGEST = 100_000  # versions that one search visits
_BAD = Flag.UNDEFINED | Flag.FREED | Flag.OUTSIDE


def show(value: object) -> str:
    """The shortest text that tells a value from its neighbours in its own type."""
    return str(value).removesuffix(".0")


@dataclass(frozen=True)
class Version:
    """What a cell held at some time."""

    block: int
    cell: int
    wrote: int  # the time of the store; 0 if the program had not written it
    read: int  # the time of the load that saw it; 0 if it is seen from outside
    state: int
    value: np.generic

    @property
    def bad(self) -> bool:
        return bool(self.state & _BAD or not self.state & Flag.PRESENT)

    @property
    def lost(self) -> bool:
        return bool(self.state & (Flag.FREED | Flag.OUTSIDE))


class History:
    """`named` is a trace of the same program before lowering reshaped its buffers."""

    def __init__(self, trace: Trace, named: "History | None" = None) -> None:
        assert trace.log is not None
        self.trace, self.log, self.rows = trace, trace.log, trace.log.rows
        self.named = named
        self._times: dict[tuple[str, str], Array] = {}

    @cached_property
    def kinds(self) -> Array:
        """The first letter of each row's kind: r, w, a or f."""
        letters = np.array([site.kind[0] for site in self.trace.sites] or [" "], "S1")
        kinds = letters[self.log.site]
        kinds[0] = b" "
        return np.asarray(kinds)

    def times(self, name: str, kind: str) -> Array:
        """When the blocks of this name were read, written, allocated or freed."""
        if (name, kind) not in self._times:
            ours = np.array([block.name == name for block in self.trace.blocks])
            hits = (self.kinds == kind[0].encode()) & ours[self.rows["block"]]
            self._times[name, kind] = np.flatnonzero(hits)
        return self._times[name, kind]

    def at(self, time: int) -> Version:
        """What the load or store at `time` saw or left."""
        row, site = self.rows[time], self.trace.site_at(time)
        block, reads = int(row["block"]), site.kind == "read"
        value = np.array([row["bits"]]).view(site.dtype)[0]
        cell = int(row["offset"]) // self.trace.blocks[block].width
        wrote = int(row["link"]) if reads else time
        return Version(block, cell, wrote, time * reads, int(row["head"]) & 255, value)

    def output(self, name: str, flat: int) -> Version:
        cells = self.trace.outputs[name]
        block, cell, wrote, state = (
            int(x.flat[flat]) for x in (cells.block, cells.cell, cells.wrote, cells.state)
        )
        return Version(block, cell, wrote, 0, state, cells.values.flat[flat])

    def last(self, name: str, flat: int) -> Version | None:
        """What a cell of an output, or of any other buffer, holds in the end."""
        if cells := self.trace.outputs.get(name):
            return self.output(name, flat) if flat < cells.values.size else None
        named = self.named or self
        ours, theirs = self.times(name, "write"), named.times(name, "write")
        blocks = [k for k, x in enumerate(named.trace.blocks) if x.name == name]
        if not blocks or len(ours) != len(theirs):
            return None
        if len(times := named.writes(blocks[-1], flat, named.trace.duration)):
            return self.at(int(ours[np.searchsorted(theirs, times[-1])]))
        block = next((k for k, x in enumerate(self.trace.blocks) if x.name == name), 0)
        return Version(block, flat, 0, 0, 0, np.int8(0))

    def writes(self, block: int, cell: int, until: int) -> Array:
        """The times of the stores to a cell, over all lives of its block."""
        found = self.trace.blocks[block]
        times = self.times(found.name, "write")
        times = times[: np.searchsorted(times, until, "right")]
        rows = self.rows[times]
        landed = rows["head"] & (Flag.FREED | Flag.OUTSIDE) == 0
        here = (rows["block"] == block) & (rows["offset"] // found.width == cell)
        return np.asarray(times[landed & here])

    def born(self, block: int, time: int) -> int:
        """When the life of `block` that is current at `time` began."""
        times = self.times(self.trace.blocks[block].name, "alloc")
        times = times[(times <= time) & (self.rows["block"][times] == block)]
        return int(times[-1]) if len(times) else 0

    def parents(self, version: Version) -> list[Version]:
        if not version.wrote or version.lost:
            return []
        return [self.at(time) for time in self.log.sources(version.wrote)]

    def ancestry(self, version: Version) -> Iterator[tuple[Version, list[Version]]]:
        """Each version behind this one once, itself too, with its parents."""
        seen: set[tuple[int, int, int]] = set()
        stack = [version]
        while stack and len(seen) < _LONGEST:
            each = stack.pop()
            if (key := (each.block, each.cell, each.wrote)) not in seen:
                seen.add(key)
                parents = self.parents(each)
                yield each, parents
                stack.extend(reversed(parents))

    def is_input(self, version: Version) -> bool:
        return not version.wrote and self.trace.blocks[version.block].kind in ("argument", "global")

    def place(self, version: Version) -> tuple[str, int]:
        """The cell, in a form that two traces can compare."""
        return self.trace.blocks[version.block].name, version.cell

    def label(self, version: Version) -> str:
        """The cell as the user wrote it."""
        block = self.trace.blocks[version.block]
        blocks = self.named.trace.blocks if self.named else ()
        twin = next((x for x in blocks if x.name == block.name), None)
        if self.named and twin and twin.shape != block.shape:
            # Reshaping keeps the order of a buffer's accesses, so the n-th ones correspond.
            kind, time = ("write", version.wrote) if version.wrote else ("read", version.read)
            ours, theirs = self.times(block.name, kind), self.named.times(block.name, kind)
            if time and len(ours) == len(theirs):
                return self.named.label(self.named.at(int(theirs[np.searchsorted(ours, time)])))
            return f"{cell_name(block.name, block.shape, version.cell)} as lowered"
        return cell_name(block.name, block.shape, version.cell)
