from tvm.script import tirx as T


def program():
    @T.prim_func(s_tir=True)
    def main(A: T.Buffer((4, 4), "int32")):
        for step in range(1, 4):
            for b in T.thread_binding(step + 1, thread="blockIdx.x"):
                A[step, b] = A[step - 1, 3 - b] + step

    return main
