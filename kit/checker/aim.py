"""Finds which further inputs to try, once the usual ones have shown no mistake."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np

from kit.backends.base import Build
from kit.model.baseline import Baseline
from kit.model.variant import Aim
from kit.nest import data_use, index_use, opaque, thresholds
from kit.nest.language import Array, Body, Unsupported
from kit.sandbox.messages import heartbeat
from kit.trace.record import Flag, Trace
from kit.trace.tracer import Tracer

_MOST_CELLS = 64  # of each input
_MOST_INDICES = 8
_LEAST_FILL = 100  # a fill is a huge constant that stands for infinity, as in a mask
_LARGEST_FILL = 40_000  # values beyond it would not fit in float16
_EQUALS_NUMBER = re.compile(r"[=!]= (?:[\w.]+\()?(\d+)\b(?!\.)")  # as in k == T.int64(5)
_MOST_STORES = 20_000  # that are followed back to the inputs


def find_aim(baseline: Baseline, program: Build, source: Callable[[], Build]) -> Aim | None:
    """Returns the constants and the input cells that the program treats otherwise than its source.

    A maximum that skips one cell of a thousand is right on nearly all random inputs.
    `source` returns the program with no steps, and is called only when that is needed.
    """
    if not baseline.setup.varies(baseline.expectations.uninitialised):
        return None
    try:
        aim = _from_nests(baseline, program, source)
    except Unsupported:
        aim = _from_texts(program, source(), baseline.setup.budget.reads_outlines)
    return aim if aim != Aim() else None


def _from_nests(baseline: Baseline, program: Build, source: Callable[[], Build]) -> Aim:
    budget = baseline.setup.budget
    if not budget.reads_outlines:
        raise Unsupported("its size")
    after = program.outline()
    makes_choices = data_use.makes_choices(after)
    indices = index_use.singled_out(after)
    if not (makes_choices or _some(indices) or data_use.computes_in_float16(after)):
        return Aim()
    before = source().outline()
    cells = []
    shows_all = not opaque.has_effects(before) and not opaque.has_effects(after)
    if makes_choices and shows_all and budget.traces_whole and budget.logs_whole:
        with suppress(Unsupported):
            cells = _cells(baseline, before, after)
    known = thresholds.find(before)
    constants = [x for x in thresholds.find(after) if x not in known]
    constants += sorted(x for x, _ in thresholds.limits(after) - thresholds.limits(before))
    return Aim(
        cells=tuple(cells),
        indices=_some(indices - index_use.singled_out(before)),
        constants=tuple(dict.fromkeys(filter(None, constants))),
        fills=_new_fills(program, source()) if makes_choices else (),
        at_float16_limit=data_use.narrows_to_float16(before, after),
    )


def _new_fills(program: Build, source: Build) -> tuple[float, ...]:
    """Returns the numbers that may take the place of a larger one, or of an infinity."""
    before, after = set(source.constants()), set(program.constants())
    lost = [x for x in before - after if abs(x) > _LEAST_FILL]
    new = (x for x in after - before if _LEAST_FILL <= abs(x) < _LARGEST_FILL)
    return tuple(sorted(x for x in new if any(old / x > 1 for old in lost)))[:2]


def _from_texts(program: Build, source: Build, is_small: bool) -> Aim:
    """Returns what can be seen in the two texts, where there is no outline."""
    before, after = (
        {int(number) for number in _EQUALS_NUMBER.findall(each.text())}
        for each in (source, program)
    )
    new = sorted(set(program.constants()) - set(source.constants())) if is_small else []
    return Aim(indices=_some(after - before), constants=tuple(filter(None, new)))


def _some(indices: set[int]) -> tuple[int, ...]:
    """Returns a few indices. The usual inputs already have a peak at 0."""
    return tuple(sorted(index for index in indices if index > 0))[-_MOST_INDICES:]


def _cells(baseline: Baseline, source: Body, compiled: Body) -> list[tuple[str, int]]:
    """Returns some of the input cells that only one of the programs makes use of."""
    first = next(iter(baseline.expectations.sets.values()))
    before, after = (_counted(nest, baseline, first.arrays) for nest in (source, compiled))
    wasted: set[tuple[str, int]] = set()
    # Each kind of waste is compared by itself, since the source may have much of one kind.
    for stores in (_unread_stores, _input_independent_stores):
        old, new = (set(_inputs_behind(trace, stores(trace))) for trace in (before, after))
        wasted |= new - old
    found = []
    for name in sorted(first.generated - baseline.expectations.uninitialised):
        size = first.arrays[name].size
        differs = _is_read(before, name) ^ _is_read(after, name)
        differs[[cell for owner, cell in wasted if owner == name]] = True
        places = np.flatnonzero(differs)
        if len(places) and size > 1:
            chosen = np.linspace(0, len(places) - 1, _MOST_CELLS).astype(int)
            found += [(name, int(cell)) for cell in np.unique(places[chosen])]
    return found


def _counted(nest: Body, baseline: Baseline, arrays: dict[str, Array]) -> Trace:
    heartbeat("looking for cells that are not read")
    trace = Tracer(nest, log=True).trace(
        arrays, generated=baseline.setup.generated, seconds=baseline.setup.limits.seconds / 2
    )
    if trace.stopped or not trace.log or any(x.reads is None for x in trace.blocks):
        raise Unsupported("the room to count the accesses to each cell")
    return trace


def _is_read(trace: Trace, name: str) -> Array:
    argument = next(x for x in trace.blocks if x.kind == "argument" and x.name == name)
    assert argument.reads is not None
    return argument.reads.ravel() > 0


def _is_access(trace: Trace, kind: str) -> Array:
    """Returns the rows of the log that are a `read`, or a `write`."""
    assert trace.log
    return np.asarray(np.array([site.kind == kind for site in trace.sites])[trace.log.site])


def _unread_stores(trace: Trace) -> Array:
    """Returns the rows of the log that store to a temporary what nothing reads."""
    assert trace.log
    rows = trace.log.rows
    is_temporary = np.array([block.kind != "argument" for block in trace.blocks])
    for cells in trace.outputs.values():
        is_temporary[np.unique(cells.block)] = False
    is_unread = _is_access(trace, "write") & is_temporary[rows["block"]]
    is_unread[rows["link"][_is_access(trace, "read")]] = False  # a load links to its store
    return np.asarray(is_unread)


def _input_independent_stores(trace: Trace) -> Array:
    """Returns the rows of the log that store a value which does not follow the inputs."""
    assert trace.log
    return np.asarray(_is_access(trace, "write") & (trace.log.state & Flag.GENERATED == 0))


def _inputs_behind(trace: Trace, stores: Array) -> Iterator[tuple[str, int]]:
    """Yields the input cells that were loaded on the way to some rows of the log."""
    log = trace.log
    assert log
    stack = np.flatnonzero(stores & (log.rows["link"] != 0))[-_MOST_STORES:].tolist()
    seen: set[int] = set()
    while stack and len(seen) < _MOST_STORES:
        store = stack.pop()
        if store in seen:
            continue
        seen.add(store)
        for load in log.rows[log.sources(store)]:
            block = trace.blocks[load["block"]]
            if load["link"]:
                stack.append(int(load["link"]))
            elif block.kind == "argument" and 0 <= load["offset"] < block.size * block.width:
                yield block.name, int(load["offset"]) // block.width
