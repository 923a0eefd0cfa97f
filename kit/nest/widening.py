"""The float64 copy of a nest: the same loops, with every float type made float64."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import fields, is_dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from kit.nest import language as n
from kit.nest.build import times

_WIDE = "float64"
_SPREAD = 4  # float16 grows by this factor, and no other type by more


def in_float64(nest: n.Body, widen: Callable[[n.Array], n.Array]) -> n.Body:
    """Returns the copy. `widen` gives the value of each float constant. Raises Unsupported."""
    copy: n.Body = _Widener(nest, widen).visit(nest)
    return copy


def has_floats(nest: n.Body) -> bool:
    return any(n.is_float(getattr(node, "dtype", "")) for node in n.walk(nest))


def still_rounds(nest: n.Body) -> bool:
    """Whether its copy rounds a result to a narrow type, because it reads that result's bits."""
    operands = (x.args[0] for x in n.walk(nest) if isinstance(x, n.Op) and x.name == "bitcast")
    return any(n.is_float(x.dtype) and x.dtype != _WIDE for x in operands)


def _wide(dtype: str) -> str:
    return _WIDE if n.is_float(dtype) else dtype


class _Widener:
    def __init__(self, nest: n.Body, widen: Callable[[n.Array], n.Array]) -> None:
        self.widen = widen
        self.copies: dict[int, Any] = {}  # by identity, since variables are told apart by it
        types: dict[n.Expr, set[str]] = defaultdict(set)
        for node in n.walk(nest):
            if isinstance(node, n.Alloc):
                types[node.block].add(node.dtype)
            elif isinstance(node, n.Load | n.Store | n.Emit) and node.buffer:
                types[node.buffer.block].add(node.buffer.dtype)
        # In an allocation that holds several types, each cell moves to _SPREAD times its address.
        self.mixed = {k for k, x in types.items() if len(x) > 1 and any(map(n.is_float, x))}

    def visit(self, part: Any) -> Any:
        if isinstance(part, tuple):
            return tuple(map(self.visit, part))
        if not is_dataclass(part) or isinstance(part, type):
            return part
        if id(part) not in self.copies:
            changes = {each.name: self.visit(getattr(part, each.name)) for each in fields(part)}
            self.copies[id(part)] = self._retyped(part, replace(part, **changes))
        return self.copies[id(part)]

    def _retyped(self, old: Any, new: Any) -> Any:
        """Returns a node with its own type widened. `new` is `old` with its parts widened."""
        match new:
            case n.Const() if n.is_float(new.dtype):
                with np.errstate(over="ignore"):
                    return n.Const(float(self.widen(np.array(new.value, new.dtype))), _WIDE)
            case n.Op(name="bitcast"):  # the bits are those of the narrow type
                operand = n.Op("cast", new.args, old.args[0].dtype)
                return n.Op("cast", (replace(new, args=(operand,)),), _wide(new.dtype))
            case n.Var() | n.Op():
                return replace(new, dtype=_wide(new.dtype))
            case n.Buffer():
                return self._view(new, old.block in self.mixed)
            case n.Alloc():
                return self._allocation(new, old.block in self.mixed)
        return new

    def _view(self, buffer: n.Buffer, is_mixed: bool) -> n.Buffer:
        growth = n.width(_wide(buffer.dtype)) // n.width(buffer.dtype)
        spread = _SPREAD if is_mixed else growth
        return replace(
            buffer,
            dtype=_wide(buffer.dtype),
            offset=times(buffer.offset, n.Const(spread)),
            strides=tuple(times(stride, n.Const(spread // growth)) for stride in buffer.strides),
        )

    def _allocation(self, alloc: n.Alloc, is_mixed: bool) -> n.Alloc:
        if not is_mixed:
            has_floats = alloc.content is not None and n.is_float(alloc.dtype)
            content = self.widen(np.asarray(alloc.content)) if has_floats else alloc.content
            return replace(alloc, dtype=_wide(alloc.dtype), content=content)
        if alloc.kind == "argument" or alloc.content is not None:
            raise n.Unsupported("floats that are read as another type")
        size = reduce(times, [n.Const(_SPREAD * n.width(alloc.dtype)), *alloc.shape])
        return replace(alloc, dtype="uint8", shape=(size,))
