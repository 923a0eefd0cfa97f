"""Chooses the values at which to try a program's symbolic sizes."""

from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from itertools import combinations, pairwise
from math import inf, prod

from kit.model.baseline import Setup
from kit.model.variant import Sizes
from kit.nest.branches import MARKERS

Groups = Sequence[Sequence[str]]  # the names in one group must be equal
ROUND = (16, 48)  # for a source that needs a multiple of its tile, or room for its window
_PRIMES = (5, 7, 3, 11, 13, 17, 19, 23)
_PAST_A_BYTE = 263  # a prime, and too large for an index of 8 bits
_MOST_TILES = 4
_LARGEST_SHARED_TILE = {1: 4096, 2: 256, 3: 128}  # by the number of groups; for more it is 32
_LARGEST_SQUARE = 300
_LARGEST_GRID = 1 << 18
_LARGEST_TILE = 4096
_LARGEST_CHUNK = 1 << 17  # a larger tile, which only one size at a time goes past
_LARGEST_THRESHOLD = 1 << 22  # a size from which a program may take a path of its own
_MOST_GROUPS = 8  # that are made 1, or large, one at a time
_MOST_PAIRED = 6  # groups, of which each two are once large together
_MOST_LIMITS = 8
_FEW_GROUPS = 4  # with more, the others are 2 while one is large
_MOST_TOGETHER = 3  # groups that are long together
# Odd, so a size keeps the powers of two that divide it. Each is about √2 times the last.
_FACTORS = (1, 3, *(base * 2**power + 1 for power in range(1, 23) for base in (2, 3)))


def current(setup: Setup) -> Sizes:
    """Returns the values of the sizes that the kit is free to choose."""
    return {name: int(setup.options[name]) for name in setup.symbols}


def cells(values: Sizes) -> int:
    """Returns the product of some sizes, by which they are ordered."""
    return prod(values.values())


def unequal(names: Sequence[str]) -> Sizes:
    """Returns a different small prime for each size."""
    return _assigned([[name] for name in names], _PRIMES)


def markers(groups: Groups, bounds: Mapping[str, tuple[int, int]]) -> Sizes:
    """Returns values by which the sizes can be recognised among a program's constants.

    Each group gets another one, within its declared bounds if that can be.
    """
    found: Sizes = {}
    for group in groups:
        unused = (dict.fromkeys(group, x) for x in MARKERS if x not in found.values())
        allowed = (each for each in unused if within(each, bounds) == each)
        found |= next(allowed, within(dict.fromkeys(group, MARKERS[0]), bounds))
    return found


def multiples(names: Sequence[str]) -> Iterator[Sizes]:
    """Yields sizes of which each is twice the last, and then the other way round."""
    if 1 < len(names) <= _FEW_GROUPS:
        for order in (names, names[::-1]):
            yield {name: 3 * 2**k for k, name in enumerate(order)}


def empty(groups: Groups) -> Iterator[Sizes]:
    """Yields sizes of which one is 0, so that its loops make no turn."""
    for group in groups[-_FEW_GROUPS:]:
        yield _assigned(groups, _PRIMES) | dict.fromkeys(group, 0)


def groups_of(sizes: Mapping[str, Hashable]) -> Groups:
    """Returns the names that have equal values. A source that needed that needs it again."""
    groups: dict[Hashable, list[str]] = {}
    for name, value in sizes.items():
        groups.setdefault(value, []).append(name)
    return list(groups.values())


def always_equal(tried: Sequence[Sizes]) -> Groups:
    """Returns the names that have equal values in each of several choices of sizes."""
    return groups_of({name: tuple(each[name] for each in tried) for name in tried[0]})


