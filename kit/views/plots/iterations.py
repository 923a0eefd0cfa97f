"""Chooses the iterations of the source whose order to draw."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from kit.explain.history import History
from kit.views.plots.dependences import Dependence, Store, is_late_init
from kit.views.plots.origins import Origins
from kit.views.plots.source_nests import (
    MOST_STORES,
    NARROWEST,
    WIDEST,
    Loops,
    Plane,
    Shape,
    SourceNest,
    inside_both,
    nests_of,
    storing_to,
    wider_windows,
)
from kit.views.plots.visits import AFTER, BEFORE, SOURCE, Point, Sample, Visits, change_between

_MOST_NESTS = 8  # of a longer one
_ALL_DRAWN = 16  # points along a side that needs no window


@dataclass(frozen=True)
class TwoLoops:
    """The axes of a window are two loops of one nest."""

    down: str
    across: str
    buffers: list[str]  # that the nest stores to; empty if the source has no other nest


@dataclass(frozen=True)
class RowPerNest:
    """Each nest of the source is a row of the window, and its iterations go across."""

    buffers: list[str]  # that each row stores to


@dataclass(frozen=True)
class Window:
    """The first iterations of two loops, as each stage visits them."""

    axes: TwoLoops | RowPerNest
    shape: Shape
    visits: Sequence[Visits]  # of SOURCE, BEFORE and AFTER
    arrows: set[tuple[Point, Point]]  # the dependences that AFTER reverses
    erased: set[Point]  # where AFTER updates a cell, and only later gives it its first value
    repeated: set[Point]  # which AFTER computes more than once
    reversed_count: int | None  # among the stores that were looked at; None if it cannot be told
    is_part: bool  # the loops go on beyond it
    pins_loops: bool  # only one iteration of each other loop is drawn
    saw_all: bool  # every store of the program was looked at
    span: Shape | None  # the iterations over which the points are spread, if some are left out


def axis_names(source: History) -> list[str]:
    """Returns the names of the source's loops around its stores, which a user may choose from."""
    trace = source.trace
    loops = (loop for site in trace.sites if site.kind == "write" for loop in site.loops)
    return list(dict.fromkeys(filter(None, (trace.loops[loop].name for loop in loops))))


def window(
    histories: Sequence[History], axes: tuple[str, str] | None, buffer: str | None, is_right: bool
) -> Window | None:
    """Returns what to draw of SOURCE, BEFORE and AFTER. None if the source stores in no loop.

    Without `axes`, it chooses those that the step moved, in a nest that stores to `buffer`.
    If the program `is_right`, what looks like a reversed dependence is not held against it: stores
    are matched by their cells, which misleads once a step has regrouped a sum.
    """
    source = histories[SOURCE]
    by_trace = {id(each.trace): each for each in histories}
    origins = {key: Origins(each, source) for key, each in by_trace.items()}
    stages = [origins[id(each.trace)] for each in histories]
    nests = nests_of(stages[SOURCE])
    if not nests:
        return None
    candidates = storing_to(source, nests, buffer)
    if axes:
        candidates = inside_both(source, candidates, axes)
    saw_all = all(len(stage.stores) <= MOST_STORES for stage in stages)
    if saw_all:
        times = np.sort(np.concatenate([nest.times for nest in nests]))
    else:
        times = np.unique(np.concatenate([nest.probes() for nest in candidates[:_MOST_NESTS]]))
    sample = Sample(stages, times, saw_all, is_right)
    remaining = {sample.loops[store] for store in sample.stores if store in sample.times[AFTER]}
    candidates = [nest for nest in candidates if nest.loops in remaining] or candidates
    plane = candidates[0].named(axes) if axes else _telling_plane(sample, candidates[:_MOST_NESTS])
    points = sample.points(plane)
    extents = _extents(points)
    rows, columns = (_side(sample, plane, side, extents[side]) for side in (0, 1))
    to_show = sample.change_rank(points)
    own_nests = [next(x for x in candidates if x.holds(plane))] if plane else nests[:_MOST_NESTS]
    if plane and not saw_all:
        sample = Sample(stages, own_nests[0].corner(plane, (rows, columns)), saw_all, is_right)
        points = sample.points(plane)
    points = {x: at for x, at in points.items() if at[0] < rows and at[1] < columns}
    counted = sample
    span = None
    if sample.change_rank(points) < to_show and not _arrows(points, sample.flipped):
        for lengths, times in wider_windows(own_nests, plane, (rows, columns)):
            wider = Sample(stages, times, False, is_right)
            if wider.change_rank(wider.points(plane)) >= to_show:
                sample = wider
                points = wider.points(plane)
                rows, columns = _extents(points)
                span = lengths if plane else (rows, lengths[1])
                counted = counted if saw_all else wider
                break
    drawn: TwoLoops | RowPerNest
    if plane:
        down, across = (source.trace.loops[loop].name or "loop" for loop in plane)
        has_other_nests = len({nest.loops[0] for nest in nests}) > 1
        drawn = TwoLoops(down, across, _written(source, points) if has_other_nests else [])
    else:
        in_rows = ([x for x, at in points.items() if at[0] == row] for row in range(rows))
        drawn = RowPerNest(["/".join(_written(source, own)) for own in in_rows if own])
    return Window(
        drawn,
        (rows, columns),
        [sample.visits(points, stage) for stage in (SOURCE, BEFORE, AFTER)],
        _arrows(points, sample.flipped),
        {head for _, head in _arrows(points, list(filter(is_late_init, sample.flipped)))},
        {points[store] for store in sample.repeated & points.keys()},
        len(counted.flipped) if counted.flipped or counted.keeps_dependences else None,
        is_part=(not saw_all and not plane) or (rows, columns) != extents,
        pins_loops=bool(plane and not saw_all and len(own_nests[0].loops) > len(plane)),
        saw_all=saw_all,
        span=span,
    )


