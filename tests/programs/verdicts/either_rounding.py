from tvm.script import tirx as T


def program():
    @T.prim_func(s_tir=True)
    def main(A: T.Buffer((64,), "float32"), C: T.Buffer((64,), "int32")):
        for i in range(64):
            C[i] = T.if_then_else(A[i] * T.float32(0.1) + T.float32(-0.5) > T.float32(0), 1, 0)

    return main
