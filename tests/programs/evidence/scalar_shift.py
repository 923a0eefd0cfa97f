"""A requantiser's product loses its uint64."""

import tvm
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def before(A: T.Buffer((64,), "uint32"), C: T.Buffer((64,), "uint32"), shift: T.int32):
    T.func_attr({"global_symbol": "main"})
    for i in range(64):
        C[i] = T.Cast("uint32", (T.Cast("uint64", A[i]) * T.uint64(181)) >> T.Cast("uint64", shift))


@T.prim_func(s_tir=True)
def after(A: T.Buffer((64,), "uint32"), C: T.Buffer((64,), "uint32"), shift: T.int32):
    T.func_attr({"global_symbol": "main"})
    for i in range(64):
        C[i] = T.Cast("uint32", T.Cast("uint64", A[i] * T.uint32(181)) >> T.Cast("uint64", shift))


def program():
    return before


def passes():
    return {"rewrite": lambda mod: tvm.IRModule({"main": after})}
