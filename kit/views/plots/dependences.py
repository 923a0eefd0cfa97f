"""The stores of a trace, and the pairs of them that must keep their order."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np

from kit.nest.language import Array
from kit.views.plots.origins import BUFFER_SHIFT, Origins

_DEEPEST_VALUE = 12  # operations that a quick search follows back from a store
_MOST_FLOWS = 1 << 22  # that it follows at once
_MOST_ALIKE = 20_000  # stores that it returns
_MOST_FIRST = 8192


@dataclass(frozen=True)
class Store:
    """One execution of a statement, known by the cells that it touches."""

    time: int
    writes: int  # a cell, as `Origins` numbers it
    reads: frozenset[int]
    outer: frozenset[int]  # the cells of parameters among all those

    @property
    def updates(self) -> bool:
        """Whether it reads the cell that it writes."""
        return self.writes in self.reads


Dependence = tuple[Store, Store]  # the first must run before the second


def stores(stage: Origins, times: Array) -> list[Store]:
    """Returns the stores at these times."""
    found = []
    for time in times.tolist():
        writes = int(stage.cells[time])
        reads = frozenset(stage.cells[stage.history.log.sources(time)].tolist())
        outer = frozenset(x for x in reads | {writes} if x >> BUFFER_SHIFT in stage.parameters)
        found.append(Store(time, writes, reads, outer))
    return found


def stores_like(stage: Origins, wanted: list[Store]) -> Array:
    """Returns the times of the few stores of a long trace that may be the `wanted` ones.

    Those touch no other cells of the buffers that the wanted stores touch. A buffer that a step
    has added may stand for any cell.
    """
    written = np.unique([store.writes for store in wanted])
    touched = np.union1d(written, [cell for store in wanted for cell in store.reads]).astype("i8")
    buffers = np.unique(touched >> BUFFER_SHIFT)
    cells = stage.cells[stage.stores]
    times = stage.stores[_is_among(cells, written) | (cells < 0)]
    fits = np.ones(len(times), bool)
    # Follow all the stored values back to their loads at once, one operation at a time.
    owners = np.arange(len(times))
    flows = stage.history.rows["link"][times]
    for _ in range(_DEEPEST_VALUE):
        cells = stage.cells[flows[flows > 0]]
        is_other = _is_among(cells >> BUFFER_SHIFT, buffers) & ~_is_among(cells, touched)
        fits[owners[flows > 0][is_other]] = False
        is_open = (flows < 0) & fits[owners]
        if is_open.sum() > _MOST_FLOWS:
            break
        flows = stage.history.log.joins[-flows[is_open]].ravel()
        owners = owners[is_open].repeat(2)
    return np.asarray(times[fits][:_MOST_ALIKE])


def _is_among(values: Array, ordered: Array) -> Array:
    """Like np.isin, but quicker for a short `ordered` array."""
    return np.asarray(
        ordered[np.searchsorted(ordered, values).clip(max=len(ordered) - 1)] == values
    )


def first_stores_to(stage: Origins, wanted: list[Store]) -> Array:
    """Returns the times of the first few stores to each cell that the `wanted` ones write."""
    written = np.unique([store.writes for store in wanted])
    times = stage.stores[_is_among(stage.cells[stage.stores], written)]
    times = times[np.argsort(stage.cells[times], kind="stable")]
    cells = stage.cells[times]
    turns = np.arange(len(times)) - np.searchsorted(cells, cells)
    return np.sort(times[turns < max(2, _MOST_FIRST // len(written))])


def times_in_stage(
    source: list[Store], stage: list[Store], merged: Callable[[], list[Store]], is_right: bool
) -> dict[Store, int]:
    """Returns when each of the source's stores happens in a later stage.

    A step may merge stores or rename what they touch, so what an exact match leaves is matched
    more loosely. `merged` returns the stage's stores that may do the work of several.
    """
    times: dict[Store, int] = {}

    def match_by(key: Callable[[Store], Hashable]) -> None:
        taken = set(times.values())
        waiting = defaultdict(list)
        for store in reversed(stage):
            if store.time not in taken:
                waiting[key(store)].append(store.time)
        for store in source:
            if store not in times and key(store) and waiting[key(store)]:
                times[store] = waiting[key(store)].pop()

    match_by(lambda store: (store.writes, store.reads))
    if len(times) < len(source):
        times = _times_within(source, merged()) | times
    # A step such as rfactor adds the terms of a sum to other cells. Each keeps what it adds.
    match_by(lambda store: store.updates and store.reads - {store.writes})
    if is_right:  # a step may have laid out a temporary anew, but a parameter keeps its cells
        match_by(lambda store: store.outer)
    match_by(lambda store: (store.writes,))
    match_by(lambda store: store.reads - {store.writes})
    return times


def regrouped(source: list[Store], stage: list[Store]) -> set[Store]:
    """Returns the source's stores whose time in a stage is only a guess.

    The stage has no store that touches the same cells, and stores more or less often to the cell.
    """
    same = {(store.writes, store.reads) for store in stage}
    before = Counter(store.writes for store in source)
    after = Counter(store.writes for store in stage)
    cells = {cell for cell, count in after.items() if count != before[cell]}
    return {x for x in source if x.writes in cells and (x.writes, x.reads) not in same}


def recomputed(source: list[Store], stage: list[Store]) -> set[Store]:
    """Returns the source's stores that a stage makes more often, as tiles do for their halo.

    A store that reads nothing is left out, since a step may add an init or a padding.
    """
    before = Counter((store.writes, store.reads) for store in source)
    after = Counter((store.writes, store.reads) for store in stage)
    more = after - before
    return {store for store in source if store.reads and (store.writes, store.reads) in more}


def _times_within(source: list[Store], stage: list[Store]) -> dict[Store, int]:
    """Finds the terms of sums in stores that add several at once, as a vector's reduction does."""
    repeats = Counter((store.writes, store.reads) for store in source)
    by_cell = defaultdict(list)
    for store in stage:
        by_cell[store.writes].append(store)
    times = {}
    for store in source:
        term = store.reads - {store.writes}
        if store.updates and term and repeats[store.writes, store.reads] == 1:
            hosts = [other.time for other in by_cell[store.writes] if term <= other.reads]
            if len(hosts) == 1:
                times[store] = hosts[0]
    return times


