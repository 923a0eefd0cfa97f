"""Row sums, whose two loops are fused, split again and swapped."""

import numpy as np
from tvm.script import tirx as T


def program(rows=4, columns=3):
    @T.prim_func(s_tir=True)
    def main(src: T.Buffer((rows, columns), "int32"), out: T.Buffer((rows,), "int32")):
        for i, k in T.grid(rows, columns):
            with T.sblock("out"):
                vi, vk = T.axis.remap("SR", [i, k])
                with T.init():
                    out[vi] = 0
                out[vi] = out[vi] + src[vi, vk]

    return main


def schedule(sch, factor=4):
    both = sch.fuse(*sch.get_loops("out"))
    outer, inner = sch.split(both, [None, factor])
    sch.reorder(inner, outer)


def inputs(rows=4, columns=3):
    return {"src": np.arange(1, rows * columns + 1, dtype="int32").reshape(rows, columns)}


def reference(src):
    return {"out": src.sum(axis=1)}
