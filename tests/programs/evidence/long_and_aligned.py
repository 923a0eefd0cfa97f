"""The streaming path for long aligned arrays is pipelined, and lacks its epilogue."""

import tvm
from tvm.script import tirx as T

n = tvm.tirx.Var("n", "int32")


@T.prim_func(s_tir=True)
def before(X: T.Buffer((n,), "float32"), Y: T.Buffer((n,), "float32")):
    T.func_attr({"global_symbol": "main"})
    for i in range(n):
        Y[i] = Y[i] + T.float32(2) * X[i]


@T.prim_func(s_tir=True)
def after(X: T.Buffer((n,), "float32"), Y: T.Buffer((n,), "float32")):
    T.func_attr({"global_symbol": "main"})
    if n > 8192 and n % 256 == 0:
        for o, i in T.grid(n // 256 - 1, 256):
            Y[o * 256 + i] = Y[o * 256 + i] + T.float32(2) * X[o * 256 + i]
    else:
        for i in range(n):
            Y[i] = Y[i] + T.float32(2) * X[i]


def program():
    return before


def passes():
    return {"rewrite": lambda mod: tvm.IRModule({"main": after})}
