"""The square of the index overflows in the source, and not in its reference."""

import numpy as np
import tvm
from tvm.script import tirx as T

n = tvm.tirx.Var("n", "int32")


@T.prim_func(s_tir=True)
def chirp(A: T.Buffer((n,), "float32"), C: T.Buffer((n,), "float32")):
    T.func_attr({"global_symbol": "main"})
    for i in range(n):
        C[i] = A[i] * T.Cast("float32", T.truncmod(i * i, 7))


def program():
    return chirp


def schedule(sch):
    pass


def reference(A):
    return {"C": A * (np.arange(len(A)) ** 2 % 7)}
