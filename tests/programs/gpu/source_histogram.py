import numpy as np
from tvm.script import tirx as T


def program():
    @T.prim_func(s_tir=True)
    def main(K: T.Buffer((4,), "int32"), H: T.Buffer((3,), "int32")):
        for b in T.thread_binding(4, thread="blockIdx.x"):
            H[K[b]] = H[K[b]] + 1

    return main


def inputs():
    return {"K": np.array([0, 2, 1, 2], "int32"), "H": np.zeros(3, "int32")}


def reference(K, H):
    return {"H": H + np.bincount(K)}
