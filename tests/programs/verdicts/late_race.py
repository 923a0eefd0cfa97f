from tvm.script import tirx as T


def program(limit=20):
    @T.prim_func(s_tir=True)
    def main(A: T.Buffer((8,), "int32"), B: T.Buffer((8,), "int32")):
        B[0] = 0
        for i in T.parallel(8):
            if A[i] > limit:
                B[0] = A[i]

    return main