def _written(source: History, made: Iterable[Store]) -> list[str]:
    """Returns the names of the buffers that some of the source's stores write."""
    blocks = np.unique(source.rows["block"][[store.time for store in made]])
    return list(dict.fromkeys(source.trace.blocks[number].name for number in blocks))


def _extents(points: dict[Store, Point]) -> Shape:
    """Returns how many rows and columns the points take."""
    rows, columns = zip(*points.values(), strict=True)
    return max(rows) + 1, max(columns) + 1


def _arrows(points: dict[Store, Point], flipped: list[Dependence]) -> set[tuple[Point, Point]]:
    """Returns the reversed dependences that lead from one point to another."""
    ends = ((points[a], points[b]) for a, b in flipped if a in points and b in points)
    return {(tail, head) for tail, head in ends if tail != head}


def _planes(sample: Sample, loops: Loops) -> Iterator[tuple[int, int]]:
    """Yields the pairs among some loops that have several iterations, the outer ones first."""
    times = np.array([store.time for store in sample.stores if sample.loops[store] == loops], int)
    log = sample.histories[SOURCE].log
    return combinations([loop for loop in loops if len(np.unique(log.index(loop, times))) > 1], 2)


def _telling_plane(sample: Sample, nests: Sequence[SourceNest]) -> Plane:
    """Returns the plane that shows most: a reversed dependence, or else what the step changed.

    If the step changed nothing in the order, it shows what the steps before it did.
    """
    if sample.flipped:
        if any(sample.loops[a][0] != sample.loops[b][0] for a, b in sample.flipped):
            return None
        counts = Counter(sample.loops[second] for _, second in sample.flipped)
        troubled, _ = counts.most_common(1)[0]
        if any(nest.loops == troubled for nest in nests):
            return max(
                _planes(sample, troubled),
                key=lambda plane: bool(_arrows(sample.points(plane), sample.flipped)),
                default=None,
            )
    planes = list(dict.fromkeys(plane for nest in nests for plane in _planes(sample, nest.loops)))
    points = {plane: sample.points(plane) for plane in planes}
    after = {plane: sample.visits(points[plane], AFTER) for plane in planes}
    for earlier in (BEFORE, SOURCE):
        changes = {x: change_between(sample.visits(points[x], earlier), after[x]) for x in planes}
        best = max(planes, key=changes.__getitem__, default=None)
        is_moved, newly_tiled = changes[best] if best else (False, 0)
        if not is_moved and sample.turns_of_nests(earlier) != sample.turns_of_nests(AFTER):
            return None
        if is_moved or newly_tiled:
            return best
    return next(_planes(sample, nests[0].loops), None)


def _side(sample: Sample, plane: Plane, side: int, extent: int) -> int:
    """Returns how many points to draw down (side 0) or across (1): two tiles, if they fit."""
    if extent <= _ALL_DRAWN:
        return extent
    tiles: dict[int, int] = {}  # the length of the first tile of each level
    for (near, far), level in sample.visits(sample.points(plane), AFTER).edges.items():
        if near[side] != far[side]:
            tiles[level] = min(far[side], tiles.get(level, extent))
    tile = max((length for length in tiles.values() if length < WIDEST), default=0)
    least = _ALL_DRAWN if sample.flipped or not plane else NARROWEST
    return min(extent, WIDEST, max(least, 2 * tile))
