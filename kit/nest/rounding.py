"""Finds the outputs that no rounding can make jump.

`x > 3` goes the same way however the program is compiled. `x * 0.1 > 0.3` is a *rounded choice*,
and may go either way. An output is *stable* if it depends on no rounded choice.
"""

from collections.abc import Collection, Hashable, Sequence

from kit.nest import language as n
from kit.nest import opaque
from kit.nest.dataflow import CLAMPS

_TO_WHOLE = ("floor", "ceil", "trunc", "round", "nearbyint")
_JUMPS = {*_TO_WHOLE, "fmod", "mod", "floormod", "floordiv", "copysign", opaque.VALUE}
_PASS_ON = ("select", "if", "either", "poison", "bitcast")
_EXACT = {*_TO_WHOLE, *_PASS_ON, *CLAMPS, "neg", "abs", "fabs", "copysign"}
_Node = n.Statement | n.Expr


def stable_outputs(outline: n.Body, names: Collection[str]) -> set[str]:
    """Returns those of some outputs that depend on no rounded choice."""
    if opaque.has_effects(outline):
        return set()
    flow = _Flow(outline)
    if flow.jumps_on_a_choice:
        return set()
    unstable = set()
    results = 0
    for node in n.walk(outline):
        match node:
            case n.Alloc(kind="argument") if flow.block(node.block) in flow.unstable:
                unstable.add(node.block.name)
            case n.Emit("result"):
                unstable |= {f"result#{results}"} if node in flow.unstable else set()
                results += 1
            case n.Emit() if node in flow.unstable:  # it may shift the numbers of all the others
                unstable |= {name for name in names if name.startswith(("print#", "text#"))}
    return set(names) - unstable


def floats_in_integers(outline: n.Body) -> dict[str, str]:
    """Returns the integer parameters into which it stores floats, each with the floats' type."""
    nodes = list(n.walk(outline))
    allocations = (x for x in nodes if isinstance(x, n.Alloc) and x.kind == "argument")
    names: dict[n.Expr, str] = {
        x.block: x.block.name for x in allocations if not n.is_float(x.dtype)
    }
    views = (node.buffer for node in nodes if isinstance(node, n.Store))
    return {names[x.block]: x.dtype for x in views if x.block in names and n.is_float(x.dtype)}


class _Flow:
    """Follows rounded floats, and the choices made on them, through variables and memory."""

    def __init__(self, outline: n.Body) -> None:
        nodes = list(n.walk(outline))
        allocations = (node for node in nodes if isinstance(node, n.Alloc))
        self.types: dict[n.Expr, str] = {each.block: each.dtype for each in allocations}
        buffers = (node.buffer for node in nodes if isinstance(node, n.Load | n.Store | n.Emit))
        # A block that is chosen at run time may be any, so all of them then count as one.
        self.has_aliases = any(each and each.block not in self.types for each in buffers)
        self.rounded: set[Hashable] = set()  # the variables and blocks that may hold such a float
        self.unstable: set[Hashable] = set()  # those, and the prints, that depend on such a choice
        self.jumps_on_a_choice = False
        known = -1
        # A loop may carry a value back to an earlier statement.
        while known < len(self.rounded) + len(self.unstable):
            known = len(self.rounded) + len(self.unstable)
            self._visit(outline, under_choice=False)

    def block(self, block: n.Expr) -> Hashable:
        """Returns the key by which a block of memory is known."""
        return None if self.has_aliases else block

    def _visit(self, nodes: Sequence[_Node], under_choice: bool) -> None:
        """Notes what some statements write. `under_choice` says that they may or may not run."""
        for node in nodes:
            if isinstance(node, n.Expr):
                continue
            expressions = [part for part in n.parts(node) if isinstance(part, n.Expr)]
            is_unstable = under_choice or any(map(self._is_unstable, expressions))
            match node:
                case n.Assign():
                    self._write(node.var, node.value, is_unstable)
                case n.Store():
                    is_unstable |= self._is_rounded(node.value) and self._is_recast(node.buffer)
                    is_unstable |= self._is_unstable(node.buffer.offset)
                    self._write(self.block(node.buffer.block), node.value, is_unstable)
                case n.Emit(buffer=buffer):
                    if is_unstable or (buffer and self._holds_unstable(buffer)):
                        self.unstable.add(node)
                case n.Goto():
                    self.jumps_on_a_choice |= is_unstable
            self._visit(n.parts(node), is_unstable)

    def _write(self, place: Hashable, value: n.Expr, is_unstable: bool) -> None:
        if is_unstable:
            self.unstable.add(place)
        if self._is_rounded(value):
            self.rounded.add(place)

    def _is_rounded(self, value: n.Expr) -> bool:
        """Whether an expression may be a rounded float."""
        if not n.is_float(value.dtype) or isinstance(value, n.Const):
            return False
        if isinstance(value, n.Op):
            return _rounds(value) or any(map(self._is_rounded, value.args))
        place = self.block(value.buffer.block) if isinstance(value, n.Load) else value
        return place in self.rounded

    def _is_unstable(self, value: n.Expr) -> bool:
        """Whether an expression may depend on a rounded choice."""
        if isinstance(value, n.Op) and _is_choice(value) and any(map(self._is_rounded, value.args)):
            return True
        if isinstance(value, n.Load) and self._holds_unstable(value.buffer):
            return True
        operands = (part for part in n.parts(value) if isinstance(part, n.Expr))
        return value in self.unstable or any(map(self._is_unstable, operands))

    def _holds_unstable(self, buffer: n.Buffer) -> bool:
        """Whether a buffer's cells may be unstable. The bits of a rounded float are."""
        block = self.block(buffer.block)
        is_placed_by_choice = any(map(self._is_unstable, (buffer.block, buffer.offset)))
        shows_bits = block in self.rounded and self._is_recast(buffer)
        return block in self.unstable or is_placed_by_choice or shows_bits

    def _is_recast(self, buffer: n.Buffer) -> bool:
        """Whether a buffer may view its block as another type."""
        return self.types.get(buffer.block) != buffer.dtype


def _is_choice(operation: n.Op) -> bool:
    """Whether an operation's result may jump when an operand moves a little."""
    return not n.is_float(operation.dtype) or operation.name in _JUMPS


def _rounds(operation: n.Op) -> bool:
    """Whether an operation that gives a float may round it."""
    if operation.name == "cast":
        (operand,) = operation.args
        return not isinstance(operand, n.Const) and n.bits(operand.dtype) >= n.bits(operation.dtype)
    return operation.name not in _EXACT
