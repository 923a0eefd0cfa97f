"""A GPU GEMM tests alignment by (m | n) & 15, and its deep-k path loses k's remainder."""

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
    for i in T.thread_binding(m, thread="blockIdx.x"):
        for j in T.thread_binding(n, thread="blockIdx.y"):
            C[i, j] = T.float32(0)
            if ((m | n) & 15) == 0 and k >= 128:
                for ro, ri in T.grid(k // 4, 4):
                    C[i, j] = C[i, j] + A[i, ro * 4 + ri] * W[ro * 4 + ri, j]
            else:
                for r in range(k):
                    C[i, j] = C[i, j] + A[i, r] * W[r, j]


def program():
    return before


def passes():
    return {"rewrite": lambda mod: tvm.IRModule({"main": after})}
