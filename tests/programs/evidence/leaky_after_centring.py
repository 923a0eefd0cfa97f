"""A row's mean uses 4 partial sums, and the branches of the leaky ReLU after it are swapped."""

import tvm
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def before(A: T.Buffer((4, 64), "float32"), C: T.Buffer((4, 64), "float32")):
    T.func_attr({"global_symbol": "main"})
    S = T.alloc_buffer((1,), "float32")
    Y = T.alloc_buffer((1,), "float32")
    for i in range(4):
        S[0] = T.float32(0)
        for k in range(64):
            S[0] = S[0] + A[i, k]
        for k in range(64):
            Y[0] = A[i, k] - S[0] / T.float32(64)
            C[i, k] = T.Select(Y[0] > T.float32(0), Y[0], Y[0] * T.float32(0.125))


@T.prim_func(s_tir=True)
def after(A: T.Buffer((4, 64), "float32"), C: T.Buffer((4, 64), "float32")):
    T.func_attr({"global_symbol": "main"})
    S = T.alloc_buffer((4,), "float32")
    Y = T.alloc_buffer((1,), "float32")
    for i in range(4):
        for t in range(4):
            S[t] = T.float32(0)
            for k in range(16):
                S[t] = S[t] + A[i, k * 4 + t]
        for k in range(64):
            Y[0] = A[i, k] - ((S[0] + S[1]) + (S[2] + S[3])) / T.float32(64)
            C[i, k] = T.Select(Y[0] < T.float32(0), Y[0] * T.float32(0.125), Y[0])


def program():
    return before


def passes():
    return {"rewrite": lambda mod: tvm.IRModule({"main": after})}
