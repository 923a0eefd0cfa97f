"""The decode path (one row, aligned n, long k) unrolls k by 4 with no remainder."""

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
    for i in T.thread_binding(m, thread="blockIdx.y"):
        for b in T.thread_binding((n + 7) // 8, thread="blockIdx.x"):
            for t in T.thread_binding(8, thread="threadIdx.x"):
                if m == 1 and n % 8 == 0 and k >= 512:
                    C[0, b * 8 + t] = T.float32(0)
                    for ro, ri in T.grid(k // 4, 4):
                        C[0, b * 8 + t] = (
                            C[0, b * 8 + t] + A[0, ro * 4 + ri] * W[ro * 4 + ri, b * 8 + t]
                        )
                elif b * 8 + t < n:
                    C[i, b * 8 + t] = T.float32(0)
                    for r in range(k):
                        C[i, b * 8 + t] = C[i, b * 8 + t] + A[i, r] * W[r, b * 8 + t]


def program():
    return before


def passes():
    return {"rewrite": lambda mod: tvm.IRModule({"main": after})}
