"""The constants that a nest applies to its indices and sizes."""

from collections.abc import Iterator, Sequence

from kit.nest import language as n
from kit.nest.dataflow import CHOICES, involves_data, loaded
from kit.nest.intervals import Ranges, definitions

_LONG_SHIFTS = range(16, 32)  # a shorter one counts as a tile
LARGEST_WHOLE = {"float16": 2048, "int16": 32767, "uint16": 65535}


def singled_out(nest: n.Body) -> set[int]:
    """Returns the values that it tests an index for, as in `k == 5`."""
    tests = (x for x in n.walk(nest) if isinstance(x, n.Op) and x.name in ("eq", "ne"))
    return _constants(nest, [side for test in tests for side in test.args])


def tile_sizes(nest: n.Body) -> set[int]:
    """Returns the constants by which it cuts up its loops: their lengths, steps and divisors.

    An index that is cast to a narrow type adds the largest number which that holds.
    """
    sides: list[n.Expr] = []
    for node in n.walk(nest):
        match node:
            case n.Op(name="cast", args=(index,)) if node.dtype in LARGEST_WHOLE:
                if "int" in index.dtype and not loaded(nest, [index]):
                    sides.append(n.Const(LARGEST_WHOLE[node.dtype]))
            case n.For():
                sides += [node.stop, node.step]
            case n.Kernel():
                sides += [axis.extent for axis in node.axes]
            case n.Op(name="div" | "floordiv" | "ceildiv" | "mod" | "floormod" | "min" | "mul"):
                sides += node.args
            case n.Op(name="shr", args=(_, n.Const(value=bits))) if 0 < bits < 16:
                sides.append(n.Const(1 << int(bits)))
    return {
        int(x.value) for x in sides if isinstance(x, n.Const) and "int" in x.dtype and x.value > 1
    }


def limits(nest: n.Body) -> set[int]:
    """Returns the integers that it compares an index with, such as the 512 of `i − j < 512`.

    A long shift counts too: in the place of a division, it is exact only for smaller indices.
    """
    found = _magnitudes(nest, [side for test in on_indices(nest, CHOICES) for side in test.args])
    shifts = _constants(nest, [shift.args[1] for shift in on_indices(nest, ["shr"])])
    return found | {1 << bits for bits in shifts if bits in _LONG_SHIFTS}


def offsets(nest: n.Body) -> set[int]:
    """Returns the integers that it adds or subtracts, and those at which its loops start."""
    sides: list[n.Expr] = []
    for node in n.walk(nest):
        match node:
            case n.For():
                sides.append(node.start)
            case n.Op(name="add" | "sub"):
                sides += node.args
    return _magnitudes(nest, sides)


def on_indices(nest: n.Body, names: Sequence[str]) -> Iterator[n.Op]:
    """Yields the operations with these names into which no data go."""
    defined = definitions(nest)
    for node in n.walk(nest):
        if isinstance(node, n.Op) and node.name in names and not involves_data(node, defined):
            yield node


def _magnitudes(nest: n.Body, expressions: list[n.Expr]) -> set[int]:
    """Returns the magnitudes of those expressions that are constant integers."""
    return {abs(value) for value in _constants(nest, expressions)}


def _constants(nest: n.Body, expressions: list[n.Expr]) -> set[int]:
    """Returns the values of those expressions that are constant integers."""
    ranges = Ranges(definitions(nest), known={})
    bounds = map(ranges.of, expressions)
    return {int(low) for low, high in bounds if low == high}
