"""Sums over the last axis across threads, with a split that does not divide."""

import numpy as np
from tvm import te


def program():
    A = te.placeholder((2, 3, 4), "int32", name="A")
    k = te.reduce_axis((0, 4), "k")
    return te.create_prim_func(
        [A, te.compute((2, 3), lambda i, j: te.sum(A[i, j, k], k), name="C")]
    )


def schedule(sch):
    i, j, k = sch.get_loops("C")
    block, pair = sch.split(j, [None, 2])
    sch.reorder(block, i, pair)
    sch.bind(block, "blockIdx.x")
    sch.bind(pair, "threadIdx.y")
    sch.bind(k, "threadIdx.x")


def inputs():
    return {"A": np.arange(1, 25, dtype="int32").reshape(2, 3, 4)}


def reference(A):
    return {"C": A.sum(2)}
