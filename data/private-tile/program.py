"""Adds each cell to ten times its mirror image, through a local copy."""

import numpy as np
from tvm import te


def program():
    A = te.placeholder((4,), "int32", name="A")
    return te.create_prim_func([A, te.compute((4,), lambda i: A[i] + 10 * A[3 - i], name="C")])


def schedule(sch):
    block, thread = sch.split(sch.get_loops("C")[0], [1, 4])
    sch.bind(block, "blockIdx.x")
    sch.bind(thread, "threadIdx.x")
    copy = sch.cache_read("C", 0, "local")
    sch.compute_at(copy, block)
    sch.bind(sch.get_loops(copy)[-1], "threadIdx.x")


def inputs():
    return {"A": np.array([1, 2, 3, 4], "int32")}


def reference(A):
    return {"C": A + 10 * A[::-1]}
