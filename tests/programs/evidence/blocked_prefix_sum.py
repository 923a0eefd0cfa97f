"""A prefix sum is regrouped in blocks of 64, which only rounds otherwise."""

import tvm
from tvm.script import tirx as T

n = tvm.tirx.Var("n", "int32")


@T.prim_func(s_tir=True)
def before(A: T.Buffer((n,), "float32"), C: T.Buffer((n,), "float32")):
    T.func_attr({"global_symbol": "main"})
    total = T.alloc_buffer((1,), "float32")
    total[0] = T.float32(0)
    for i in range(n):
        total[0] = total[0] + A[i]
        C[i] = total[0]


@T.prim_func(s_tir=True)
def after(A: T.Buffer((n,), "float32"), C: T.Buffer((n,), "float32")):
    T.func_attr({"global_symbol": "main"})
    carry = T.alloc_buffer((1,), "float32")
    part = T.alloc_buffer((1,), "float32")
    carry[0] = T.float32(0)
    for b in range((n + 63) // 64):
        part[0] = T.float32(0)
        for t in range(T.min(64, n - b * 64)):
            part[0] = part[0] + A[b * 64 + t]
            C[b * 64 + t] = carry[0] + part[0]
        carry[0] = carry[0] + part[0]


def program():
    return before


def passes():
    return {"rewrite": lambda mod: tvm.IRModule({"main": after})}
