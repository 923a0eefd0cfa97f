from tvm.script import tirx as T


def program():
    @T.prim_func(s_tir=True)
    def main(A: T.Buffer((8,), "int32"), C: T.Buffer((8,), "int32")):
        b = T.launch_thread("blockIdx.x", 3)
        S = T.alloc_buffer((4,), "int32", scope="shared")
        t = T.launch_thread("threadIdx.x", 4)
        if b < 2:
            S[t] = A[b * 4 + t]
            T.tvm_storage_sync("shared")
            C[b * 4 + t] = S[3 - t]

    return main
