"""A running sum in each thread's own row of shared memory."""

import numpy as np
from tvm.script import tirx as T


def program():
    @T.prim_func(s_tir=True)
    def main(A: T.Buffer((4,), "int32"), C: T.Buffer((4,), "int32")):
        for _b in T.thread_binding(1, thread="blockIdx.x"):
            with T.sblock("tile"):
                S = T.sblock_alloc_buffer((4, 5), "int32", scope="shared")
                for t in T.thread_binding(4, thread="threadIdx.x"):
                    S[t, 0] = 0
                    for k in range(t + 1):
                        S[t, k + 1] = S[t, k] + A[t]
                    C[t] = S[t, t + 1]

    return main


def inputs():
    return {"A": np.array([1, 2, 3, 4], "int32")}


def reference(A):
    return {"C": A * np.arange(1, 5)}
