"""The largest difference, in 3 chunks; each later chunk starts one past its first cell."""

import tvm
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def before(
    A: T.Buffer((3072,), "float32"), D: T.Buffer((3072,), "float32"), C: T.Buffer((1,), "float32")
):
    T.func_attr({"global_symbol": "main"})
    C[0] = T.float32(0)
    for k in range(3072):
        C[0] = T.max(C[0], T.abs(A[k] - D[k]))


@T.prim_func(s_tir=True)
def after(
    A: T.Buffer((3072,), "float32"), D: T.Buffer((3072,), "float32"), C: T.Buffer((1,), "float32")
):
    T.func_attr({"global_symbol": "main"})
    for _i in T.thread_binding(1, thread="blockIdx.x"):
        with T.sblock("row"):
            P = T.sblock_alloc_buffer((3,), "float32", scope="shared")
            for t in T.thread_binding(3, thread="threadIdx.x"):
                P[t] = T.float32(0)
                for k in range(T.min(t, 1), 1024):
                    P[t] = T.max(P[t], T.abs(A[t * 1024 + k] - D[t * 1024 + k]))
            for t in T.thread_binding(3, thread="threadIdx.x"):
                if t == 0:
                    C[0] = T.max(T.max(P[0], P[1]), P[2])


def program():
    return before


def passes():
    return {"rewrite": lambda mod: tvm.IRModule({"main": after})}
