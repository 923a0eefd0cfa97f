import numpy as np
from tvm.script import tirx as T


def program():
    @T.prim_func(s_tir=True)
    def main(A: T.Buffer((5,), "int32"), C: T.Buffer((4,), "int32")):
        for _b in T.thread_binding(1, thread="blockIdx.x"):
            with T.sblock("tile"):
                S = T.sblock_alloc_buffer((5,), "int32", scope="shared")
                for t in T.thread_binding(4, thread="threadIdx.x"):
                    S[t] = A[t]
                for t in T.thread_binding(4, thread="threadIdx.x"):
                    C[t] = S[t] + S[t + 1]

    return main


def inputs():
    return {"A": np.array([1, 2, 3, 4, 5], "int32")}


def reference(A):
    return {"C": A[:4] + A[1:]}
