import numpy as np
from tvm.script import tirx as T


def program():
    @T.prim_func(s_tir=True)
    def main(A: T.Buffer((2, 4), "int32"), C: T.Buffer((2, 4), "int32")):
        for _b in T.thread_binding(1, thread="blockIdx.x"):
            for row in range(2):
                with T.sblock("round"):
                    S = T.sblock_alloc_buffer((4,), "int32", scope="shared")
                    for t in T.thread_binding(4, thread="threadIdx.x"):
                        S[t] = A[row, t]
                    for t in T.thread_binding(4, thread="threadIdx.x"):
                        C[row, t] = S[3 - t]

    return main


def inputs():
    return {"A": np.arange(1, 9, dtype="int32").reshape(2, 4)}


def reference(A):
    return {"C": A[:, ::-1]}
