"""Tells when no rounding can have happened, so that a difference needs no float64 copies.

Sums and products of small whole numbers are exact in float32, in any order.
"""

import numpy as np

from kit.floats.records import Difference
from kit.nest import data_use
from kit.nest import language as n
from kit.nest.build import TESTS

_KEEP_WHOLE = {
    *TESTS,
    "add",
    "sub",
    "mul",
    "fma",
    "neg",
    "abs",
    "min",
    "max",
    "select",
    "if",
    "cast",
}
_LARGEST_INPUT = 9
_LARGEST_EXACT = 1 << 24


def keeps_whole_numbers(nest: n.Body) -> bool:
    """Whether a nest only adds, multiplies and compares its floats, in float32 or float64."""
    for node in n.walk(nest):
        dtype = getattr(node, "dtype", "")
        if dtype == "float16":
            return False
        if not dtype.startswith("float"):
            continue
        match node:
            case n.Op() if node.name not in _KEEP_WHOLE:
                return False
            case n.Const() if not _are_whole(np.array(node.value), _LARGEST_INPUT):
                return False
            case n.Alloc(content=values) if values is not None:
                if not _are_whole(values, _LARGEST_INPUT):
                    return False
    return True


def stays_exact(source: n.Body, accesses: int) -> bool:
    """Whether no partial sum of the source can outgrow float32's digits, on small whole numbers.

    A small output says nothing about that, since it may be the difference of two large sums.
    """
    nodes = list(n.walk(source))
    operations = [x.name for x in nodes if isinstance(x, n.Op) and x.dtype.startswith("float")]
    # Each multiplication may square the largest value so far.
    factors = 2 ** sum(name in ("mul", "fma") for name in operations)
    largest = float(_LARGEST_INPUT) ** min(factors, 64) * (1 + len(operations))
    for cells in data_use.accumulator_sizes(source):
        largest *= max(accesses / cells, 1)  # the most terms that one of its cells may get
    return accesses > 0 and largest <= _LARGEST_EXACT


def is_on_whole_numbers(difference: Difference) -> bool:
    """Whether the inputs are small whole numbers, and no output has outgrown float32's digits."""
    inputs = (x for x in difference.arrays.values() if not _holds_nothing(x))
    outputs = (*difference.expected.values(), *difference.got.values())
    return all(_are_whole(x, _LARGEST_INPUT) for x in inputs) and all(
        _are_whole(x, _LARGEST_EXACT) for x in outputs
    )


def _holds_nothing(values: n.Array) -> bool:
    """Whether it is all NaN, as the kit makes an output that is only written."""
    return values.dtype.kind == "f" and bool(np.isnan(values).all())


def _are_whole(values: n.Array, largest: int) -> bool:
    is_small = -largest <= values.min(initial=0) and values.max(initial=0) <= largest
    return bool(is_small and (values.dtype.kind != "f" or (values == np.rint(values)).all()))
