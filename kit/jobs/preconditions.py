"""Looks for inputs and sizes on which the source's preconditions hold.

The kit does not solve them. It tries changes that the numbers in a failed one suggest, and keeps
whichever the trace shows to fail least.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import combinations

import numpy as np

from kit.evidence.records import Baseline
from kit.nest import language as n
from kit.nest.language import Array
from kit.script import Option
from kit.trace.record import Event, Flag, Incident, Trace
from kit.trace.tracer import Tracer

Change = Callable[[Array], Array]
_ROUNDS = 4
_MOST_NUMBERS = 6
_ROOMY = (37, 1031, 65537)  # primes, so that a size which only a multiple would mend still fails


def unmet(trace: Trace) -> list[Incident]:
    return [x for x in trace.incidents if x.event in (Event.PRECONDITION, Event.ASSERTION)]


def met(
    base: Baseline, arrays: dict[str, Array], tracer: Tracer, trace: Callable[..., Trace]
) -> tuple[dict[str, Array], Trace]:
    """The set, changed as far as that helps, with its trace."""
    best = arrays, trace(arrays)
    scalars = {p.name for p in base.plan.parameters if p.value is not None}
    for _ in range(_ROUNDS):
        failed, before = unmet(best[1]), best
        if not failed or not failed[0].state & Flag.GENERATED:
            break
        numbers, loaded = _ingredients(tracer, failed)
        free = base.generated - base.uninitialised - scalars
        for name in sorted(free & loaded or free):
            for change in _changes(numbers):
                with np.errstate(all="ignore"), suppress(OverflowError, TypeError):
                    old = before[0][name]
                    changed = before[0] | {name: np.asarray(change(old)).astype(old.dtype)}
                    best = min(best, (changed, trace(changed)), key=lambda x: _failures(x[1]))
                if not unmet(best[1]):
                    return best
        if best is before:
            break
    return best


def other_settings(base: Baseline, tracer: Tracer, trace: Trace) -> Iterator[Mapping[str, Option]]:
    """Sizes and scalars to try in place of those that the kit chose, on which the source faults."""
    now = {name: base.plan.settings[name] for name in sorted(base.guessed)}
    if failed := unmet(trace):
        numbers = _ingredients(tracer, failed[:1])[0]
        values = [*numbers, *(x + 1 for x in numbers), *(2 * x for x in numbers), 1, 16, -1]
        scalars = {p.name for p in base.plan.parameters if p.value is not None}
        names = sorted(now, key=lambda name: now[name] not in numbers)
        for value in dict.fromkeys(values):
            for name in names:
                if (value > 0 or name in scalars) and type(now[name])(value) != now[name]:
                    yield {name: type(now[name])(value)}
        return
    if not (fault := trace.first(Event.OUTSIDE)) or fault.state & Flag.GENERATED:
        return
    array = next(
        (p for p in base.plan.parameters if p.name == trace.blocks[fault.block].name), None
    )
    if not array:
        return
    # An array whose sizes are tied to nothing else may just be too small.
    if own := [name for name in array.sizes if name in now]:
        for value in [*sorted({x for x in now.values() if type(x) is int}), *_ROOMY]:
            yield from ({name: value} for name in own if value > int(now[name]))
        yield dict.fromkeys(own, _ROOMY[0])
    elif not set(array.shape) & set(now.values()):  # its size is fixed, and others must follow
        yield from ({name: size} for name in now for size in array.shape if type(now[name]) is int)


def size_failures(trace: Trace) -> tuple[int, int]:
    """A measure to bring down. An assertion ends the trace, so getting further is better."""
    outside = [x for x in trace.incidents if x.event == Event.OUTSIDE]
    return len(unmet(trace)) + len(outside), -trace.duration if trace.stopped == "fault" else 0


def _failures(trace: Trace) -> tuple[int, int]:
    return sum(x.count for x in unmet(trace)), -trace.duration if trace.stopped == "fault" else 0


def _changes(numbers: list[float]) -> Iterator[Change]:
    """Those that keep the most variety come first."""
    for c in numbers:
        yield lambda x, c=c: abs(x) + c  # type: ignore[misc]
        yield lambda x, c=c: abs(x) + c + 1  # type: ignore[misc]
        yield lambda x, c=c: c - abs(x)  # type: ignore[misc]
        yield lambda x, c=c: c - abs(x) - 1  # type: ignore[misc]
    for low, high in sorted(combinations(sorted(numbers), 2), key=lambda x: x[0] - x[1]):
        yield lambda x, low=low, high=high: _within(x, low, high)  # type: ignore[misc]
    for c in filter(None, numbers):
        yield lambda x, c=c: x // c * c  # type: ignore[misc]
    yield lambda x: np.sort(x, axis=None).reshape(x.shape)
    for c in numbers:
        yield lambda x, c=c: np.full(x.shape, c)  # type: ignore[misc]


def _within(x: Array, low: float, high: float) -> Array:
    if x.dtype.kind == "f":
        return np.asarray(low + (high - low) * (abs(x) % 7 + 0.5) / 8)
    return np.asarray(low + x.astype("i8") % (high - low))


def _ingredients(tracer: Tracer, failed: list[Incident]) -> tuple[list[float], set[str]]:
    """The numbers in the conditions that failed, and the buffers that they read."""
    defined: Mapping[object, n.Expr] = {
        x.var: x.value for x in n.walk(tracer.nest) if isinstance(x, n.Assign) and not x.var.mutable
    }
    stack: list[n.Statement | n.Expr] = [tracer.code.nodes[x.site] for x in failed]  # type: ignore[misc]
    numbers, loaded, seen = dict[float, None](), set(), set()
    while stack:
        node = stack.pop()
        if isinstance(node, n.Const) and np.isfinite(node.value):
            numbers[node.value] = None
        elif isinstance(node, n.Load):
            loaded.add(node.buffer.name)
        elif node not in seen:
            seen.add(node)
            stack += [defined[node]] if node in defined else n.parts(node)
    return list(numbers | {0: None})[:_MOST_NUMBERS], loaded
