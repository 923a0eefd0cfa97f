"""Range analysis in real numbers drops a histogram's clamp of the bin."""

import tvm
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def before(X: T.Buffer((64,), "float32"), H: T.Buffer((10,), "int32")):
    T.func_attr({"global_symbol": "main"})
    for b in range(10):
        H[b] = 0
    for i in range(64):
        if X[i] >= T.float32(-1) and X[i] < T.float32(1):
            H[T.min(T.Cast("int32", (X[i] + T.float32(1)) * T.float32(5)), 9)] = (
                H[T.min(T.Cast("int32", (X[i] + T.float32(1)) * T.float32(5)), 9)] + 1
            )


@T.prim_func(s_tir=True)
def after(X: T.Buffer((64,), "float32"), H: T.Buffer((10,), "int32")):
    T.func_attr({"global_symbol": "main"})
    for b in range(10):
        H[b] = 0
    for i in range(64):
        if X[i] >= T.float32(-1) and X[i] < T.float32(1):
            H[T.Cast("int32", (X[i] + T.float32(1)) * T.float32(5))] = (
                H[T.Cast("int32", (X[i] + T.float32(1)) * T.float32(5))] + 1
            )


def program():
    return before


def passes():
    return {"rewrite": lambda mod: tvm.IRModule({"main": after})}
