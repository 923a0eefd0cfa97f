"""What a nest does with its data: whether it compares them, adds them up or divides by them."""

from collections.abc import Iterator
from math import isfinite, prod

from kit.nest import language as n
from kit.nest import opaque
from kit.nest.build import TESTS
from kit.nest.dataflow import CHOICES, CLAMPS, behind, choices, plain
from kit.nest.intervals import definitions

_ORDERINGS = ("lt", "le", "gt", "ge")
_ARITHMETIC = ("add", "sub", "mul", "fma")
_SATURATING = (*CLAMPS, "exp", "exp2", "tanh", "erf")


def makes_choices(nest: n.Body) -> bool:
    """Whether some of its data may be read without making a difference."""
    return any(choices(nest, (*CHOICES, "and", "or", opaque.VALUE)))


def tests_its_data(nest: n.Body) -> bool:
    """Whether it compares its data, other than in a min or a max, or to find NaN or infinity."""

    def finds_special_value(left: n.Expr, right: n.Expr) -> bool:
        constants = (side.value for side in (left, right) if isinstance(side, n.Const))
        return left == right or not all(map(isfinite, constants))

    return not all(finds_special_value(*sides) for sides in choices(nest, TESTS))


def leaves_a_choice(nest: n.Body) -> bool:
    """Whether it lets the compiler choose some result, as among the ties of an argmax."""
    return any(isinstance(x, n.Op) and x.name == "either" for x in n.walk(nest))


def float_types(nest: n.Body) -> set[str]:
    """Returns the float types in which it computes."""
    return {x.dtype for x in n.walk(nest) if isinstance(x, n.Op) and "float" in x.dtype}


def tested_for_sign(nest: n.Body) -> set[str]:
    """Returns the buffers whose negative cells it tells from the others, as `x < 0` does.

    `x > 0` does not count, since that may only guard against 0.
    """
    defined = definitions(nest)
    found = set()
    for name in ("abs", *_ORDERINGS, *CLAMPS):
        for sides in choices(nest, [name]):
            match name, *(_unnegated(side, defined) if name in CLAMPS else side for side in sides):
                case (
                    ("abs", n.Load() as cell)
                    | ("lt" | "ge" | "min" | "max", n.Load() as cell, n.Const(value=0))
                    | ("gt" | "le" | "min" | "max", n.Const(value=0), n.Load() as cell)
                ):
                    found.add(cell.buffer.name)
    return found


def _unnegated(side: n.Expr, defined: dict[n.Var, n.Expr]) -> n.Expr:
    """Returns the x of `0 − x` or of `x × −1`, or else the expression."""
    match side:
        case n.Op(name="sub", args=(n.Const(value=0), operand)):
            return plain(operand, defined)
        case n.Op(name="mul", args=(operand, n.Const(value=-1))):
            return plain(operand, defined)
    return side


def sentinels(nest: n.Body) -> dict[str, int]:
    """Returns the buffers whose cells it tests for one integer, as for a padding of −1."""
    defined = definitions(nest)
    return dict(filter(None, (sentinel_of(node, defined) for node in n.walk(nest))))


def sentinel_of(node: n.Statement | n.Expr, defined: dict[n.Var, n.Expr]) -> tuple[str, int] | None:
    """Returns the buffer and the integer of a test such as `A[i] == -1`, or None for any other."""
    if isinstance(node, n.Op) and node.name in ("eq", "ne"):
        match [plain(side, defined) for side in node.args]:
            case (n.Load() as cell, n.Const() as mark) | (n.Const() as mark, n.Load() as cell):
                if "int" in cell.dtype and "int" in mark.dtype:
                    return cell.buffer.name, int(mark.value)
    return None


def accumulates(nest: n.Body) -> bool:
    """Whether it has a running value: a variable that changes, or a store to what it loads."""
    return any(accumulator_sizes(nest))


def accumulator_sizes(nest: n.Body) -> Iterator[int]:
    """Yields the number of cells of each running value. A size that is not known counts as 1."""
    defined = definitions(nest)
    variables = {node for node in n.walk(nest) if isinstance(node, n.Var) and node.mutable}
    yield from [1] * len(variables)
    for node in n.walk(nest):
        if isinstance(node, n.Store):
            parts = behind(defined, [node.value], indices=False)
            if any(isinstance(x, n.Load) and x.buffer.block == node.buffer.block for x in parts):
                sizes = (int(x.value) for x in node.buffer.shape if isinstance(x, n.Const))
                yield max(prod(sizes), 1)


def integer_sums(nest: n.Body) -> set[str]:
    """Returns the integer types in which it adds up its data."""
    sums = (x for x in n.walk(nest) if isinstance(x, n.Op) and x.name == "add" and "int" in x.dtype)
    defined = definitions(nest)
    return {
        each.dtype
        for each in sums
        if any(isinstance(part, n.Load) for part in behind(defined, [each], indices=False))
    }


def may_saturate(nest: n.Body) -> bool:
    """Whether it has a function of floats that is flat over a long range, as a sigmoid is."""
    operations = (node for node in n.walk(nest) if isinstance(node, n.Op))
    return any(op.name in _SATURATING and "float" in op.dtype for op in operations)


def divides_floats(nest: n.Body) -> bool:
    """Whether it divides by floats among its data, or takes their root or logarithm."""
    operands = (sides[-1] for sides in choices(nest, ("div", "sqrt", "rsqrt", "log")))
    return any("float" in x.dtype and not isinstance(x, n.Const) for x in operands)


def computes_in_float16(nest: n.Body) -> bool:
    """Whether it adds or multiplies in float16, and does not only store values in that type."""
    operations = (node for node in n.walk(nest) if isinstance(node, n.Op))
    return any(op.name in _ARITHMETIC and op.dtype == "float16" for op in operations)


def narrows_to_float16(source: n.Body, compiled: n.Body) -> bool:
    """Whether only the compiled program computes in float16, so that only it may overflow that."""
    return computes_in_float16(compiled) and not computes_in_float16(source)


def chooses_among_data(nest: n.Body) -> bool:
    """Whether it compares data with other data, as an argmax does."""
    return any(not any(isinstance(x, n.Const) for x in sides) for sides in choices(nest, TESTS))
