"""A ratio that equals its threshold now goes the other way."""

import tvm
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def before(
    A: T.Buffer((64,), "float32"), B: T.Buffer((64,), "float32"), C: T.Buffer((64,), "float32")
):
    T.func_attr({"global_symbol": "main"})
    for i in range(64):
        C[i] = T.Select(
            A[i] / (T.abs(B[i]) + T.float32(1)) >= T.float32(0.5),
            T.exp(B[i] * T.float32(0.01)),
            T.float32(0),
        )


@T.prim_func(s_tir=True)
def after(
    A: T.Buffer((64,), "float32"), B: T.Buffer((64,), "float32"), C: T.Buffer((64,), "float32")
):
    T.func_attr({"global_symbol": "main"})
    for i in range(64):
        C[i] = T.Select(
            A[i] / (T.abs(B[i]) + T.float32(1)) > T.float32(0.5),
            T.exp(B[i] * T.float32(0.01)),
            T.float32(0),
        )


def program():
    return before


def passes():
    return {"rewrite": lambda mod: tvm.IRModule({"main": after})}
