"""Unswitching on an opcode; the branch for the average loses its int64."""

import tvm
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def before(
    A: T.Buffer((64,), "int32"),
    D: T.Buffer((64,), "int32"),
    C: T.Buffer((64,), "int32"),
    op: T.int32,
):
    T.func_attr({"global_symbol": "main"})
    for i in range(64):
        C[i] = T.if_then_else(
            op == 2,
            T.Cast("int32", (T.Cast("int64", A[i]) + T.Cast("int64", D[i])) >> T.int64(1)),
            T.max(A[i], D[i]),
        )


@T.prim_func(s_tir=True)
def after(
    A: T.Buffer((64,), "int32"),
    D: T.Buffer((64,), "int32"),
    C: T.Buffer((64,), "int32"),
    op: T.int32,
):
    T.func_attr({"global_symbol": "main"})
    if op == 2:
        for i in range(64):
            C[i] = (A[i] + D[i]) >> 1
    else:
        for i in range(64):
            C[i] = T.max(A[i], D[i])


def program():
    return before


def passes():
    return {"rewrite": lambda mod: tvm.IRModule({"main": after})}
