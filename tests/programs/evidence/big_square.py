"""The blocked transpose for big square matrices swaps the tiles, and not the cells in them."""

import tvm
from tvm.script import tirx as T

m = tvm.tirx.Var("m", "int32")
n = tvm.tirx.Var("n", "int32")


@T.prim_func(s_tir=True)
def before(
    A: T.Buffer((m, n), "float32"),
    C: T.Buffer((n, m), "float32"),
):
    T.func_attr({"global_symbol": "main"})
    for i, j in T.grid(m, n):
        C[j, i] = A[i, j]


@T.prim_func(s_tir=True)
def after(
    A: T.Buffer((m, n), "float32"),
    C: T.Buffer((n, m), "float32"),
):
    T.func_attr({"global_symbol": "main"})
    if m == n and n >= 512 and n % 16 == 0:
        for io, jo, ii, ji in T.grid(m // 16, n // 16, 16, 16):
            C[jo * 16 + ii, io * 16 + ji] = A[io * 16 + ii, jo * 16 + ji]
    else:
        for i, j in T.grid(m, n):
            C[j, i] = A[i, j]


def program():
    return before


def passes():
    return {"rewrite": lambda mod: tvm.IRModule({"main": after})}
