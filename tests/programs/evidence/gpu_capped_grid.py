"""A quantiser's grid is 2048 blocks with no grid-stride loop."""

import tvm
from tvm.script import tirx as T

n = tvm.tirx.Var("n", "int32")


@T.prim_func(s_tir=True)
def before(A: T.Buffer((n,), "float32"), C: T.Buffer((n,), "int32")):
    T.func_attr({"global_symbol": "main"})
    for i in range(n):
        C[i] = T.Cast(
            "int32",
            T.floor(T.min(T.max(A[i] / T.float32(0.013), T.float32(-32768)), T.float32(32767))),
        )


@T.prim_func(s_tir=True)
def after(A: T.Buffer((n,), "float32"), C: T.Buffer((n,), "int32")):
    T.func_attr({"global_symbol": "main"})
    for b in T.thread_binding(T.min((n + 255) // 256, 2048), thread="blockIdx.x"):
        for t in T.thread_binding(256, thread="threadIdx.x"):
            if b * 256 + t < n:
                C[b * 256 + t] = T.Cast(
                    "int32",
                    T.floor(
                        T.min(
                            T.max(A[b * 256 + t] * T.float32(1 / 0.013), T.float32(-32768)),
                            T.float32(32767),
                        )
                    ),
                )


def program():
    return before


def passes():
    return {"rewrite": lambda mod: tvm.IRModule({"main": after})}
