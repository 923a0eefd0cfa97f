"""The loop nests of the source, and windows of their first iterations."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kit.errors import KitError, unknown
from kit.explain.history import History
from kit.nest.language import Array
from kit.views.plots.origins import Origins

Shape = tuple[int, int]  # how many down and across
Loops = tuple[int, ...]  # by their numbers in a trace, the outermost first
Plane = tuple[int, int] | None  # the source's loops down and across; None for a row per nest
MOST_STORES = 5000  # of a program whose stores are all looked at
_PROBE = 160  # iterations of each loop, in which to look for what a step moved
NARROWEST = 8  # points along a side of a window
WIDEST = 64


@dataclass(frozen=True, eq=False)
class SourceNest:
    """The source's stores that have the same loops around them."""

    source: Origins
    loops: Loops
    times: Array

    def holds(self, plane: Plane) -> bool:
        return plane is not None and set(plane) <= set(self.loops)

    def named(self, axes: tuple[str, str]) -> Plane:
        """Returns its loops with these names, or None if it lacks one."""
        every = self.source.history.trace.loops
        loops = {every[loop].name.removeprefix("%"): loop for loop in self.loops}
        down, across = (name.removeprefix("%") for name in axes)
        return (loops[down], loops[across]) if down in loops and across in loops else None

    @cached_property
    def indices(self) -> dict[int, Array]:
        """The index of each loop at each store."""
        return {loop: self.source.history.log.index(loop, self.times) for loop in self.loops}

    def along(self, free: Iterable[int]) -> Array:
        """Returns a mask of the stores at which every other loop is at its first index.

        It takes the last index instead if that gives more stores, as in a triangular nest.
        """
        first, last = np.ones((2, len(self.times)), bool)
        for loop in set(self.loops) - set(free):
            first &= self.indices[loop] == self.indices[loop][0]
            last &= self.indices[loop] == self.indices[loop][-1]
        return np.asarray(last if last.sum() > first.sum() else first)

    def corner(self, loops: Sequence[int], lengths: Sequence[int]) -> Array:
        """Returns the times of the stores in the first iterations of some loops."""
        mask = self.along(loops)
        inside = np.ones(int(mask.sum()), bool)
        for loop, length in zip(loops, lengths, strict=True):
            indices = self.indices[loop][mask]
            inside &= indices <= np.unique(indices)[:length][-1]
        return np.asarray(self.times[mask][inside])

    def spread(self, loops: Sequence[int], lengths: Sequence[int], count: int) -> Array:
        """Like `corner`, but of each loop it takes only `count` evenly spaced iterations."""
        times = self.corner(loops, lengths)
        indices = [self.source.history.log.index(loop, times) for loop in loops]
        kept = [np.isin(index, _spaced(np.unique(index), count)) for index in indices]
        return np.asarray(times[np.all(kept, axis=0)])

    def probes(self) -> Array:
        """Returns a few stores that show how a stage orders the loops.

        They are the first ones and the last along each loop alone, and the first store to each of
        the first cells. The store after that comes too, since it may be the first term of a sum.
        """
        _, firsts = np.unique(self.source.cells[self.times[: 1 << 17]], return_index=True)
        lines = [self.corner([loop], [_PROBE]) for loop in self.loops]
        lines += [self.times[self.along([loop])][-1:] for loop in self.loops]
        firsts = np.sort(firsts)[:WIDEST]
        seconds = (firsts + 1).clip(max=len(self.times) - 1)
        return np.concatenate([*lines, self.times[firsts], self.times[seconds]])


def _spaced(values: Array, count: int) -> Array:
    """Returns at most `count` evenly spaced values, with the first and the last."""
    return np.unique(values[np.linspace(0, len(values) - 1, count).round().astype(int)])


def wider_windows(
    nests: Sequence[SourceNest], plane: Plane, shape: Shape
) -> Iterator[tuple[Shape, Array]]:
    """Doubles a window until it holds the whole loops. Yields each one, and a few stores in it."""
    if plane:
        ends = [len(np.unique(nests[0].indices[loop])) for loop in plane]
    else:
        ends = [shape[0], max(len(nest.times) for nest in nests)]
    while shape[0] < ends[0] or shape[1] < ends[1]:
        shape = min(2 * shape[0], ends[0]), min(2 * shape[1], ends[1])
        if plane:
            yield shape, nests[0].spread(plane, shape, NARROWEST)
        else:
            rows = [_spaced(nest.times[: shape[1]], NARROWEST) for nest in nests]
            yield shape, np.sort(np.concatenate(rows))


def nests_of(source: Origins) -> list[SourceNest]:
    """Returns the source's nests that store something, the busiest first."""
    history = source.history
    sites = history.rows["head"][source.stores] >> 8
    sites_in: dict[Loops, list[int]] = {}
    for site in np.flatnonzero(np.bincount(sites)):
        sites_in.setdefault(history.trace.sites[site].loops, []).append(int(site))
    sites_in.pop((), None)
    nests = [
        SourceNest(source, x, source.stores[np.isin(sites, own)]) for x, own in sites_in.items()
    ]
    return sorted(nests, key=lambda nest: -len(nest.times))


def storing_to(source: History, nests: list[SourceNest], buffer: str | None) -> list[SourceNest]:
    """Returns the nests that store to a buffer. Raises KitError if there is none."""
    if not buffer:
        return nests
    found = [
        x for x in nests if np.isin(x.times[:MOST_STORES], source.times(buffer, "write")).any()
    ]
    if not found:
        raise KitError(f"no loop of the source stores to {buffer}, so it has no order to draw")
    return found


def inside_both(
    source: History, nests: list[SourceNest], axes: tuple[str, str]
) -> list[SourceNest]:
    """Returns the nests that have loops with these names. Raises KitError if there is none."""
    down, across = (name.removeprefix("%") for name in axes)
    names = list(dict.fromkeys(x.name.removeprefix("%") for x in source.trace.loops if x.name))
    for name in (down, across):
        if name not in names:
            raise unknown("loop of the source", name, names)
    if down == across:
        raise KitError(f"the two axes must differ, and both are {down}")
    found = [nest for nest in nests if nest.named(axes)]
    if not found:
        raise KitError(f"no store of the source is inside both {down} and {across}")
    return found
