from tvm.script import tirx as T


def program():
    @T.prim_func(s_tir=True)
    def main(A: T.Buffer((2, 8), "int32"), C: T.Buffer((2,), "int32")):
        b = T.launch_thread("blockIdx.x", 2)
        S = T.alloc_buffer((8,), "int32", scope="shared")
        t = T.launch_thread("threadIdx.x", 8)
        S[t] = A[b, t]
        T.tvm_storage_sync("shared")
        for level in range(3):
            if t < (4 >> level):
                S[t] = S[t] + S[t + (4 >> level)]
            T.tvm_storage_sync("shared")
        if t == 0:
            C[b] = S[0]

    return main


def reference(A):
    return {"C": A.sum(1)}
