"""Casts a comparison to an integer, four lanes at a time."""

import numpy as np
from tvm import te


def program():
    A = te.placeholder((8,), "int32", name="A")
    C = te.compute((8,), lambda i: (A[i] > 4).astype("int32"), name="C")
    return te.create_prim_func([A, C])


def schedule(sch):
    thread, lane = sch.split(sch.get_loops("C")[0], [2, 4])
    sch.bind(thread, "threadIdx.x")
    sch.vectorize(lane)


def inputs():
    return {"A": np.arange(1, 9, dtype="int32")}


def reference(A):
    return {"C": (A > 4).astype("int32")}
