"""A three-point stencil in parallel tiles that overlap."""

import numpy as np
from tvm.script import tirx as T


def program(n=16):
    @T.prim_func(s_tir=True)
    def main(src: T.Buffer((n + 2,), "int32"), out: T.Buffer((n,), "int32")):
        mid = T.sblock_alloc_buffer((n + 2,), "int32")
        for i in range(n + 2):
            with T.sblock("mid"):
                v = T.axis.spatial(n + 2, i)
                mid[v] = src[v] * 10
        for i in range(n):
            with T.sblock("out"):
                v = T.axis.spatial(n, i)
                out[v] = mid[v] + mid[v + 1] + mid[v + 2]

    return main


def schedule(sch, tile=4):
    tiles, _ = sch.split(sch.get_loops("out")[0], [None, tile])
    sch.compute_at("mid", tiles)
    sch.parallel(tiles)


def inputs(n=16):
    return {"src": np.arange(1, n + 3, dtype="int32") ** 2}


def reference(src):
    return {"out": 10 * (src[:-2] + src[1:-1] + src[2:])}
