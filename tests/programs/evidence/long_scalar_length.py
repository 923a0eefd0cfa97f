"""A count is kept in int16, in a loop whose length is a scalar."""

import tvm
from tvm.script import tirx as T

n = tvm.tirx.Var("n", "int32")


@T.prim_func(s_tir=True)
def before(A: T.Buffer((n,), "int32"), used: T.int32, C: T.Buffer((1,), "int32")):
    T.func_attr({"global_symbol": "main"})
    C[0] = 0
    for i in range(used):
        C[0] = C[0] + T.Select(A[i] * A[i] >= 0, 1, 0)


@T.prim_func(s_tir=True)
def after(A: T.Buffer((n,), "int32"), used: T.int32, C: T.Buffer((1,), "int32")):
    T.func_attr({"global_symbol": "main"})
    count = T.alloc_buffer((1,), "int16")
    count[0] = T.int16(0)
    for i in range(used):
        count[0] = count[0] + T.Select(A[i] * A[i] >= 0, T.int16(1), T.int16(0))
    C[0] = T.Cast("int32", count[0])


def program():
    return before


def passes():
    return {"rewrite": lambda mod: tvm.IRModule({"main": after})}
