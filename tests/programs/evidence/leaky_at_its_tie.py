"""A dense layer gets a wider sum, and a leaky ReLU that tests `>= 0` for `> 0`."""

import tvm
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def before(
    A: T.Buffer((16, 32), "float16"),
    W: T.Buffer((16, 32), "float16"),
    C: T.Buffer((16, 16), "float16"),
):
    T.func_attr({"global_symbol": "main"})
    for i, j in T.grid(16, 16):
        C[i, j] = T.float16(0)
        for k in range(32):
            C[i, j] = C[i, j] + A[i, k] * W[j, k]
        C[i, j] = T.Select(C[i, j] > T.float16(0), C[i, j], C[i, j] * T.float16(0.125))


@T.prim_func(s_tir=True)
def after(
    A: T.Buffer((16, 32), "float16"),
    W: T.Buffer((16, 32), "float16"),
    C: T.Buffer((16, 16), "float16"),
):
    T.func_attr({"global_symbol": "main"})
    S = T.alloc_buffer((1,), "float32")
    for i, j in T.grid(16, 16):
        S[0] = T.float32(0)
        for k in range(32):
            S[0] = S[0] + T.Cast("float32", A[i, k]) * T.Cast("float32", W[j, k])
        C[i, j] = T.Cast("float16", T.Select(S[0] >= T.float32(0), S[0], S[0] * T.float32(0.125)))


def program():
    return before


def passes():
    return {"rewrite": lambda mod: tvm.IRModule({"main": after})}
