"""A maximum over the first n cells; the parallel path for n > 512 starts from 0."""

import tvm
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def before(A: T.Buffer((1024,), "float32"), C: T.Buffer((1,), "float32"), n: T.int32):
    T.func_attr({"global_symbol": "main"})
    C[0] = T.min_value("float32")
    for k in range(n):
        C[0] = T.max(C[0], A[k])


@T.prim_func(s_tir=True)
def after(A: T.Buffer((1024,), "float32"), C: T.Buffer((1,), "float32"), n: T.int32):
    T.func_attr({"global_symbol": "main"})
    for _b in T.thread_binding(1, thread="blockIdx.x"):
        with T.sblock("all"):
            P = T.sblock_alloc_buffer((32,), "float32", scope="shared")
            for t in T.thread_binding(32, thread="threadIdx.x"):
                P[t] = T.float32(0)
                if n > 512:
                    for k in range((n + 31) // 32):
                        if k * 32 + t < n:
                            P[t] = T.max(P[t], A[k * 32 + t])
            for t in T.thread_binding(32, thread="threadIdx.x"):
                if t == 0:
                    C[0] = T.min_value("float32")
                    if n > 512:
                        for k in range(32):
                            C[0] = T.max(C[0], P[k])
                    else:
                        for k in range(n):
                            C[0] = T.max(C[0], A[k])


def program():
    return before


def passes():
    return {"rewrite": lambda mod: tvm.IRModule({"main": after})}
