"""Finds some stores of the source in later stages, with the order and the tiles of each stage."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from kit.explain.history import History
from kit.nest.language import Array
from kit.views.plots.dependences import (
    Store,
    first_stores_to,
    recomputed,
    regrouped,
    reversed_dependences,
    stores,
    stores_like,
    swaps_updates,
    times_in_stage,
)
from kit.views.plots.origins import Origins
from kit.views.plots.source_nests import Plane

Point = tuple[int, int]  # a row and a column
SOURCE, BEFORE, AFTER = range(3)  # the stages that are compared


@dataclass(frozen=True)
class Visits:
    """How one stage goes through the points."""

    path: list[Point]  # in the order of their first visits
    # Neighbours that lie in different tiles, with 0 for the outermost tiles, 1 for those in them…
    edges: dict[tuple[Point, Point], int]


class Sample:
    """Some stores of the source, with the time at which each stage makes them."""

    def __init__(
        self, stages: Sequence[Origins], times: Array, is_all: bool, is_right: bool
    ) -> None:
        self.is_right = is_right
        self.histories = [stage.history for stage in stages]
        source = stages[SOURCE]
        self.stores = stores(source, times)
        self.loops = {x: source.history.trace.site_at(x.time).loops for x in self.stores}
        # Stores that touch the same cells are told apart by counting, so none may be left out.
        with_twins = self.stores
        if not is_all:
            with_twins = stores(source, np.union1d(times, stores_like(source, self.stores)))
        found = {id(source): {store: store.time for store in self.stores}}
        guessed: set[Store] = set()
        self.repeated: set[Store] = set()  # those that AFTER makes more often than the source
        for stage in stages:
            if id(stage) not in found:
                own = stores(stage, stage.stores if is_all else stores_like(stage, self.stores))
                found[id(stage)] = self._times_in(stage, own, with_twins, is_all)
                if stage is stages[AFTER]:
                    guessed = regrouped(with_twins, own)
                    self.repeated = recomputed(with_twins, own)
        self.times = [found[id(stage)] for stage in stages]
        flipped = reversed_dependences(self.stores, self.times[AFTER])
        self.flipped = [] if is_right else [x for x in flipped if guessed.isdisjoint(x)]
        # A sum's updates may come in any order, but a wrong program's may be no sum's.
        is_harmless = is_right or not swaps_updates(self.stores, self.times[AFTER])
        self.keeps_dependences = is_all and not flipped and is_harmless

    def _times_in(
        self, stage: Origins, own: list[Store], source: list[Store], is_all: bool
    ) -> dict[Store, int]:
        """Returns when a stage makes some stores of the source. Its `own` are those to look at."""

        def merged() -> list[Store]:
            return own if is_all else stores(stage, first_stores_to(stage, self.stores))

        return times_in_stage(source, own, merged, self.is_right)

    def points(self, plane: Plane) -> dict[Store, Point]:
        """Returns where to draw each store that lies in a plane."""
        if not plane:
            return self._points_by_nest()
        inside = [store for store in self.stores if set(plane) <= set(self.loops[store])]
        times = np.array([store.time for store in inside], int)
        indices = [self.histories[SOURCE].log.index(loop, times) for loop in plane]
        rows, columns = (np.unique(index, return_inverse=True)[1].tolist() for index in indices)
        return dict(zip(inside, zip(rows, columns, strict=True), strict=True))

    def _points_by_nest(self) -> dict[Store, Point]:
        """Gives each outermost loop a row, and each of its iterations a column.

        Iterations that start by storing to the same cell share one, as the terms of a sum do.
        They do not if a dependence is reversed, which may be between two of them.
        """
        places = _places(self.histories[SOURCE], [store.time for store in self.stores])
        first_cells: dict[object, int] = {}  # by iteration
        rows: dict[int, dict[object, int]] = {}  # for each outermost loop, its columns
        points = {}
        for store, iteration in zip(self.stores, places, strict=True):
            outermost = self.loops[store][0]
            columns = rows.setdefault(outermost, {})
            key = iteration if self.flipped else first_cells.setdefault(iteration, store.writes)
            points[store] = list(rows).index(outermost), columns.setdefault(key, len(columns))
        return points

    def visits(self, points: dict[Store, Point], stage: int) -> Visits:
        """Returns how a stage goes through some points."""
        visits = self._visits(points, stage)
        # Where a row of points runs on into the source's next outer iteration, no tile ends.
        own_ends = self._visits(points, SOURCE).edges
        return Visits(visits.path, {k: x for k, x in visits.edges.items() if k not in own_ends})

    def _visits(self, points: dict[Store, Point], stage: int) -> Visits:
        """Returns a stage's path, with an edge wherever one of its outer loops takes a step.

        A sum counts as visited at its first term, since a step may move its initial store.
        """
        times = self.times[stage]
        first: dict[Point, int] = {}
        for store in sorted(
            points.keys() & times.keys(), key=lambda x: (not x.updates, times[x], x.time)
        ):
            first.setdefault(points[store], times[store])
        path = sorted(first, key=lambda point: (first[point], point))
        places = _places(self.histories[stage], [first[point] for point in path])
        # Tiles do not reach from one of the source's nests into another.
        nest_at = {point: self.loops[store][0] for store, point in points.items()}
        by_nest: dict[int, dict[Point, Place]] = {}
        for point, place in zip(path, places, strict=True):
            by_nest.setdefault(nest_at[point], {})[point] = place
        return Visits(path, {k: x for own in by_nest.values() for k, x in _edges(own).items()})

    def change_rank(self, points: dict[Store, Point]) -> int:
        """Ranks how much of a change some points show.

        It is 4 if this step reorders the points, and 3 if it tiles them. It is 2 if earlier steps
        reorder the points, 1 if earlier steps tile them, and otherwise 0.
        """
        last = self.visits(points, AFTER)
        changes = (change_between(self.visits(points, stage), last) for stage in (BEFORE, SOURCE))
        shown = [part for change in changes for part in change]
        return next((len(shown) - rank for rank, part in enumerate(shown) if part), 0)

    def turns_of_nests(self, stage: int) -> list[int]:
        """Returns the source's outermost loops, in the order in which a stage works on them."""
        known = [x for x in self.stores if x in self.times[stage] and x in self.times[AFTER]]
        in_order = sorted(known, key=self.times[stage].__getitem__)
        return [loop for loop, _ in groupby(self.loops[store][0] for store in in_order)]


