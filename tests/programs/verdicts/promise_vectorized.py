from tvm.script import tirx as T


def program():
    @T.prim_func(s_tir=True)
    def main(A: T.Buffer((9,), "int32")):
        for i in T.vectorized(8):
            A[i + 1] = A[i] + 1

    return main
