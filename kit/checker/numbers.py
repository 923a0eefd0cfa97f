"""Reads the tiles and the limits of a program: the numbers at which it may behave differently."""

import re
from collections.abc import Callable
from contextlib import suppress

from kit.backends.base import Build, Unrunnable
from kit.model.baseline import Setup
from kit.nest import data_use, extents, index_use, thresholds
from kit.nest.language import Unsupported

LARGEST_GUESS = 8192  # a larger constant is a limit only if an index is compared with it
_SHORT_OFFSET = 128  # a smaller offset needs no size of its own, since 263 is always tried
_SHORT_INTEGER = re.compile(r"(int|i)16\b")
_WHOLE_NUMBER = re.compile(r"(?<![\w#.%])\d+(?![\w.])")


def tiles(setup: Setup, program: Build, source: Callable[[], Build]) -> set[int]:
    """Returns the whole numbers that cut up a loop, or that the steps add or remove."""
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


def limits(setup: Setup, build: Build) -> set[int]:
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
    return certain | {int(x) for x in magnitudes if x.is_integer() and x <= LARGEST_GUESS}


def new_limits(source: Build, program: Build) -> set[int]:
    """Returns the count at which float16 runs out, if only the compiled program uses that."""
    with suppress(Unsupported, Unrunnable):
        before, after = source.outline(), program.outline()
        new_floats = data_use.float_types(after) - data_use.float_types(before)
        if "float16" in new_floats or data_use.narrows_to_float16(before, after):
            return {index_use.LARGEST_WHOLE["float16"]}
    return set()


def _whole_numbers(text: str) -> set[int]:
    return {int(number) for number in _WHOLE_NUMBER.findall(text)}
