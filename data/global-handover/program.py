"""Fills P, and reads it backwards in the same kernel."""

import numpy as np
from tvm import te


def program():
    A = te.placeholder((4,), "int32", name="A")
    P = te.compute((4,), lambda i: 10 * A[i], name="P")
    return te.create_prim_func([A, P, te.compute((4,), lambda i: P[3 - i] + 1, name="C")])


def schedule(sch):
    block, thread = sch.split(sch.get_loops("P")[0], [1, 4])
    sch.reverse_compute_at("C", block)
    sch.bind(block, "blockIdx.x")
    sch.bind(thread, "threadIdx.x")
    sch.bind(sch.get_loops("C")[-1], "threadIdx.x")


def inputs():
    return {"A": np.array([1, 2, 3, 4], "int32")}


def reference(A):
    return {"P": 10 * A, "C": 10 * A[::-1] + 1}
