"""out = 11·src in two stages, with the first computed inside each vector lane."""

import numpy as np
from tvm.script import tirx as T


def program(n=8):
    @T.prim_func(s_tir=True)
    def main(src: T.Buffer((n,), "int32"), out: T.Buffer((n,), "int32")):
        mid = T.sblock_alloc_buffer((n,), "int32")
        for i in range(n):
            with T.sblock("mid"):
                v = T.axis.spatial(n, i)
                mid[v] = src[v] * 10
        for i in range(n):
            with T.sblock("out"):
                v = T.axis.spatial(n, i)
                out[v] = mid[v] + src[v]

    return main


def schedule(sch, lanes=4):
    _, lane = sch.split(sch.get_loops("out")[0], [None, lanes])
    sch.compute_at("mid", lane)
    sch.vectorize(lane)


def inputs(n=8):
    return {"src": np.arange(1, n + 1, dtype="int32")}


def reference(src):
    return {"out": src * 10 + src}
