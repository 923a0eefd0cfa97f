"""A kernel takes a strided input for dense."""

import tvm
from tvm.script import tirx as T

s = tvm.tirx.Var("s", "int32")


@T.prim_func(s_tir=True)
def before(A: T.Buffer((4, 8), "float32", strides=(s, 1)), C: T.Buffer((4, 8), "float32")):
    T.func_attr({"global_symbol": "main"})
    for i, j in T.grid(4, 8):
        C[i, j] = A[i, j] * T.float32(2)


@T.prim_func(s_tir=True)
def after(A: T.Buffer((4, 8), "float32", strides=(s, 1)), C: T.Buffer((4, 8), "float32")):
    T.func_attr({"global_symbol": "main"})
    F = T.decl_buffer((32,), "float32", data=A.data)
    for i in T.thread_binding(4, thread="blockIdx.x"):
        for j in T.thread_binding(8, thread="threadIdx.x"):
            C[i, j] = F[i * 8 + j] * T.float32(2)


def program():
    return before


def passes():
    return {"rewrite": lambda mod: tvm.IRModule({"main": after})}
