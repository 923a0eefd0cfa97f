"""Tells whether a rounding can change a choice that a nest makes.

`x > 3` goes the same way however the program is compiled. `x * 0.1 > 0.3` may go either way.
"""

from collections.abc import Hashable

from kit.nest import language as n
from kit.nest import opaque
from kit.nest.dataflow import CLAMPS

_TO_WHOLE = ("floor", "ceil", "trunc", "round", "nearbyint")
_JUMPS = {*_TO_WHOLE, "fmod", "mod", "floormod", "floordiv", "copysign", opaque.VALUE}
_PASS_ON = ("select", "if", "either", "poison", "bitcast")
_EXACT = {*_TO_WHOLE, *_PASS_ON, *CLAMPS, "neg", "abs", "fabs", "copysign"}


def has_rounded_choice(outline: n.Body) -> bool:
    """Whether it may compare a rounded float, make one whole, or take its bits."""
    if opaque.has_effects(outline):
        return True
    rounded = _Rounded(outline)
    operations = (node for node in n.walk(outline) if isinstance(node, n.Op))
    return any(_is_choice(each) and any(map(rounded.holds, each.args)) for each in operations)


def _is_choice(operation: n.Op) -> bool:
    """Whether an operation's result may jump when an operand moves a little."""
    return not _is_float(operation) or operation.name in _JUMPS


def _is_float(expression: n.Expr) -> bool:
    return expression.dtype.startswith("float")


class _Rounded:
    """The variables and the blocks of memory that may hold a rounded float."""

    def __init__(self, outline: n.Body) -> None:
        nodes = list(n.walk(outline))
        blocks = {node.block for node in nodes if isinstance(node, n.Alloc)}
        accesses = (node for node in nodes if isinstance(node, n.Load | n.Store))
        # A block that is chosen at run time may be any, so all of them then count as one.
        self.has_aliases = any(access.buffer.block not in blocks for access in accesses)
        self.places: set[Hashable] = set()
        writes = [node for node in nodes if isinstance(node, n.Assign | n.Store)]
        known = -1
        while known < len(self.places):  # a loop may carry a value back to an earlier statement
            known = len(self.places)
            self.places.update(self._place(each) for each in writes if self.holds(each.value))

    def holds(self, expression: n.Expr) -> bool:
        """Whether an expression may be a rounded float."""
        if not _is_float(expression) or isinstance(expression, n.Const):
            return False
        if isinstance(expression, n.Op):
            return _rounds(expression) or any(map(self.holds, expression.args))
        return self._place(expression) in self.places

    def _place(self, node: n.Assign | n.Store | n.Load | n.Var) -> Hashable:
        if isinstance(node, n.Load | n.Store):
            return None if self.has_aliases else node.buffer.block
        return node.var if isinstance(node, n.Assign) else node


def _rounds(operation: n.Op) -> bool:
    """Whether an operation that gives a float may round it."""
    if operation.name == "cast":
        (operand,) = operation.args
        return not isinstance(operand, n.Const) and n.bits(operand.dtype) >= n.bits(operation.dtype)
    return operation.name not in _EXACT
