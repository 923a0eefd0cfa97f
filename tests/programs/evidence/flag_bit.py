"""Unswitching on a flag; the branch that zeroes NaN tests for infinity only."""

import tvm
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def before(A: T.Buffer((64,), "float32"), C: T.Buffer((64,), "float32"), flags: T.int32):
    T.func_attr({"global_symbol": "main"})
    for i in range(64):
        C[i] = T.Select(
            (flags & 8) != 0 and (T.isnan(A[i]) or T.abs(A[i]) == T.float32("inf")),
            T.float32(0),
            A[i] * T.float32(0.5),
        )


@T.prim_func(s_tir=True)
def after(A: T.Buffer((64,), "float32"), C: T.Buffer((64,), "float32"), flags: T.int32):
    T.func_attr({"global_symbol": "main"})
    if (flags & 8) != 0:
        for i in range(64):
            C[i] = T.Select(T.abs(A[i]) == T.float32("inf"), T.float32(0), A[i] * T.float32(0.5))
    else:
        for i in range(64):
            C[i] = A[i] * T.float32(0.5)


def program():
    return before


def passes():
    return {"rewrite": lambda mod: tvm.IRModule({"main": after})}
