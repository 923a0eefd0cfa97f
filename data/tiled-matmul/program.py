"""A tiled matrix product with an accumulator for one tile, and a hoisted init."""

import numpy as np
from tvm.script import tirx as T


def program():
    @T.prim_func(s_tir=True)
    def main(
        lhs: T.Buffer((8, 6), "int32"),
        rhs: T.Buffer((6, 12), "int32"),
        out: T.Buffer((8, 12), "int32"),
    ):
        for i, j, k in T.grid(8, 12, 6):
            with T.sblock("out"):
                vi, vj, vk = T.axis.remap("SSR", [i, j, k])
                with T.init():
                    out[vi, vj] = 0
                out[vi, vj] = out[vi, vj] + lhs[vi, vk] * rhs[vk, vj]

    return main


def schedule(sch, tile=4, depth=3):
    i, j, k = sch.get_loops("out")
    i0, i1 = sch.split(i, [None, tile])
    j0, j1 = sch.split(j, [None, tile])
    k0, k1 = sch.split(k, [None, depth])
    sch.reorder(i0, j0, k0, i1, k1, j1)
    sch.reverse_compute_at(sch.cache_write("out", 0, "local"), j0)
    sch.vectorize(j1)
    sch.decompose_reduction("out", k0)


def inputs():
    return {
        "lhs": np.arange(48, dtype="int32").reshape(8, 6) % 7 - 3,
        "rhs": np.arange(72, dtype="int32").reshape(6, 12) % 11 - 4,
    }


def reference(lhs, rhs):
    return {"out": lhs @ rhs}
