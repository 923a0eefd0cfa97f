"""The guard of a GEMM's full-tile kernel tests m and n, and forgets k."""

import tvm
from tvm.script import tirx as T

m = tvm.tirx.Var("m", "int32")
n = tvm.tirx.Var("n", "int32")
k = tvm.tirx.Var("k", "int32")


@T.prim_func(s_tir=True)
def before(
    A: T.Buffer((m, k), "float32"),
    W: T.Buffer((k, n), "float32"),
    C: T.Buffer((m, n), "float32"),
):
    T.func_attr({"global_symbol": "main"})
    for i, j in T.grid(m, n):
        C[i, j] = T.float32(0)
        for r in range(k):
            C[i, j] = C[i, j] + A[i, r] * W[r, j]


@T.prim_func(s_tir=True)
def after(
    A: T.Buffer((m, k), "float32"),
    W: T.Buffer((k, n), "float32"),
    C: T.Buffer((m, n), "float32"),
):
    T.func_attr({"global_symbol": "main"})
    if m % 32 == 0 and n % 32 == 0:
        for io, jo, ii, ji in T.grid(m // 32, n // 32, 32, 32):
            C[io * 32 + ii, jo * 32 + ji] = T.float32(0)
            for ro, ri in T.grid(k // 32, 32):
                C[io * 32 + ii, jo * 32 + ji] = (
                    C[io * 32 + ii, jo * 32 + ji]
                    + A[io * 32 + ii, ro * 32 + ri] * W[ro * 32 + ri, jo * 32 + ji]
                )
    else:
        for i, j in T.grid(m, n):
            C[i, j] = T.float32(0)
            for r in range(k):
                C[i, j] = C[i, j] + A[i, r] * W[r, j]


def program():
    return before


def passes():
    return {"rewrite": lambda mod: tvm.IRModule({"main": after})}
