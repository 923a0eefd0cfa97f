from tvm.script import tirx as T


def program():
    @T.prim_func(s_tir=True)
    def main(A: T.Buffer((16,), "int32"), C: T.Buffer((16,), "int32")):
        for i in range(16):
            C[i] = T.clz(A[i])

    return main
