"""A kernel that tests two rows for equality skips their last column."""

import tvm
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def before(
    A: T.Buffer((8, 40), "int32"), B: T.Buffer((8, 40), "int32"), C: T.Buffer((8,), "int32")
):
    T.func_attr({"global_symbol": "main"})
    for i in range(8):
        C[i] = 1
        for k in range(40):
            if A[i, k] != B[i, k]:
                C[i] = 0


@T.prim_func(s_tir=True)
def after(A: T.Buffer((8, 40), "int32"), B: T.Buffer((8, 40), "int32"), C: T.Buffer((8,), "int32")):
    T.func_attr({"global_symbol": "main"})
    for b in T.thread_binding(2, thread="blockIdx.x"):
        with T.sblock("rows"):
            for t in T.thread_binding(4, thread="threadIdx.x"):
                C[b * 4 + t] = 1
                for k in range(39):
                    if A[b * 4 + t, k] != B[b * 4 + t, k]:
                        C[b * 4 + t] = 0


def program():
    return before


def passes():
    return {"rewrite": lambda mod: tvm.IRModule({"main": after})}
