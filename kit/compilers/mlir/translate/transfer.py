"""The vector dialect's loads and stores, one lane at a time."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from kit.compilers.mlir.ir import Operation, Value
from kit.compilers.mlir.translate.translator import Translator, handles
from kit.compilers.mlir.translate.values import Lanes, lanewise
from kit.compilers.mlir.translate.vector import TRUE, both, choose
from kit.nest import language as n
from kit.nest.build import cast, plus
from kit.nest.build import op as apply

Access = tuple[n.Buffer, tuple[n.Expr, ...], n.Expr]  # where a lane goes, and whether it does
Address = Callable[[tuple[int, ...]], Access]


def _read(t: Translator, op: Operation, address: Address, otherwise: Lanes | None = None) -> Lanes:
    def lane(at: tuple[int, ...]) -> n.Expr:
        buffer, indices, wanted = address(at)
        load = n.Load(buffer, indices, line=t.line)
        return load if otherwise is None else choose(wanted, load, otherwise[at[: otherwise.ndim]])

    return lanewise(op.type.sizes, lane)


def _write(t: Translator, value: Value, address: Address) -> None:
    body: list[n.Statement] = []
    for at, lane in np.ndenumerate(t.lanes(value)):
        buffer, indices, wanted = address(at)
        store = n.Store(buffer, indices, lane, line=t.line)
        body.append(store if wanted == TRUE else n.If(wanted, (store,), line=t.line))
    t.add(n.Group("", tuple(body), line=t.line))


def _consecutive(t: Translator, operands: Sequence[Value], mask: Value | None = None) -> Address:
    """Lanes along a memref's last axes. In machine code they may run on into the next row."""
    buffer = replace(t.memref(operands[0]).buffer, per_axis=False)
    start = (*t.scalars(operands[1:]), *[n.Const(0)] * len(operands[0].type.lanes))

    def address(at: tuple[int, ...]) -> Access:
        moves = map(n.Const, ((0,) * len(start) + at)[len(at) :])
        return buffer, tuple(map(plus, start, moves)), t.lanes(mask)[at] if mask else TRUE

    return address


@handles("vector.load")
def _load(t: Translator, op: Operation) -> Lanes:
    return _read(t, op, _consecutive(t, op.operands))


@handles("vector.store")
def _store(t: Translator, op: Operation) -> None:
    _write(t, op.operands[0], _consecutive(t, op.operands[1:]))


@handles("vector.maskedload")
def _masked_load(t: Translator, op: Operation) -> Lanes:
    *where, mask, otherwise = op.operands
    return _read(t, op, _consecutive(t, where, mask), t.lanes(otherwise))


@handles("vector.maskedstore")
def _masked_store(t: Translator, op: Operation) -> None:
    *where, mask, value = op.operands
    _write(t, value, _consecutive(t, where, mask))


def _scattered(t: Translator, op: Operation) -> Address:
    memref, *indices, offsets, mask, _ = op.operands
    buffer, start = replace(t.memref(memref).buffer, per_axis=False), t.scalars(indices)

    def address(at: tuple[int, ...]) -> Access:
        last = plus(start[-1], cast(t.lanes(offsets)[at], n.INDEX))
        return buffer, (*start[:-1], last), t.lanes(mask)[at]

    return address


@handles("vector.gather")
def _gather(t: Translator, op: Operation) -> Lanes:
    return _read(t, op, _scattered(t, op), t.lanes(op.operands[-1]))


@handles("vector.scatter")
def _scatter(t: Translator, op: Operation) -> None:
    _write(t, op.operands[-1], _scattered(t, op))


def _transfer(t: Translator, op: Operation, memref: Value, indices: Sequence[Value]) -> Address:
    if memref.type.lanes:
        raise n.Unsupported(f"{op.name} on a memref of vectors")
    buffer, start = t.memref(memref).buffer, t.scalars(indices)
    mask = t.lanes(op.groups[-1][0]) if op.groups[-1] else t.mask
    axes = op["permutation_map"]  # for each axis of the vector, the memref's; None repeats a cell
    promised = op["in_bounds"] or [False] * len(axes)
    # A mask has its axes in the memref's order.
    moving = sorted((axis, k) for k, axis in enumerate(axes) if axis is not None)

    def address(at: tuple[int, ...]) -> Access:
        cell = list(start)
        wanted = TRUE if mask is None else mask.item(*(at[k] for _, k in moving))
        for axis, k in moving:
            cell[axis] = plus(cell[axis], n.Const(at[k]))
            if not promised[k]:
                wanted = both(wanted, apply("lt", cell[axis], buffer.shape[axis]))
        return buffer, tuple(cell), wanted

    return address


@handles("vector.transfer_read")
def _transfer_read(t: Translator, op: Operation) -> Lanes:
    (memref,), indices, (padding,), _ = op.groups
    return _read(t, op, _transfer(t, op, memref, indices), t.lanes(padding))


@handles("vector.transfer_write")
def _transfer_write(t: Translator, op: Operation) -> None:
    (value,), (memref,), indices, _ = op.groups
    _write(t, value, _transfer(t, op, memref, indices))