def candidates(
    groups: Groups, tiles: Collection[int], singled_out: Collection[int] = ()
) -> Iterator[Sizes]:
    """Yields the sizes to try.

    `tiles` are the constants by which the program cuts its loops. `singled_out` are those that it
    tests a size or an index for, as in `channels == 3`.
    """
    small = _assigned(groups, _PRIMES)
    yield _assigned(groups, [1])
    yield _assigned(groups, [2])
    yield small
    yield _assigned(groups[::-1], _PRIMES if groups[1:] else _PRIMES[1:])
    chosen = sorted(tile for tile in tiles if 1 < tile <= _LARGEST_TILE)[-_MOST_TILES:]
    # Every size at once goes past a small tile, and is then a multiple of one.
    small_tiles = [tile for tile in chosen if tile <= _LARGEST_SHARED_TILE.get(len(groups), 32)]
    for tile in small_tiles:
        yield _assigned(groups, [tile + 1 + 2 * k for k in range(len(groups))])
    if small_tiles:
        largest = small_tiles[-1]
        yield _assigned(groups, [(2 + k) * largest for k in range(len(groups))])
        yield _assigned(groups, [largest])  # for which it may have a path of its own
        yield _assigned(groups, [2 * largest - 1])  # which leaves the longest remainder
    for tile in small_tiles[:-1]:  # the largest tile plus a smaller one, such as 32 + 16
        yield _assigned(groups, [small_tiles[-1] + tile])
    if small_tiles and 1 < len(groups) < _FEW_GROUPS:  # one is a multiple, and the others are not
        ragged = _assigned(groups, [small_tiles[-1] + 1 + 2 * k for k in range(len(groups))])
        for group in groups:
            yield ragged | dict.fromkeys(group, small_tiles[-1])
    # One size at a time is large, so that the program stays small.
    large = max([_PAST_A_BYTE, *(2 * tile + 3 for tile in chosen)])
    grid = prod(chosen[-2:])  # what a fixed number of blocks of threads covers
    chunks = [tile for tile in tiles if _LARGEST_TILE < tile <= _LARGEST_CHUNK]
    thresholds = [tile for tile in tiles if _LARGEST_CHUNK < tile <= _LARGEST_THRESHOLD]
    small = _beside_a_large_one(groups)
    if chosen != small_tiles:  # two go past it together, as the two sequences of an attention do
        for first, second in combinations(groups[-_MOST_PAIRED:], 2):
            yield small | dict.fromkeys([*first, *second], chosen[-1] + 3)
    for group in groups[:_MOST_GROUPS]:
        for value in singled_out:
            if value <= _LARGEST_TILE:
                yield small | dict.fromkeys(group, value)
            if small_tiles and value < small_tiles[-1]:  # it may be a remainder
                yield small | dict.fromkeys(group, small_tiles[-1] + value)
        if groups[1:]:
            yield small | dict.fromkeys(group, 1)
        if chosen != small_tiles:
            yield small | dict.fromkeys(group, chosen[-1])
            yield small | dict.fromkeys(group, 3 * chosen[-1] // 2)  # a round remainder
            yield small | dict.fromkeys(group, 2 * chosen[-1] - 1)
        yield small | dict.fromkeys(group, large)
        if large < grid <= _LARGEST_GRID:
            yield small | dict.fromkeys(group, grid + 1)
        if chunks:  # long enough for a first, a middle and a last chunk
            yield small | dict.fromkeys(group, 2 * max(chunks) + 3)
        if thresholds:
            yield small | dict.fromkeys(group, min(thresholds) + 3)
        if chunks and 2**31 // max(chunks) < _LARGEST_GRID:  # times an index, it overflows an int32
            yield small | dict.fromkeys(group, 2**31 // max(chunks) + 3)


def between_limits(groups: Groups, limits: Collection[int], tried: Sequence[Sizes]) -> list[Sizes]:
    """Returns a size between each limit and the next, wherever none of those `tried` is there.

    So each branch of a ladder such as `n <= 32`, `n <= 64`, … is taken once.
    """
    chosen = sorted(x for x in limits if 1 < x <= _LARGEST_THRESHOLD)[-_MOST_LIMITS:]
    found = []
    for low, high in pairwise([*chosen, inf]):
        value = int(min(low + 3, high))  # which leaves a few cells past the limit
        for group in groups[:_MOST_GROUPS]:
            # The upper limit itself is round, so it would hide a lost remainder.
            if not any(value <= each[group[0]] < max(high, value + 1) for each in tried):
                found.append(_beside_a_large_one(groups) | dict.fromkeys(group, value))
    return found


def ladders(groups: Groups, sound: Sequence[Sizes]) -> Iterator[list[Sizes]]:
    """Yields lists of ever longer sizes: for each group by itself, and for a few together.

    `sound` lists the sizes that have passed. Each list scales up the largest of those.
    """
    alone = [(group,) for group in groups[:_MOST_GROUPS]]
    last = groups[-_MOST_TOGETHER:]
    together = [
        each for count in range(2, _MOST_TOGETHER + 1) for each in combinations(last, count)
    ]
    for chosen in alone + together:
        names = [name for group in chosen for name in group]
        longest = {name: max(each[name] for each in sound) for name in names}
        others = next(each for each in sound if each[names[0]] == longest[names[0]])
        yield [others | {k: x * factor for k, x in longest.items()} for factor in _FACTORS]


def is_affordable(sizes: Sizes, setup: Setup) -> bool:
    """Whether no parameter has two large axes, with which the work may grow as a cube."""
    return all(
        sum(sizes.get(name, 0) > _LARGEST_SQUARE for name in parameter.sizes) < 2
        for parameter in setup.plan.parameters
    )


def within(sizes: Sizes, bounds: Mapping[str, tuple[int, int]]) -> Sizes:
    """Returns the sizes, each moved to the nearest value that its declared bounds allow."""
    limited = {k: min(max(sizes[k], low), high) for k, (low, high) in bounds.items() if k in sizes}
    return sizes | limited


def _beside_a_large_one(groups: Groups) -> Sizes:
    """Returns the values that the other sizes have while one is large."""
    return _assigned(groups, [2] if len(groups) > _FEW_GROUPS else _PRIMES)


def _assigned(groups: Groups, values: Sequence[int]) -> Sizes:
    return {name: values[k % len(values)] for k, group in enumerate(groups) for name in group}
