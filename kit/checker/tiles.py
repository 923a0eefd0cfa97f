"""Finds the sizes and the indices at which a program may behave differently."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from math import prod

import numpy as np

from kit.backends.base import Build, Unrunnable
from kit.checker.addresses import AddressTracer
from kit.checker.inputs import scalars
from kit.checker.inputs.scalars import Role
from kit.model.baseline import Baseline, Setup
from kit.model.budget import LONGEST_TRACE
from kit.model.variant import InputHints, SizeHints
from kit.nest import data_use, extents, index_use, opaque, paths, thresholds
from kit.nest.intervals import accesses, with_scalars
from kit.nest.language import Unsupported

_MOST_TILES = 4
_LONGEST_UNROLLING = 64
_SHORT_OFFSET = 128  # a smaller offset needs no size of its own, since 263 is always tried
_LARGEST_GUESS = 8192  # a larger constant is a limit only if an index is compared with it
_LONG_COUNTS = (2_051, 16_387, 131_075, 1_048_579, 8_388_611)  # of the turns of a loop
_SHORT_INTEGER = re.compile(r"(int|i)16\b")
_WHOLE_NUMBER = re.compile(r"(?<![\w#.%])\d+(?![\w.])")


def find_size_hints(setup: Setup, program: Build, source: Callable[[], Build]) -> SizeHints:
    """Returns the numbers in a program that suggest values for its symbolic sizes.

    `source` returns the program with no steps. It is called only if there are symbolic sizes.
    """
    if not setup.symbols or not setup.budget.is_first:
        return SizeHints()
    tiles = _cuts(setup, program, source)
    limits: set[int] = set()
    switches: set[int] = set()
    ratios: set[int] = set()
    equalities: set[int] = set()
    if setup.budget.reads_outlines:
        limits = _limits(setup, source()) | _limits(setup, program) | _new_ranges(source(), program)
        with suppress(Unsupported, Unrunnable):
            before, after = source().outline(), program.outline()
            switches = index_use.switches(before) | index_use.switches(after)
            values = {int(setup.options[name]) for name in setup.symbols}
            solved = index_use.scaled_limits(before, values) | index_use.scaled_limits(
                after, values
            )
            switches |= solved
            limits |= solved
            ratios = index_use.ratios(before, values) | index_use.ratios(after, values)
            equalities = index_use.equalities(before, values) | index_use.equalities(after, values)
    return SizeHints(*map(frozenset, (tiles, limits, switches, ratios, equalities)))


def _limits(setup: Setup, build: Build) -> set[int]:
    """Returns the sizes past which a program may do something new, as a window of 512 does.

    Twice an offset is a limit too, since a cell that it has moved may be moved again.
    """
    try:
        nest = build.outline()
        offsets = {x for x in index_use.offsets(nest) if x > _SHORT_OFFSET}
        certain = index_use.limits(nest) | offsets | {2 * x for x in offsets}
        # A number that is compared with data may be one too: the data may be an index or a count.
        possible = thresholds.find(nest)
    except (Unsupported, Unrunnable):  # then any number may be one, except a fixed size
        fixed = {size for each in setup.plan.parameters for size in each.shape}
        certain = set()
        possible = [*(_whole_numbers(build.text()) - fixed), *build.constants()]
    magnitudes = (float(abs(x)) for x in possible)
    return certain | {int(x) for x in magnitudes if x.is_integer() and x <= _LARGEST_GUESS}


def _new_ranges(source: Build, program: Build) -> set[int]:
    """Returns the count at which float16 runs out, if only the compiled program uses that."""
    with suppress(Unsupported, Unrunnable):
        before, after = source.outline(), program.outline()
        new_floats = data_use.float_types(after) - data_use.float_types(before)
        if "float16" in new_floats or data_use.narrows_to_float16(before, after):
            return {index_use.LARGEST_WHOLE["float16"]}
    return set()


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
        yield from paths.find(program.outline(), names)
        yield from paths.find(before, names)


def _edges(baseline: Baseline, program: Build, source: Callable[[], Build]) -> tuple[int, ...]:
    """Returns 0, and the indices on both sides of the end of a program's first tiles.

    Long values for a scalar that counts a loop come last.
    """
    setup = baseline.setup
    longest = max((size for each in setup.plan.parameters for size in each.shape), default=0)
    cuts = _cuts(setup, program, source)
    beyond, long_loop = [], []
    if any(each.is_free_scalar and "int" in each.dtype for each in setup.plan.parameters):
        # It may count the turns of a loop, or be a position that no array limits.
        longest = max(longest, _LONGEST_UNROLLING + 1)
        limits = set()
        if setup.budget.reads_outlines:
            limits = _limits(setup, program) | _new_ranges(source(), program)
            long_loop = _long_counts(baseline, source())
        beyond = sorted(x for x in cuts | limits if longest <= x <= _LARGEST_GUESS)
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


def _cuts(setup: Setup, program: Build, source: Callable[[], Build]) -> set[int]:
    found = _whole_numbers(" ".join(step.text for step in setup.plan.steps))
    with suppress(Unsupported, Unrunnable):
        before, after = source().text(), program.text()
        found |= _whole_numbers(before) ^ _whole_numbers(after)
        if _SHORT_INTEGER.search(after) and not _SHORT_INTEGER.search(before):
            found.add(1 << 16)  # a count or an index may no longer fit
        if setup.budget.reads_outlines:
            found |= index_use.tile_sizes(program.outline())
            sums = data_use.integer_sums(program.outline())
            is_new = sums and sums - data_use.integer_sums(source().outline())
            if is_new and not extents.has_open_length(program.outline()):
                found.add(1 << 16)  # a long sum of squares of bytes overflows 32 bits
    return found


def _whole_numbers(text: str) -> set[int]:
    return {int(number) for number in _WHOLE_NUMBER.findall(text)}
