"""Finds the values of its symbolic sizes at which a program may behave differently."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress

from kit.backends.base import Build, Refused, Unrunnable
from kit.checker import numbers, sizes
from kit.checker.setup import Planner, build, source_with_loops
from kit.errors import KitError
from kit.model.baseline import Setup
from kit.model.experiment import Experiment
from kit.model.program import Steps
from kit.model.variant import SizeHints, Variant
from kit.nest import branches, index_use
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
    if setup.plan.is_graph and re.search(r"\bfloat16", program.text()):
        limits.add(_STALLED_SUM)
    if not setup.budget.reads_outlines:
        return SizeHints(frozenset(tiles), frozenset(limits))
    limits |= numbers.limits(setup, source()) | numbers.limits(setup, program)
    limits |= numbers.new_limits(source(), program)
    tests_sizes = False
    with suppress(Unsupported, Unrunnable):
        outlines = source().outline(), program.outline()
        tests_sizes = branches.has_tests(outlines, sizes.current(setup).values())
    return SizeHints(frozenset(tiles), frozenset(limits), tests_sizes)


def for_branches(
    experiment: Experiment, first: Setup, steps: Steps, marked: Variant, tiles: Collection[int]
) -> list[Variant]:
    """Returns sizes for each outcome of the tests that the source or the result makes on them.

    `marked` gives each size a marker. Sizes that must be equal share one.
    """
    try:
        setup, _ = Planner(experiment, first, marked).setup({})
        outlines = source_with_loops(setup).outline(), build(setup, steps).outline()
    except (KitError, Refused, Unrunnable, Unsupported, MemoryError):
        return []
    markers = list(dict.fromkeys(marker for _, marker in marked.sizes))
    return [
        Variant(tuple((name, values[marker]) for name, marker in marked.sizes))
        for values in branches.find(outlines, markers, tiles)
    ]
