"""Finds the values of its symbolic sizes at which a program may behave differently."""

from collections.abc import Callable
from contextlib import suppress

from kit.backends.base import Build, Unrunnable
from kit.checker import numbers
from kit.model.baseline import Setup
from kit.model.variant import SizeHints
from kit.nest import index_use
from kit.nest.language import Unsupported

# With this many terms, an operator that keeps its sum in float16 has lost about half of it.
_STALLED_SUM = 2 * index_use.LARGEST_WHOLE["float16"]


def find_size_hints(setup: Setup, program: Build, source: Callable[[], Build]) -> SizeHints:
    """Returns the numbers in a program that suggest values for its symbolic sizes.

    `source` returns the program with no steps. It is called only if there are symbolic sizes.
    """
    if not setup.symbols or not setup.budget.is_first:
        return SizeHints()
    tiles = numbers.tiles(setup, program, source)
    limits = set()
    if setup.plan.is_graph and "float16" in program.text():
        limits.add(_STALLED_SUM)
    if not setup.budget.reads_outlines:
        return SizeHints(frozenset(tiles), frozenset(limits))
    limits |= numbers.limits(setup, source()) | numbers.limits(setup, program)
    limits |= numbers.new_limits(source(), program)
    tests_sizes = False
    with suppress(Unsupported, Unrunnable):
        outlines = source().outline(), program.outline()
        tests_sizes = any(any(index_use.tests_of_sizes(outline)) for outline in outlines)
    return SizeHints(frozenset(tiles), frozenset(limits), tests_sizes)
