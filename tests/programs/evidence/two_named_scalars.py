"""LRN's fast path for beta = 0.75 and bias = 1 computes the power 0.25."""

import tvm
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def before(
    A: T.Buffer((32,), "float32"), C: T.Buffer((32,), "float32"), bias: T.float32, beta: T.float32
):
    T.func_attr({"global_symbol": "main"})
    for i in range(32):
        C[i] = A[i] / T.pow(bias + A[i] * A[i], beta)


@T.prim_func(s_tir=True)
def after(
    A: T.Buffer((32,), "float32"), C: T.Buffer((32,), "float32"), bias: T.float32, beta: T.float32
):
    T.func_attr({"global_symbol": "main"})
    if beta == T.float32(0.75) and bias == T.float32(1):
        for i in range(32):
            C[i] = A[i] / T.sqrt(T.sqrt(T.float32(1) + A[i] * A[i]))
    else:
        for i in range(32):
            C[i] = A[i] / T.pow(bias + A[i] * A[i], beta)


def program():
    return before


def passes():
    return {"rewrite": lambda mod: tvm.IRModule({"main": after})}
