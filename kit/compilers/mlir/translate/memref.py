"""The memref dialect: allocations, accesses and views."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Literal

import numpy as np

from kit.compilers.mlir import types
from kit.compilers.mlir.ir import DYNAMIC, Operation
from kit.compilers.mlir.translate.arith import binary
from kit.compilers.mlir.translate.cf import region, scope
from kit.compilers.mlir.translate.translator import Translator, handles
from kit.compilers.mlir.translate.values import Held, Lanes, Memref, lanewise, single
from kit.compilers.mlir.translate.vector import pick
from kit.nest import language as n
from kit.nest.build import ONE, ZERO, dot, each_cell, plus, row_major, times

# arith's AtomicRMWKind, by number
_ATOMICS = (
    "addf", "addi", "assign", "maximumf", "maxsi", "maxui", "minimumf", "minsi", "minui", "mulf",
    "muli", "ori", "andi", "maxnumf", "minnumf",
)  # fmt: skip


@handles("memref.alloc", "memref.alloca")
def _alloc(t: Translator, op: Operation) -> Memref:
    if op.type.strides is not None:
        raise n.Unsupported(f"{op.name} with a strided layout")
    kind: Literal["heap", "scoped"] = "heap" if op.name == "memref.alloc" else "scoped"
    shape = t.mixed(op.type.shape + op.type.lanes, op.operands)
    t.add(alloc := n.Alloc(n.Var(t.names.buffer(op)), op.type.dtype, shape, kind, line=t.line))
    return Memref.of(alloc)


@handles("memref.alloca_scope")
def _alloca_scope(t: Translator, op: Operation) -> list[Held]:
    return scope(t, op.regions[0])


@handles("memref.dealloc")
def _dealloc(t: Translator, op: Operation) -> None:
    t.add(n.Free(t.memref(op.operands[0]).buffer, line=t.line))


@handles("memref.get_global")
def _global(t: Translator, op: Operation) -> Memref:
    if op["name"] not in t.globals:
        symbol = t.symbols[op["name"]]
        content, declared = symbol["initial_value"], types.parse(symbol["type"])
        if not isinstance(content, np.ndarray) and content != "unit":
            raise n.Unsupported(f"the contents of the global @{op['name']}")
        alloc = n.Alloc(
            n.Var(t.names.buffer(symbol)),
            declared.dtype,
            tuple(map(n.Const, declared.sizes + declared.lanes)),
            "constant" if symbol["constant"] else "global",
            content if isinstance(content, np.ndarray) else None,
            line=symbol.place[0],
        )
        t.prelude.append(alloc)
        t.globals[op["name"]] = Memref.of(alloc)
    return t.globals[op["name"]]


@handles("memref.load")
def _load(t: Translator, op: Operation) -> Lanes:
    view, indices = t.memref(op.operands[0]), t.scalars(op.operands[1:])
    return lanewise(op.type.sizes, lambda at: t.load(view, [*indices, *map(n.Const, at)]))


@handles("memref.store")
def _store(t: Translator, op: Operation) -> None:
    lanes, view = t.lanes(op.operands[0]), t.memref(op.operands[1])
    indices = t.scalars(op.operands[2:])
    stores = [t.store(view, [*indices, *map(n.Const, at)], x) for at, x in np.ndenumerate(lanes)]
    t.add(n.Group("", tuple(stores), line=t.line) if lanes.shape else stores[0])


@handles("memref.atomic_rmw", "memref.generic_atomic_rmw")
def _atomic(t: Translator, op: Operation) -> n.Expr:
    target, *rest = op.operands if op.regions else op.operands[1:]
    view, indices = t.memref(target), t.scalars(rest)
    old = t.let(t.load(view, indices))
    if op.regions:
        region(t, op.regions[0], [single(old)])
        new = t.scalar(op.regions[0][0].operations[-1].operands[0])
    else:
        name, new = _ATOMICS[op["kind"]], t.scalar(op.operands[0])
        new = new if name == "assign" else binary(name, old, new)
    t.add(t.store(view, indices, new))
    t.atomics += 1
    return old


def copy(t: Translator, source: Memref, target: Memref) -> None:
    body = each_cell(source.shape, lambda at: t.store(target, at, t.load(source, at)))
    t.add(n.Group(f"copy {source.name} to {target.name}", body, line=t.line))


def clone(t: Translator, source: Memref, name: str) -> Memref:
    t.add(alloc := n.Alloc(n.Var(name), source.dtype, source.shape, "scoped", line=t.line))
    copy(t, source, Memref.of(alloc))
    return Memref.of(alloc)


@handles("memref.copy")
def _copy(t: Translator, op: Operation) -> None:
    copy(t, *map(t.memref, op.operands))


@handles("memref.cast", "memref.memory_space_cast", "memref.assume_alignment", "memref.prefetch")
def _same(t: Translator, op: Operation) -> Memref | None:
    return t.memref(op.operands[0]) if op.results else None


@handles("memref.dim")
def _dim(t: Translator, op: Operation) -> n.Expr:
    return pick(t.memref(op.operands[0]).shape, t.scalar(op.operands[1]))


@handles("memref.rank")
def _rank(t: Translator, op: Operation) -> n.Expr:
    return n.Const(len(t.memref(op.operands[0]).shape))


@handles("memref.extract_aligned_pointer_as_index")
def _pointer(t: Translator, op: Operation) -> n.Expr:
    """Not an address, but as good for telling whether two memrefs share a block."""
    return t.memref(op.operands[0]).block


def _plain(t: Translator, op: Operation) -> Memref:
    """The operand of an operation that computes a layout."""
    if op.operands[0].type.lanes:
        raise n.Unsupported(f"{op.name} on a memref of vectors")
    view = t.memref(op.operands[0])
    return replace(view, name=t.names.view(op, view.name))


@handles("memref.extract_strided_metadata")
def _metadata(t: Translator, op: Operation) -> list[Held]:
    view = _plain(t, op)
    base = replace(view, offset=ZERO, shape=(), strides=())
    return [base, *map(single, (view.offset, *view.shape, *view.strides))]


def _window(t: Translator, op: Operation) -> list[tuple[n.Expr, ...]]:
    static = (op[f"static_{name}"] for name in ("offsets", "sizes", "strides"))
    return list(map(t.mixed, static, op.groups[1:]))


@handles("memref.reinterpret_cast")
def _reinterpret(t: Translator, op: Operation) -> Memref:
    (offset,), shape, strides = _window(t, op)
    return replace(_plain(t, op), offset=offset, shape=shape, strides=strides)


@handles("memref.subview")
def _subview(t: Translator, op: Operation) -> Memref:
    view, (starts, sizes, steps) = _plain(t, op), _window(t, op)
    kept: list[int] = []  # the result may lack axes of size 1
    for axis, size in enumerate(op["static_sizes"]):
        if op.type.shape[len(kept) : len(kept) + 1] == (None if size == DYNAMIC else size,):
            kept.append(axis)
    return replace(
        view,
        name=t.names.view(op, view.name.removesuffix("_part") + "_part"),
        offset=plus(view.offset, dot(starts, view.strides)),
        shape=tuple(sizes[k] for k in kept),
        strides=tuple(times(view.strides[k], steps[k]) for k in kept),
    )


@handles("memref.expand_shape")
def _expand(t: Translator, op: Operation) -> Memref:
    view, shape = _plain(t, op), t.mixed(op["static_output_shape"], op.operands[1:])
    strides: list[n.Expr] = []
    for axes, stride in zip(op["reassociation"], view.strides, strict=True):
        strides += row_major([shape[k] for k in axes], stride)
    return replace(view, shape=shape, strides=tuple(strides) or row_major(shape))


@handles("memref.collapse_shape")
def _collapse(t: Translator, op: Operation) -> Memref:
    view, groups = _plain(t, op), op["reassociation"]
    shape = tuple(reduce(times, [view.shape[k] for k in axes]) for axes in groups)
    innermost = [
        max((k for k in axes if view.shape[k] != ONE), default=axes[-1]) for axes in groups
    ]
    return replace(view, shape=shape, strides=tuple(view.strides[k] for k in innermost))


@handles("memref.transpose")
def _transpose(t: Translator, op: Operation) -> Memref:
    view, order = _plain(t, op), op["permutation"]
    shape, strides = (tuple(xs[k] for k in order) for xs in (view.shape, view.strides))
    return replace(view, shape=shape, strides=strides)


def _reshaped(view: Memref, shape: Sequence[n.Expr]) -> Memref:
    return replace(view, shape=tuple(shape), strides=row_major(shape))


@handles("memref.reshape")
def _reshape(t: Translator, op: Operation) -> Memref:
    if not op.type.ranked:
        raise n.Unsupported("memref.reshape to an unknown rank")
    sizes, axes = t.memref(op.operands[1]), range(len(op.type.shape))
    return _reshaped(
        _plain(t, op), [t.let(dot([t.load(sizes, [n.Const(k)])], [ONE])) for k in axes]
    )


@handles("memref.view")
def _view(t: Translator, op: Operation) -> Memref:
    view, shift = t.memref(op.operands[0]), t.scalar(op.operands[1])
    moved = replace(view, dtype=op.type.dtype, base=plus(view.base, shift))
    return _reshaped(moved, t.mixed(op.type.shape + op.type.lanes, op.operands[2:]))


@handles("vector.type_cast")
def _type_cast(t: Translator, op: Operation) -> Memref:
    return t.memref(op.operands[0])
