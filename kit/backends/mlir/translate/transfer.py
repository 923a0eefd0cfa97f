"""Loads and stores, one lane at a time."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kit.backends.mlir.ir import Operation, Value
from kit.backends.mlir.translate.logic import TRUE, both, choose, compare
from kit.backends.mlir.translate.translator import Translator, handles
from kit.backends.mlir.translate.values import Lanes, lanewise
from kit.nest import language as n
from kit.nest.build import cast, either_if, plus


class Access(NamedTuple):
    """Where a lane goes, and whether it does."""

    buffer: n.Buffer
    indices: tuple[n.Expr, ...]
    wanted: n.Expr
    packed: bool = False  # LLVM gives each lane of i1 a bit, and each cell a byte; MLIR is silent

    def moved(self, value: n.Expr) -> n.Expr:
        return either_if(TRUE, value) if self.packed else value


Address = Callable[[tuple[int, ...]], Access]


def read(t: Translator, op: Operation, address: Address, otherwise: Lanes | None = None) -> Lanes:
    def lane(at: tuple[int, ...]) -> n.Expr:
        x = address(at)
        load = x.moved(n.Load(x.buffer, x.indices, line=t.line))
        return (
            load if otherwise is None else choose(x.wanted, load, otherwise[at[: otherwise.ndim]])
        )

    return lanewise(op.type.sizes, lane)


def write(t: Translator, value: Value, address: Address) -> None:
    body: list[n.Statement] = []
    for at, lane in np.ndenumerate(t.lanes(value)):
        x = address(at)
        store = n.Store(x.buffer, x.indices, x.moved(lane), line=t.line)
        body.append(store if x.wanted == TRUE else n.If(x.wanted, (store,), line=t.line))
    t.add(n.Group("", tuple(body), line=t.line) if value.type.kind == "vector" else body[0])


def consecutive(
    t: Translator, op: Operation, memref: Value, start: Sequence[n.Expr], mask: Value | None = None
) -> Address:
    """Lanes along a memref's last axes. A vector may run on into the next row."""
    buffer = replace(t.memref(memref).buffer, per_axis="vector" not in op.name)
    start = (*start, *[n.Const(0)] * len(memref.type.lanes))
    packed = buffer.dtype == "bool" and "vector" in op.name and not memref.type.lanes

    def address(at: tuple[int, ...]) -> Access:
        moves = map(n.Const, ((0,) * len(start) + at)[len(at) :])
        wanted = t.lanes(mask)[at] if mask else TRUE
        return Access(buffer, tuple(map(plus, start, moves)), wanted, packed=packed)

    return address


@handles("memref.load", "vector.load", knows="nontemporal alignment")
def _load(t: Translator, op: Operation) -> Lanes:
    memref, *indices = op.operands
    return read(t, op, consecutive(t, op, memref, t.scalars(indices)))


@handles("memref.store", "vector.store", knows="nontemporal alignment")
def _store(t: Translator, op: Operation) -> None:
    value, memref, *indices = op.operands
    write(t, value, consecutive(t, op, memref, t.scalars(indices)))


@handles("vector.maskedload", knows="alignment")
def _masked_load(t: Translator, op: Operation) -> Lanes:
    memref, *indices, mask, otherwise = op.operands
    return read(t, op, consecutive(t, op, memref, t.scalars(indices), mask), t.lanes(otherwise))


@handles("vector.maskedstore", knows="alignment")
def _masked_store(t: Translator, op: Operation) -> None:
    memref, *indices, mask, value = op.operands
    write(t, value, consecutive(t, op, memref, t.scalars(indices), mask))


def _scattered(t: Translator, op: Operation) -> Address:
    memref, *indices, offsets, mask, _ = op.operands
    buffer, start = replace(t.memref(memref).buffer, per_axis=False), t.scalars(indices)

    def address(at: tuple[int, ...]) -> Access:
        last = plus(start[-1], cast(t.lanes(offsets)[at], n.INDEX))
        return Access(buffer, (*start[:-1], last), t.lanes(mask)[at])

    return address


@handles("vector.gather")
def _gather(t: Translator, op: Operation) -> Lanes:
    return read(t, op, _scattered(t, op), t.lanes(op.operands[-1]))


@handles("vector.scatter")
def _scatter(t: Translator, op: Operation) -> None:
    write(t, op.operands[-1], _scattered(t, op))


def _transfer(t: Translator, op: Operation, memref: Value, indices: Sequence[Value]) -> Address:
    if memref.type.lanes:
        raise n.Unsupported(f"{op.name} on a memref of vectors")
    buffer, start = t.memref(memref).buffer, t.scalars(indices)
    mask = t.lanes(op.groups[-1][0]) if op.groups[-1] else t.mask
    axes = op["permutation_map"]  # for each axis of the vector, the memref's; zero repeats a cell
    promised = op["in_bounds"] or [False] * len(axes)
    # A mask has its axes in the memref's order.
    moving = sorted((axis, k) for k, axis in enumerate(axes) if isinstance(axis, int))

    def address(at: tuple[int, ...]) -> Access:
        cell = list(start)
        wanted = TRUE if mask is None else mask.item(*(at[k] for _, k in moving))
        for axis, k in moving:
            cell[axis] = plus(cell[axis], n.Const(at[k]))
            if not promised[k]:  # a broken promise shows as an access outside the buffer
                wanted = both(wanted, compare("lt", cell[axis], buffer.shape[axis]))
        return Access(buffer, tuple(cell), wanted)

    return address


@handles("vector.transfer_read", knows="permutation_map in_bounds")
def _transfer_read(t: Translator, op: Operation) -> Lanes:
    (memref,), indices, (padding,), _ = op.groups
    lanes = read(t, op, _transfer(t, op, memref, indices), t.lanes(padding))
    is_moving = [isinstance(axis, int) for axis in op["permutation_map"]]
    if all(is_moving):
        return lanes
    # The lanes along a broadcast axis share one load.
    distinct = lanes[tuple(slice(None if moves else 1) for moves in is_moving)]
    loaded = lanewise(distinct.shape, lambda at: t.let(distinct[at]))
    return np.broadcast_to(loaded, lanes.shape).copy()


@handles("vector.transfer_write", knows="permutation_map in_bounds")
def _transfer_write(t: Translator, op: Operation) -> None:
    (value,), (memref,), indices, _ = op.groups
    write(t, value, _transfer(t, op, memref, indices))
