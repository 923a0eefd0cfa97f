import numpy as np
from tvm.script import tirx as T


def program():
    @T.prim_func(s_tir=True)
    def main(A: T.Buffer((4,), "int32"), C: T.Buffer((2,), "int32")):
        for t in T.thread_binding(4, thread="threadIdx.x"):
            C[t // 2] = A[t]

    return main


def inputs():
    return {"A": np.array([1, 2, 3, 4], "int32")}


def reference(A):
    return {"C": A[1::2]}
