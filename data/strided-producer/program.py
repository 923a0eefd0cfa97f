"""E = 5·A in three stages, with E computed inside a loop that makes every 16th cell of D."""

import numpy as np
import tvm
from tvm.script import tirx as T


def program(n=1024, symbolic=False):
    if symbolic:
        n = tvm.tirx.Var("n", "int32")

    @T.prim_func(s_tir=True)
    def main(
        A: T.Buffer((n,), "float32"), B: T.Buffer((n,), "float32"), E: T.Buffer((n,), "float32")
    ):
        C = T.sblock_alloc_buffer((n,), "float32")
        D = T.sblock_alloc_buffer((n,), "float32")
        for i in range(n):
            with T.sblock("C"):
                v = T.axis.spatial(n, i)
                C[v] = A[v] + B[v]
        for i in range(n):
            with T.sblock("D"):
                v = T.axis.spatial(n, i)
                D[v] = C[v] + C[v]
        for i in range(n):
            with T.sblock("E"):
                v = T.axis.spatial(n, i)
                E[v] = D[v] + A[v]

    return main


def schedule(sch, factor=16):
    (i,) = sch.get_loops("D")
    tile, lane = sch.split(i, [None, factor])
    sch.reorder(lane, tile)
    sch.add_unit_loop(sch.get_sblock("D"))
    sch.compute_inline("C")
    sch.reverse_compute_at("E", lane)


def inputs(n=1024):
    ramp = np.arange(n, dtype="float32")
    return {"A": ramp, "B": ramp.copy()}


def reference(A, B):
    return {"E": 2 * (A + B) + A}
