"""A 6x16 GEMM has a 4x8 edge kernel, which does not clear its tile."""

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
    for io, jo in T.grid((m + 5) // 6, (n + 15) // 16):
        if m - io * 6 == 4 and n - jo * 16 == 8:
            for r, ii, ji in T.grid(k, 4, 8):
                C[io * 6 + ii, jo * 16 + ji] = (
                    C[io * 6 + ii, jo * 16 + ji] + A[io * 6 + ii, r] * W[r, jo * 16 + ji]
                )
        else:
            for ii, ji in T.grid(T.min(6, m - io * 6), T.min(16, n - jo * 16)):
                C[io * 6 + ii, jo * 16 + ji] = T.float32(0)
                for r in range(k):
                    C[io * 6 + ii, jo * 16 + ji] = (
                        C[io * 6 + ii, jo * 16 + ji] + A[io * 6 + ii, r] * W[r, jo * 16 + ji]
                    )


def program():
    return before


def passes():
    return {"rewrite": lambda mod: tvm.IRModule({"main": after})}
