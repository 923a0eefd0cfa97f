"""Row maxima, with each row padded to a multiple of some length."""

import numpy as np
from tvm.script import tirx as T


def program():
    @T.prim_func(s_tir=True)
    def main(src: T.Buffer((2, 3), "int32"), out: T.Buffer((2,), "int32")):
        for i, k in T.grid(2, 3):
            with T.sblock("out"):
                vi, vk = T.axis.remap("SR", [i, k])
                with T.init():
                    out[vi] = T.min_value("int32")
                out[vi] = T.max(out[vi], src[vi, vk])

    return main


def schedule(sch, multiple=4):
    sch.pad_einsum("out", [1, multiple])


def inputs():
    return {"src": np.array([[-1, -2, -3], [4, 5, 6]], "int32")}


def reference(src):
    return {"out": src.max(axis=1)}
