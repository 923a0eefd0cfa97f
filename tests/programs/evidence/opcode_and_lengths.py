"""The one-row aligned ReLU6 path of a BLAS-style epilogue drops the upper clamp."""

import tvm
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def before(
    A: T.Buffer((4, 256), "float32"),
    Bias: T.Buffer((256,), "float32"),
    C: T.Buffer((4, 256), "float32"),
    m: T.int32,
    n: T.int32,
    act: T.int32,
):
    T.func_attr({"global_symbol": "main"})
    for i, j in T.grid(m, n):
        if act == 1:
            C[i, j] = T.max(A[i, j] + Bias[j], T.float32(0))
        elif act == 2:
            C[i, j] = T.tanh(A[i, j] + Bias[j])
        elif act == 3:
            C[i, j] = T.min(T.max(A[i, j] + Bias[j], T.float32(0)), T.float32(6))
        else:
            C[i, j] = A[i, j] + Bias[j]


@T.prim_func(s_tir=True)
def after(
    A: T.Buffer((4, 256), "float32"),
    Bias: T.Buffer((256,), "float32"),
    C: T.Buffer((4, 256), "float32"),
    m: T.int32,
    n: T.int32,
    act: T.int32,
):
    T.func_attr({"global_symbol": "main"})
    if m == 1 and n % 16 == 0 and n >= 64 and act == 3:
        for jo, ji in T.grid(n // 16, 16):
            C[0, jo * 16 + ji] = T.max(A[0, jo * 16 + ji] + Bias[jo * 16 + ji], T.float32(0))
    else:
        for i, j in T.grid(m, n):
            if act == 1:
                C[i, j] = T.max(A[i, j] + Bias[j], T.float32(0))
            elif act == 2:
                C[i, j] = T.tanh(A[i, j] + Bias[j])
            elif act == 3:
                C[i, j] = T.min(T.max(A[i, j] + Bias[j], T.float32(0)), T.float32(6))
            else:
                C[i, j] = A[i, j] + Bias[j]


def program():
    return before


def passes():
    return {"rewrite": lambda mod: tvm.IRModule({"main": after})}
