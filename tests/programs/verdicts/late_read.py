from tvm.script import tirx as T


def program(limit=20):
    @T.prim_func(s_tir=True)
    def main(A: T.Buffer((8,), "int32"), B: T.Buffer((8,), "int32")):
        for i in range(8):
            B[i] = T.if_then_else(A[i] > limit, B[i], A[i])

    return main
