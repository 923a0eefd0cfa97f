from tvm.script import tirx as T


def program():
    @T.prim_func(s_tir=True)
    def main(A: T.Buffer((8,), "int32"), C: T.Buffer((8,), "int32")):
        for _b in T.thread_binding(1, thread="blockIdx.x"):
            with T.sblock("scan"):
                S = T.sblock_alloc_buffer((8,), "int32", scope="shared")
                for t in T.thread_binding(8, thread="threadIdx.x"):
                    S[t] = A[t]
                    for level in range(3):
                        if t >= (1 << level):
                            S[t] = S[t] + S[t - (1 << level)]
                    C[t] = S[t]

    return main
