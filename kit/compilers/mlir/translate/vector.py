"""The vector dialect's operations on values. A vector is a NumPy array of expressions, so most
of them are NumPy's own."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from kit.compilers.mlir.ir import Operation, Value
from kit.compilers.mlir.translate.arith import binary
from kit.compilers.mlir.translate.cf import region
from kit.compilers.mlir.translate.translator import Translator, elementwise, handles
from kit.compilers.mlir.translate.values import Held, Lanes, lanewise
from kit.nest import language as n
from kit.nest.build import cast
from kit.nest.build import op as apply

TRUE = n.Const(1, "bool")
_MASKABLE = ("transfer_read", "transfer_write", "reduction", "multi_reduction", "contract", "yield")


def both(a: n.Expr, b: n.Expr) -> n.Expr:
    return b if a == TRUE else a if b == TRUE else apply("and", a, b)


def choose(test: n.Expr, yes: n.Expr, no: n.Expr) -> n.Expr:
    """Evaluates only the side that it takes, so a masked lane reads nothing."""
    return (yes if test.value else no) if isinstance(test, n.Const) else apply("if", test, yes, no)


def _equal(index: n.Expr, number: int) -> n.Expr:
    if isinstance(index, n.Const):
        return n.Const(int(index.value == number), "bool")
    return apply("eq", index, n.Const(number, index.dtype))


def pick(choices: Sequence[n.Expr], index: n.Expr, first: int = 0) -> n.Expr:
    """`choices[index - first]`, which is undefined out of range."""
    if len(choices) == 1:
        return choose(_equal(index, first), choices[0], n.Op("undefined", (), choices[0].dtype))
    half = len(choices) // 2  # halving keeps the expression shallow
    low = _below(index, n.Const(first + half, index.dtype))
    return choose(
        low, pick(choices[:half], index, first), pick(choices[half:], index, first + half)
    )


def _below(a: n.Expr, b: n.Expr) -> n.Expr:
    if isinstance(a, n.Const) and isinstance(b, n.Const):
        return n.Const(int(a.value < b.value), "bool")
    return apply("lt", a, b)


@handles("vector.broadcast", "vector.splat")
def _broadcast(t: Translator, op: Operation) -> Lanes:
    lanes = t.lanes(op.operands[0])
    return lanewise(op.type.sizes, np.broadcast_to(lanes, op.type.sizes).__getitem__)


@handles("vector.shape_cast", "vector.from_elements")
def _reshape(t: Translator, op: Operation) -> Lanes:
    return np.concatenate([t.lanes(x).ravel() for x in op.operands]).reshape(op.type.sizes)


@handles("vector.to_elements")
def _elements(t: Translator, op: Operation) -> list[Held]:
    return [np.array(x, object) for x in t.lanes(op.operands[0]).flat]


@handles("vector.transpose")
def _transpose(t: Translator, op: Operation) -> Lanes:
    return t.lanes(op.operands[0]).transpose(op["permutation"])


@handles("vector.step")
def _step(t: Translator, op: Operation) -> Lanes:
    return lanewise(op.type.sizes, lambda at: n.Const(at[0]))


def _position(t: Translator, op: Operation, dynamic: Sequence[Value]) -> tuple[n.Expr, ...]:
    static = op["static_position"]
    return t.scalars(dynamic) if static is None else t.mixed(static, dynamic)


@handles("vector.extract", "vector.extractelement")
def _extract(t: Translator, op: Operation) -> Lanes:
    def along_first_axis(lanes: Lanes, index: n.Expr) -> Lanes:
        rows = np.moveaxis(lanes, 0, -1)
        return lanewise(lanes.shape[1:], lambda at: t.let(pick(list(rows[at]), index)))

    position = _position(t, op, op.operands[1:])
    return reduce(along_first_axis, position, t.lanes(op.operands[0])).reshape(op.type.sizes)


@handles("vector.insert", "vector.insertelement")
def _insert(t: Translator, op: Operation) -> Lanes:
    position, old = _position(t, op, op.operands[2:]), t.lanes(op.operands[1])
    new = t.lanes(op.operands[0]).reshape(old.shape[len(position) :])

    def lane(at: tuple[int, ...]) -> n.Expr:
        value: n.Expr = new[at[len(position) :]]
        for test in map(_equal, position, at):
            value = choose(test, value, old[at])
        return value

    return lanewise(old.shape, lane)


def _slices(offsets: Sequence[int], sizes: Sequence[int]) -> list[slice]:
    return [slice(start, start + size) for start, size in zip(offsets, sizes, strict=True)]


@handles("vector.extract_strided_slice")
def _extract_slice(t: Translator, op: Operation) -> Lanes:
    return t.lanes(op.operands[0])[*_slices(op["offsets"], op["sizes"])]


@handles("vector.insert_strided_slice")
def _insert_slice(t: Translator, op: Operation) -> Lanes:
    part, result = t.lanes(op.operands[0]), t.lanes(op.operands[1]).copy()
    result[*_slices(op["offsets"], (1,) * (result.ndim - part.ndim) + part.shape)] = part
    return result


@handles("vector.shuffle")
def _shuffle(t: Translator, op: Operation) -> Lanes:
    rows = np.concatenate([np.atleast_1d(t.lanes(x)) for x in op.operands])
    poison = np.full_like(rows[:1], n.Op("undefined", (), op.type.dtype))
    return np.asarray(np.concatenate([rows, poison])[op["mask"]])  # -1 asks for poison


@handles("vector.interleave")
def _interleave(t: Translator, op: Operation) -> Lanes:
    return np.stack([t.lanes(x) for x in op.operands], axis=-1).reshape(op.type.sizes)


@elementwise("vector.fma")
def _fma(op: Operation, a: n.Expr, b: n.Expr, c: n.Expr) -> n.Expr:
    return apply("add", apply("mul", a, b), c)


@handles("vector.create_mask", "vector.constant_mask")
def _create_mask(t: Translator, op: Operation) -> Lanes:
    ends = t.scalars(op.operands) or [n.Const(x) for x in op["mask_dim_sizes"]]
    return lanewise(
        op.type.sizes, lambda at: reduce(both, map(_below, map(n.Const, at or [0]), ends))
    )


@handles("vector.mask")
def _mask(t: Translator, op: Operation) -> list[Held]:
    inner = op.regions[0][0].operations[0].name
    if inner.removeprefix("vector.") not in _MASKABLE or len(op.operands) > 1:
        raise n.Unsupported(f"vector.mask around {inner}")
    t.mask = t.lanes(op.operands[0])
    results = region(t, op.regions[0])
    t.mask = None
    return results


def _combine(kind: str, a: n.Expr, b: n.Expr) -> n.Expr:
    if kind in ("add", "mul", "and", "or", "xor"):
        kind += "f" if a.dtype.startswith("float") else "i"
    return binary(kind, a, b)


def _accumulate(
    t: Translator, op: Operation, terms: Lanes, kept: Sequence[int], start: Lanes
) -> Lanes:
    """Folds the terms into `start`, whose axes are the `kept` ones of theirs."""
    totals = start.copy()
    for at, term in np.ndenumerate(terms):
        cell, wanted = tuple(at[k] for k in kept), TRUE if t.mask is None else t.mask.item(*at)
        total = term if totals[cell] is None else _combine(op["kind"], totals[cell], term)
        totals[cell] = t.let(choose(wanted, total, totals[cell]))
    return totals


def _neutral(kind: str, dtype: str) -> n.Expr:
    if dtype.startswith("float"):
        endless = float("inf" if kind.startswith("min") else "-inf")
        return n.Const({"add": -0.0, "mul": 1.0}.get(kind, endless), dtype)
    top = 1 << (n.bits(dtype) - 1)
    return n.Const(
        {"mul": 1, "and": -1, "minui": -1, "minsi": top - 1, "maxsi": -top}.get(kind, 0), dtype
    )


@handles("vector.reduction", "vector.multi_reduction")
def _reduce(t: Translator, op: Operation) -> Lanes:
    terms, *given = map(t.lanes, op.operands)
    start = np.array(None if t.mask is None else _neutral(op["kind"], op.type.dtype), object)
    reduced = [0] if op.name == "vector.reduction" else op["reduction_dims"]
    kept = [k for k in range(terms.ndim) if k not in reduced]
    return _accumulate(t, op, terms, kept, given[0] if given else start)


@handles("vector.contract")
def _contract(t: Translator, op: Operation) -> Lanes:
    *factors, start = map(t.lanes, op.operands)
    *maps, kept = op["indexing_maps"]
    pairs = list(zip(factors, maps, strict=True))
    sizes = {k: size for x, axes in pairs for k, size in zip(axes, x.shape, strict=True)}

    def product(at: tuple[int, ...]) -> n.Expr:
        return apply("mul", *(cast(x[*(at[k] for k in axes)], op.type.dtype) for x, axes in pairs))

    return _accumulate(t, op, lanewise([sizes[k] for k in sorted(sizes)], product), kept, start)


@handles("vector.outerproduct")
def _outer_product(t: Translator, op: Operation) -> Lanes:
    a, b, *start = map(t.lanes, op.operands)
    terms = lanewise(op.type.sizes, lambda at: apply("mul", a[at[0]], b[at[1:]]))
    return _accumulate(t, op, terms, range(terms.ndim), start[0]) if start else terms
