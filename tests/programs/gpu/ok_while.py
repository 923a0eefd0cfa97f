import numpy as np
from tvm.script import tirx as T


def program():
    @T.prim_func(s_tir=True)
    def main(A: T.Buffer((4,), "int32"), C: T.Buffer((4,), "int32")):
        T.launch_thread("blockIdx.x", 1)
        S = T.alloc_buffer((4,), "int32", scope="shared")
        t = T.launch_thread("threadIdx.x", 4)
        step = T.alloc_buffer((1,), "int32", scope="local")
        S[t] = A[t]
        step[0] = 2
        while step[0] > 0:
            T.tvm_storage_sync("shared")
            if t < step[0]:
                S[t] = T.max(S[t], S[t + step[0]])
            step[0] = step[0] // 2
        T.tvm_storage_sync("shared")
        C[t] = S[0]

    return main


def reference(A):
    return {"C": np.full(4, A.max())}
