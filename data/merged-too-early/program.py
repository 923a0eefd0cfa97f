"""out is 10·src + 1, reversed, in two loops that are then merged into one."""

import numpy as np
from tvm.script import tirx as T


def program(n=6):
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
                out[v] = mid[n - 1 - v] + 1

    return main


def schedule(sch):
    sch.merge(sch.get_loops("mid")[0], sch.get_loops("out")[0])


def inputs(n=6):
    return {"src": np.arange(1, n + 1, dtype="int32")}


def reference(src):
    return {"out": src[::-1] * 10 + 1}
