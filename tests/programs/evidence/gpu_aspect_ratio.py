"""The tall-and-skinny path (float ratio >= 16, n % 8 == 0) unrolls rows by 4 with no remainder."""

import tvm
from tvm.script import tirx as T

m = tvm.tirx.Var("m", "int32")
n = tvm.tirx.Var("n", "int32")


@T.prim_func(s_tir=True)
def before(
    A: T.Buffer((m, n), "float32"),
    C: T.Buffer((n,), "float32"),
):
    T.func_attr({"global_symbol": "main"})
    for j in range(n):
        C[j] = T.float32(0)
        for i in range(m):
            C[j] = C[j] + A[i, j]


@T.prim_func(s_tir=True)
def after(
    A: T.Buffer((m, n), "float32"),
    C: T.Buffer((n,), "float32"),
):
    T.func_attr({"global_symbol": "main"})
    for b in T.thread_binding((n + 7) // 8, thread="blockIdx.x"):
        for t in T.thread_binding(8, thread="threadIdx.x"):
            if T.Cast("float32", m) / T.Cast("float32", n) >= T.float32(16) and n % 8 == 0:
                C[b * 8 + t] = T.float32(0)
                for io, ii in T.grid(m // 4, 4):
                    C[b * 8 + t] = C[b * 8 + t] + A[io * 4 + ii, b * 8 + t]
            elif b * 8 + t < n:
                C[b * 8 + t] = T.float32(0)
                for i in range(m):
                    C[b * 8 + t] = C[b * 8 + t] + A[i, b * 8 + t]


def program():
    return before


def passes():
    return {"rewrite": lambda mod: tvm.IRModule({"main": after})}
