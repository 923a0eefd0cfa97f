from tvm.script import tirx as T


def program():
    @T.prim_func(s_tir=True)
    def main(A: T.Buffer((2,), "int32"), C: T.Buffer((4,), "int32")):
        for _b in T.thread_binding(1, thread="blockIdx.x"):
            with T.sblock("pad"):
                S = T.sblock_alloc_buffer((4,), "int32", scope="shared")
                for t in T.thread_binding(4, thread="threadIdx.x"):
                    S[t] = 0
                for t in T.thread_binding(4, thread="threadIdx.x"):
                    if t >= 2:
                        S[t - 1] = A[t - 2]
                for t in T.thread_binding(4, thread="threadIdx.x"):
                    C[t] = S[3 - t]

    return main
