"""Row sums, clamped to ±limit once they are complete."""

import numpy as np
from tvm.script import tirx as T


def program(limit=10):
    @T.prim_func(s_tir=True)
    def main(src: T.Buffer((2, 3), "int32"), out: T.Buffer((2,), "int32")):
        total = T.sblock_alloc_buffer((2,), "int32")
        for i, k in T.grid(2, 3):
            with T.sblock("total"):
                vi, vk = T.axis.remap("SR", [i, k])
                with T.init():
                    total[vi] = 0
                total[vi] = total[vi] + src[vi, vk]
        for i in range(2):
            with T.sblock("out"):
                v = T.axis.spatial(2, i)
                out[v] = T.min(T.max(total[v], -limit), limit)

    return main


def schedule(sch):
    sch.fuse_reduction_epilogue("total", "out")


def inputs():
    return {"src": np.array([[9, 8, -14], [1, 2, -5]], "int32")}


def reference(src, limit=10):
    return {"out": src.sum(axis=1).clip(-limit, limit)}
