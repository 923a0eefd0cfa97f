"""Three paths by the size in bytes; the middle one has no remainder loop."""

import tvm
from tvm.script import tirx as T

n = tvm.tirx.Var("n", "int32")


@T.prim_func(s_tir=True)
def before(A: T.Buffer((n,), "float32"), C: T.Buffer((n,), "float32")):
    T.func_attr({"global_symbol": "main"})
    for i in range(n):
        C[i] = A[i] * T.float32(2)


@T.prim_func(s_tir=True)
def after(A: T.Buffer((n,), "float32"), C: T.Buffer((n,), "float32")):
    T.func_attr({"global_symbol": "main"})
    if n * 4 <= 16384:
        for i in range(n):
            C[i] = A[i] * T.float32(2)
    elif n * 4 <= 49152:
        for i, j in T.grid(n // 4, 4):
            C[i * 4 + j] = A[i * 4 + j] * T.float32(2)
    else:
        for i in range(n):
            C[n - 1 - i] = A[n - 1 - i] * T.float32(2)


def program():
    return before


def passes():
    return {"rewrite": lambda mod: tvm.IRModule({"main": after})}
