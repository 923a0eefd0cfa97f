"""The values of its scalar parameters on which a nest takes one path or another."""

from collections.abc import Collection, Iterator
from itertools import islice, product
from math import isfinite

from kit.nest import language as n
from kit.nest.build import TESTS
from kit.nest.dataflow import choices, loaded

Path = tuple[tuple[str, float], ...]  # a value for each of some scalars

_MOST_VALUES = 12  # of one scalar
_MOST_COMBINATIONS = 6
_NEGATIVE_START = -2
_PAST_A_LIMIT = 3  # which leaves a few turns of a loop beyond the limit


def find(nest: n.Body, scalars: Collection[str]) -> list[Path]:
    """Returns values for the scalars that it tests: for each alone, and a few combinations.

    A scalar at which a loop starts is also made negative.
    """
    values: dict[str, list[float]] = {}
    for name, value in dict.fromkeys(_tested_values(nest)):
        if name in scalars and len(values.setdefault(name, [])) < _MOST_VALUES:
            values[name].append(value)
    starts = [node.start for node in n.walk(nest) if isinstance(node, n.For)]
    for name in sorted(loaded(nest, starts) & set(scalars)):
        values.setdefault(name, []).append(_NEGATIVE_START)
    each = [[(name, x) for x in found] for name, found in values.items()]
    alone = [(choice,) for found in each for choice in found]
    if len(each) < 2:
        return [*alone]
    in_step = [tuple(found[k % len(found)] for found in each) for k in range(max(map(len, each)))]
    return list(dict.fromkeys([*in_step, *alone, *islice(product(*each), _MOST_COMBINATIONS)]))


def _tested_values(nest: n.Body) -> Iterator[tuple[str, float]]:
    """Yields the name of each buffer that is compared with a constant, with a value to try.

    That is the constant itself for == and !=, and else one value above it and one below.
    For a test of some bits, as in `flags & 8`, it is those bits.
    """
    for test in ("eq", "ne", "and", *sorted(set(TESTS) - {"eq", "ne"})):
        for sides in choices(nest, [test]):
            match sides:
                case (n.Load() as cell, n.Const() as limit) | (
                    n.Const() as limit,
                    n.Load() as cell,
                ):
                    if test in ("eq", "ne", "and"):
                        yield cell.buffer.name, limit.value
                    elif isfinite(limit.value):
                        yield from ((cell.buffer.name, x) for x in _on_both_sides(limit))


def _on_both_sides(limit: n.Const) -> tuple[float, float]:
    if "float" not in limit.dtype:
        return limit.value + _PAST_A_LIMIT, limit.value - 1
    margin = abs(limit.value) / 4 or 0.25
    return limit.value + margin, limit.value - margin
