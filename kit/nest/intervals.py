"""What can be told of a nest without running it: the ranges of its integers, and its length."""

from collections.abc import Mapping, Sequence
from math import inf
from typing import Any

from kit.nest import language as n

Interval = tuple[float, float]  # both ends belong to it; whole numbers, or infinite
ANY: Interval = (-inf, inf)


def hull(a: Interval, b: Interval) -> Interval:
    return min(a[0], b[0]), max(a[1], b[1])


def common(a: Interval, b: Interval) -> Interval:
    return max(a[0], b[0]), min(a[1], b[1])


def is_empty(a: Interval) -> bool:
    return a[0] > a[1]


def definitions(nest: n.Body) -> dict[n.Var, n.Expr]:
    return {x.var: x.value for x in n.walk(nest) if isinstance(x, n.Assign) and not x.var.mutable}


class Ranges:
    """Bounds on expressions, given those of the loops around them. Memory may hold anything."""

    def __init__(self, defined: Mapping[n.Var, n.Expr], known: Mapping[n.Var, Interval]) -> None:
        self.defined, self.known = defined, dict(known)

    def of(self, e: n.Expr) -> Interval:
        if "float" in e.dtype or isinstance(e, n.Load):
            return ANY
        if isinstance(e, n.Const):
            return e.value, e.value
        if isinstance(e, n.Var):
            if e not in self.known:
                self.known[e] = self.of(self.defined[e]) if e in self.defined else ANY
            return self.known[e]
        low, high = _apply(e.name, [self.of(x) for x in e.args])
        top = 1 << n.bits(e.dtype) - e.dtype.startswith("int")
        fits = (-top if e.dtype.startswith("int") else 0) <= low and high < top
        return (low, high) if fits else (0, 1) if e.dtype == "bool" else ANY

    def of_loop(self, loop: n.For) -> Interval:
        return self.of(loop.start)[0], self.of(loop.stop)[1] - 1


def _apply(name: str, args: Sequence[Interval]) -> Interval:
    if not args:
        return ANY
    (a, b), (c, d) = args[0], args[-1]
    finite = max(-a, b, -c, d) < inf
    match name:
        case "cast" | "poison" | "either":
            return c, d
        case "add":
            return a + c, b + d
        case "sub":
            return a - d, b - c
        case "min":
            return min(a, c), min(b, d)
        case "max":
            return max(a, c), max(b, d)
        case "select" | "if":
            return args[1] if a > 0 else args[2] if a == b == 0 else hull(args[1], args[2])
        case "mul" if finite:
            return min(ends := (a * c, a * d, b * c, b * d)), max(ends)
        case "shl" | "shr" if finite and 0 <= c == d < 64:
            return _apply("mul" if name == "shl" else "floordiv", [(a, b), (2**c, 2**c)])
        case "floordiv" | "div" if finite and 0 < c == d and (a >= 0 or name == "floordiv"):
            return a // c, b // c
        case "ceildiv" if finite and 0 < c == d:
            return -(-a // c), -(-b // c)
        case "floormod" | "mod" if 0 < c == d and (a >= 0 or name == "floormod"):
            return (a % c, b % c) if finite and a // c == b // c else (0, c - 1)
        case "and" if min(a, c) >= 0:
            return (int(a) & int(c),) * 2 if a == b and c == d else (0, min(b, d))
        case "or" | "xor" if finite and a == b and c == d:
            return (int(a) | int(c) if name == "or" else int(a) ^ int(c),) * 2
        case "lt" | "le" | "gt" | "ge" | "eq" | "ne":
            return _test(name, a - d, b - c)
    return ANY


def _test(name: str, low: float, high: float) -> Interval:
    """Of a comparison whose two sides differ by `low` to `high`."""
    signs = {"lt": low < 0, "eq": low <= 0 <= high, "gt": high > 0}
    wanted = {"le": ("lt", "eq"), "ge": ("gt", "eq"), "ne": ("lt", "gt")}.get(name, (name,))
    outcomes = [int(sign in wanted) for sign, possible in signs.items() if possible]
    return min(outcomes, default=0), max(outcomes, default=1)


def with_scalars(nest: n.Body, values: Mapping[str, int]) -> n.Body:
    """Returns the nest with a constant for each load of some scalar arguments."""

    def change(node: Any) -> Any:
        if isinstance(node, n.Load) and node.buffer.name in values:
            return n.Const(values[node.buffer.name], node.dtype)
        return node

    return n.rewritten(nest, change)


def accesses(nest: n.Body) -> int:
    """About how many loads and stores it makes. A loop whose length is not known counts once."""
    defined = definitions(nest)

    def count(node: n.Statement | n.Expr, middles: Mapping[n.Var, Interval]) -> int:
        turns = 1
        if isinstance(node, n.For):
            ranges = Ranges(defined, middles)
            (first, last), step = ranges.of_loop(node), max(1, ranges.of(node.step)[0])
            if last - first < inf:
                turns = max(0, int((last - first) // step + 1))
                middles = {**middles, node.var: (first + turns // 2 * step,) * 2}
        own = isinstance(node, n.Load | n.Store)
        return own + turns * sum(count(part, middles) for part in n.parts(node))

    return sum(count(statement, {}) for statement in nest)
