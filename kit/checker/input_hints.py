"""Finds the indices and the scalar values at which a program may behave differently."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from math import prod

import numpy as np

from kit.backends.base import Build, Unrunnable
from kit.checker import numbers
from kit.checker.addresses import AddressTracer
from kit.checker.inputs import scalars
from kit.checker.inputs.scalars import Role
from kit.model.baseline import Baseline, Setup
from kit.model.budget import LONGEST_TRACE
from kit.model.variant import InputHints
from kit.nest import branches, data_use, extents, opaque, paths
from kit.nest.intervals import accesses, with_scalars
from kit.nest.language import Body, Unsupported

_MOST_TILES = 4
_MOST_SOLVED = 8  # paths that come from the tests of all the scalars together
_LONGEST_UNROLLING = 64
_LONG_COUNTS = (2_051, 16_387, 131_075, 1_048_579, 8_388_611)  # of the turns of a loop


def find_input_hints(baseline: Baseline, program: Build, source: Callable[[], Build]) -> InputHints:
    """Returns the numbers in a program that suggest sets of inputs to screen."""
    setup = baseline.setup
    if not setup.varies():
        return InputHints()
    edges = _edges(baseline, program, source) if _depends_on_values(setup, program) else ()
    return InputHints(edges, tuple(dict.fromkeys(_paths(baseline, program, source))))


def _paths(baseline: Baseline, program: Build, source: Callable[[], Build]) -> Iterator[paths.Path]:
    """Yields values for the inputs of one cell: usual ones, long lengths, and those in tests."""
    setup = baseline.setup
    free = scalars.free(setup)
    integers = [each for each in free if "int" in each.dtype]
    if integers:  # a shift, say, has no meaning if it is as wide as the data
        yield tuple((each.name, each.value or 0) for each in free)
    inputs = setup.generated - baseline.expectations.uninitialised
    tensors = (each for each in setup.plan.parameters if each.value is None and each.name in inputs)
    names = [each.name for each in (*free, *tensors) if prod(each.shape) == 1]
    if not names or not setup.budget.reads_outlines:
        return
    with suppress(Unsupported, Unrunnable):
        before = source().outline()
        lengths = sorted(extents.lengths(before) & {each.name for each in integers})
        axes = sorted({size for each in setup.plan.parameters for size in each.shape})
        for size in axes[-2:] if lengths else ():
            yield tuple((name, size) for name in lengths)
        solved = _for_branches(program.outline(), [x.name for x in integers]) if lengths else ()
        yield from islice(solved, _MOST_SOLVED)
        yield from paths.find(program.outline(), names)
        yield from paths.find(before, names)


def _for_branches(outline: Body, names: Sequence[str]) -> Iterator[paths.Path]:
    """Yields values for some integer scalars, for each outcome of the tests of them."""
    markers = dict(zip(names, branches.MARKERS, strict=False))
    marked = with_scalars(outline, markers)
    for values in branches.find([marked], list(markers.values()), tiles=()):
        yield tuple((name, values[marker]) for name, marker in markers.items())


def _edges(baseline: Baseline, program: Build, source: Callable[[], Build]) -> tuple[int, ...]:
    """Returns 0, and the indices on both sides of the end of a program's first tiles.

    Long values for a scalar that counts a loop come last.
    """
    setup = baseline.setup
    longest = max((size for each in setup.plan.parameters for size in each.shape), default=0)
    cuts = numbers.tiles(setup, program, source)
    beyond, long_loop = [], []
    if any(each.is_free_scalar and "int" in each.dtype for each in setup.plan.parameters):
        # It may count the turns of a loop, or be a position that no array limits.
        longest = max(longest, _LONGEST_UNROLLING + 1)
        limits = set()
        if setup.budget.reads_outlines:
            limits = numbers.limits(setup, program) | numbers.new_limits(source(), program)
            long_loop = _long_counts(baseline, source())
        beyond = sorted(x for x in cuts | limits if longest <= x <= numbers.LARGEST_GUESS)
    tiles = sorted(tile for tile in cuts if 1 < tile < longest)
    chosen = [*tiles[-_MOST_TILES:], *beyond[-_MOST_TILES:]]
    return (0, *(edge for tile in chosen for edge in (tile - 1, tile)), *long_loop)


def _long_counts(baseline: Baseline, source: Build) -> list[int]:
    """Returns long values for the scalars that count a loop's turns, if no array limits them."""
    setup = baseline.setup
    try:
        outline = source.outline()
    except (Unsupported, Unrunnable):
        return []
    lengths = extents.lengths(outline)
    counts = [x for x in setup.plan.parameters if x.is_free_scalar and x.name in lengths]
    tracer = AddressTracer.of(source.outline, setup, is_source=True) if counts else None
    if not tracer or not setup.budget.is_first:
        return []

    def is_affordable(turns: int) -> bool:
        long_loop = with_scalars(outline, {x.name: turns for x in counts})
        return accesses(long_loop) <= LONGEST_TRACE.accesses

    found = list(filter(is_affordable, _LONG_COUNTS))
    first = next(iter(baseline.expectations.sets.values()))
    arrays = first.arrays | {x.name: np.array(_LONG_COUNTS[0]).astype(x.dtype) for x in counts}
    return found if found and not tracer.trace(arrays).faults else []


def _depends_on_values(setup: Setup, program: Build) -> bool:
    """Whether a program tests its data, or takes a mask or a length.

    If that cannot be seen, the answer is yes at its first size, and no at the others.
    """
    if any(each.dtype == "bool" for each in setup.plan.parameters):
        return True
    if not setup.budget.reads_outlines:
        return setup.budget.is_first
    try:
        nest = program.outline()
    except (Unsupported, Unrunnable):
        return setup.budget.is_first
    if setup.budget.is_first and any(opaque.operations(nest)):
        return True
    has_length = any(role != Role.DATA for role in scalars.roles(nest, setup).values())
    return has_length or data_use.tests_its_data(nest)
