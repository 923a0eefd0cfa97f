from tvm.script import tirx as T


def program():
    @T.prim_func(s_tir=True)
    def main(A: T.Buffer((8,), "int32"), C: T.Buffer((8,), "int32")):
        T.launch_thread("blockIdx.x", 1)
        S = T.alloc_buffer((8,), "int32", scope="shared")
        t = T.launch_thread("threadIdx.x", 8)
        S[t] = A[t]
        for level in range(3):
            left: T.let = T.if_then_else(t >= (1 << level), S[t - (1 << level)], 0)
            T.tvm_storage_sync("shared")
            S[t] = S[t] + left
        C[t] = S[t]

    return main


def reference(A):
    return {"C": A.cumsum()}
