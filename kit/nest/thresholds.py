"""The values of its data at which a nest begins to do something else."""

from collections.abc import Iterator, Sequence
from math import exp, isfinite, log, sqrt

from kit.nest import language as n
from kit.nest import opaque
from kit.nest.dataflow import choices, plain
from kit.nest.intervals import definitions

_DIVISIONS = ("div", "floordiv", "ceildiv", "mod", "floormod")
_ROOTS = ("sqrt", "rsqrt", "pow")
_ROUNDINGS = ("round", "nearbyint", "roundeven")
_TIES = (0.5, -2.5)  # the rules for ties all differ on these
_TABLE_ENDS = 12  # cells at each end of a constant table, which come before its middle
_MOST_TABLE_CELLS = 256
_MOST_UNDONE = 4  # operations between an input and a comparison
_LARGEST_EXPONENT = 700  # exp of more overflows float64


def find(nest: n.Body) -> list[float]:
    """Returns the constants that it compares its data with, clamps them to or divides them by."""
    sides = [side for both in choices(nest) for side in both]
    found = [side.value for side in sides if isinstance(side, n.Const)]
    found += _solved_thresholds(nest)
    found += _divisors(nest)
    compared = {side.buffer.block for side in sides if isinstance(side, n.Load)}
    for node in n.walk(nest):
        is_compared = isinstance(node, n.Alloc) and node.block in compared
        if isinstance(node, n.Alloc) and is_compared and node.content is not None:
            cells = node.content.ravel()
            for part in (cells[:_TABLE_ENDS], cells[-_TABLE_ENDS:], cells[:_MOST_TABLE_CELLS]):
                found += part.tolist()
    return list(dict.fromkeys(found))


def limits(nest: n.Body) -> set[tuple[float, bool]]:
    """Returns each constant that it compares data with, and whether those are square roots.

    A limit on a norm is another limit than the same number on a sum of squares.
    """
    defined = definitions(nest)
    stored = _last_stored(nest)
    found = set()
    for sides in choices(nest):
        values = [_followed(side, stored, defined) for side in sides]
        is_root = any(isinstance(x, n.Op) and x.name in _ROOTS for x in values)
        found |= {(x.value, is_root) for x in values if isinstance(x, n.Const)}
    return found


def moves_a_tie(source: n.Body, compiled: n.Body) -> bool:
    """Whether a float that equals a constant now goes the other way, as with `>` for `>=`."""
    before, after = _ties(source), _ties(compiled)
    return any((limit, not goes_up) in after - before for limit, goes_up in before - after)


def _ties(nest: n.Body) -> set[tuple[float, bool]]:
    """Returns each float that it tests data against, and whether a tie goes with the larger."""
    found = set()
    for test, goes_up in {"lt": True, "ge": True, "le": False, "gt": False}.items():
        for left, right in choices(nest, [test]):
            for side, way in ((right, goes_up), (left, not goes_up)):
                if isinstance(side, n.Const) and "float" in side.dtype:
                    found.add((side.value, way))
    return found


def _last_stored(nest: n.Body) -> dict[n.Expr, n.Expr]:
    """Returns the value of the last store to each block, in the order of the text."""
    return {x.buffer.block: x.value for x in n.walk(nest) if isinstance(x, n.Store)}


def _followed(side: n.Expr, stored: dict[n.Expr, n.Expr], defined: dict[n.Var, n.Expr]) -> n.Expr:
    """Returns what was stored in a temporary that an expression loads, or else the expression."""
    if isinstance(side, n.Load) and side.buffer.block in stored:
        return plain(stored[side.buffer.block], defined)
    return side


def _divisors(nest: n.Body) -> Iterator[float]:
    """Yields the constants by which it divides its integers. A shift divides too."""
    for _, divisor in choices(nest, _DIVISIONS):
        if isinstance(divisor, n.Const) and "int" in divisor.dtype:
            yield divisor.value
    for _, bits in choices(nest, ["shr"]):
        if isinstance(bits, n.Const) and 0 < bits.value < 63:
            yield 1 << int(bits.value)


def _solved_thresholds(nest: n.Body) -> Iterator[float]:
    """Yields the value of x at which a comparison such as `x − 1000 > 0` changes.

    A rounding such as `round(x * 16)` compares its operand with the halves. An opaque
    function may be one.
    """
    defined = definitions(nest)
    stored = _last_stored(nest)
    rounded = (x for x, *others in choices(nest, (*_ROUNDINGS, opaque.VALUE)) if not others)
    ties = [(x, n.Const(tie, x.dtype)) for x in rounded if "float" in x.dtype for tie in _TIES]
    for sides in [*choices(nest), *ties]:
        for side, limit in zip(sides, sides[::-1], strict=True):
            if not isinstance(limit, n.Const):
                continue
            value: float = limit.value
            yield value
            for _ in range(_MOST_UNDONE):
                side = _followed(side, stored, defined)
                if not isinstance(side, n.Op):
                    break
                operands = [plain(operand, defined) for operand in side.args]
                undone = _undone(side.name, operands, value)
                if undone is None:
                    break
                value = undone
                yield value
                side = operands[-1] if isinstance(operands[0], n.Const) else operands[0]


def _undone(operation: str, operands: Sequence[n.Expr], result: float) -> float | None:
    """Returns a value of the one variable operand, for which an operation has this result."""
    match operation, *operands:
        case "abs" | "fabs", _:  # one sign will do
            return result
        case "neg", _:
            return -result
        case "sqrt", _:
            return result * result
        case "pow", _, n.Const(value=power) if result > 0 and power >= 1:
            return float(result ** (1 / power))
        case "exp", _ if result > 0:
            return log(result)
        case "log", _ if result < _LARGEST_EXPONENT:
            return exp(result)
        case "shr", _, n.Const(value=bits) if 0 <= bits < 64:
            return result * 2.0**bits
        case "shl", _, n.Const(value=bits) if 0 <= bits < 64:
            return result / 2.0**bits
        case "and", _, n.Const(value=mask, dtype=dtype) if "int" in dtype and isfinite(result):
            value = int(result) | ~int(mask)  # with all the bits that the mask hides
            return value if dtype.startswith("int") else value % (1 << n.bits(dtype))
        case ("add", n.Const(value=c), _) | ("add", _, n.Const(value=c)):
            return result - c
        case "sub", _, n.Const(value=c):
            return result + c
        case "sub", n.Const(value=c), _:
            return c - result
        case ("mul", n.Const(value=c), _) | ("mul", _, n.Const(value=c)) if c:
            return result / c
        case "div" | "floordiv", _, n.Const(value=c):
            return result * c
        case "mul", _, _ if result > 0:  # it may be a square
            return sqrt(result)
    return None
