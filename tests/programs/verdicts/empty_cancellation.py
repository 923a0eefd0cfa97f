from tvm.script import tirx as T


def program():
    @T.prim_func(s_tir=True)
    def main(A: T.Buffer((4,), "float32"), Y: T.Buffer((4,), "float32")):
        for i in range(4):
            Y[i] = A[i] + T.float32(1e30)
        for i in range(4):
            Y[i] = Y[i] - T.float32(1e30)

    return main


def reference(A):
    return {"Y": A}