Place = tuple[tuple[int, int], ...]  # each loop around a store, with its index


def _places(history: History, times: Sequence[int]) -> list[Place]:
    """Returns where in its loops a trace is at some times."""
    loops_at = [history.trace.site_at(time).loops for time in times]
    every = {loop for loops in set(loops_at) for loop in loops}
    indices = {loop: history.log.index(loop, np.array(times)).tolist() for loop in every}
    return [tuple((x, indices[x][k]) for x in loops) for k, loops in enumerate(loops_at)]


def _edges(places: dict[Point, Place]) -> dict[tuple[Point, Point], int]:
    """Returns the neighbours that lie in different tiles, with the tiles' level.

    Within a tile, an inner loop takes the step from one point to the next. At an edge, a loop
    further out does.
    """
    edges: dict[tuple[Point, Point], int] = {}
    for down, across in ((1, 0), (0, 1)):
        depths = {}
        for (row, column), place in places.items():
            neighbour = row + down, column + across
            if neighbour in places:
                depths[(row, column), neighbour] = _shared_length(place, places[neighbour])
        outer = sorted(set(depths.values()))[:-1]
        edges |= {pair: outer.index(depth) for pair, depth in depths.items() if depth in outer}
    return edges


def _shared_length(first: Place, second: Place) -> int:
    """Returns how many of the outer loops are the same, and at the same index."""
    differing = (k for k, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differing, min(len(first), len(second)))


def change_between(before: Visits, after: Visits) -> tuple[bool, int]:
    """Returns whether the points' order differs, and along how many sides the tiles do."""
    common = set(before.path) & set(after.path)
    first, second = ([point for point in x.path if point in common] for x in (before, after))
    sides = {
        int(a[0] == b[0]) for a, b in before.edges.keys() ^ after.edges.keys() if {a, b} <= common
    }
    return first != second, len(sides)
