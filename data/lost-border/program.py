"""Shifts 10·src to the right, and fills the border with zeros."""

import numpy as np
from tvm.script import tirx as T


def program(n=6, shift=1):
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
                out[v] = T.if_then_else(v >= shift, mid[v - shift], 0)

    return main


def schedule(sch):
    sch.reverse_compute_at("out", sch.get_loops("mid")[0])


def inputs(n=6):
    return {"src": np.arange(1, n + 1, dtype="int32")}


def reference(src, shift=1):
    return {"out": np.pad(src * 10, (shift, 0))[: len(src)]}
