"""Weights packed in base 41 are unpacked by a float reciprocal, and then scaled."""

import tvm
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def before(
    Q: T.Buffer((768, 768), "uint8"),
    S: T.Buffer((768,), "float32"),
    C: T.Buffer((768, 768), "float32"),
):
    T.func_attr({"global_symbol": "main"})
    for i, j in T.grid(768, 768):
        C[i, j] = T.Cast("float32", T.Cast("int32", Q[i, j]) // 41) * S[i]


@T.prim_func(s_tir=True)
def after(
    Q: T.Buffer((768, 768), "uint8"),
    S: T.Buffer((768,), "float32"),
    C: T.Buffer((768, 768), "float32"),
):
    T.func_attr({"global_symbol": "main"})
    for i, j in T.grid(768, 768):
        C[i, j] = (
            T.Cast("float32", T.Cast("int32", T.Cast("float32", Q[i, j]) * T.float32(1 / 41)))
            * S[i]
        )


def program():
    return before


def passes():
    return {"rewrite": lambda mod: tvm.IRModule({"main": after})}