def reversed_dependences(source: list[Store], times: dict[Store, int]) -> list[Dependence]:
    """Returns the source's dependences whose stores run in the other order at these `times`."""
    return [
        (first, second)
        for first, second in _dependences(source)
        if first in times and second in times and times[first] > times[second]
    ]


def swaps_updates(source: list[Store], times: dict[Store, int]) -> bool:
    """Whether two updates of one cell run in the other order at these `times`."""
    latest: dict[int, int] = {}  # by cell
    for store in source:
        if store.updates and store in times:
            if times[store] < latest.get(store.writes, 0):
                return True
            latest[store.writes] = times[store]
    return False


def is_late_init(dependence: Dependence) -> bool:
    """Whether reversing a dependence erases an update, because its cell is then set afresh."""
    first, second = dependence
    return first.writes == second.writes and second.updates and not first.updates


def _dependences(source: list[Store]) -> list[Dependence]:
    """Returns the pairs that must keep their order. One accumulator's updates may come in any."""
    pairs: list[Dependence] = []
    writers: dict[int, list[Store]] = defaultdict(list)  # since the last plain write
    readers: dict[int, list[Store]] = defaultdict(list)
    for store in source:
        for cell in store.reads - {store.writes}:
            pairs += [(writer, store) for writer in writers[cell]]
            readers[cell].append(store)
        pairs += [(reader, store) for reader in readers.pop(store.writes, [])]
        earlier = writers[store.writes]
        if store.updates:
            pairs += [(writer, store) for writer in earlier[:1] if not writer.updates]
            earlier.append(store)
        else:
            pairs += [(writer, store) for writer in earlier]
            writers[store.writes] = [store]
    return list(dict.fromkeys(pairs))
