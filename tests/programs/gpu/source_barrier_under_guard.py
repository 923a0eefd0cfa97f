from tvm.script import tirx as T


def program():
    @T.prim_func(s_tir=True)
    def main(A: T.Buffer((6,), "int32"), C: T.Buffer((6,), "int32")):
        b = T.launch_thread("blockIdx.x", 2)
        t = T.launch_thread("threadIdx.x", 4)
        if b * 4 + t < 6:
            C[b * 4 + t] = A[b * 4 + t]
            T.tvm_storage_sync("shared")
            C[b * 4 + t] = C[b * 4 + t] + 1

    return main
