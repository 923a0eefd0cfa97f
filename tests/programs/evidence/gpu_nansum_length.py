"""A nansum of the first n cells; full tiles of 32 lose the NaN guard."""

import tvm
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def before(A: T.Buffer((256,), "float32"), C: T.Buffer((1,), "float32"), n: T.int32):
    T.func_attr({"global_symbol": "main"})
    C[0] = T.float32(0)
    for k in range(n):
        C[0] = C[0] + T.Select(T.isnan(A[k]), T.float32(0), A[k])


@T.prim_func(s_tir=True)
def after(A: T.Buffer((256,), "float32"), C: T.Buffer((1,), "float32"), n: T.int32):
    T.func_attr({"global_symbol": "main"})
    for _b in T.thread_binding(1, thread="blockIdx.x"):
        with T.sblock("all"):
            P = T.sblock_alloc_buffer((32,), "float32", scope="shared")
            for t in T.thread_binding(32, thread="threadIdx.x"):
                P[t] = T.float32(0)
                for k in range(n // 32):
                    P[t] = P[t] + A[k * 32 + t]
                if n // 32 * 32 + t < n and n > 0:
                    P[t] = P[t] + T.Select(
                        T.isnan(A[n // 32 * 32 + t]), T.float32(0), A[n // 32 * 32 + t]
                    )
            for t in T.thread_binding(32, thread="threadIdx.x"):
                if t == 0:
                    C[0] = T.float32(0)
                    for k in range(32):
                        C[0] = C[0] + P[k]


def program():
    return before


def passes():
    return {"rewrite": lambda mod: tvm.IRModule({"main": after})}
