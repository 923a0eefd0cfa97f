"""Doubles a matrix, with both loops bound to threadIdx.x."""

import numpy as np
from tvm import te


def program():
    A = te.placeholder((3, 3), "int32", name="A")
    return te.create_prim_func([A, te.compute((3, 3), lambda i, j: 2 * A[i, j], name="C")])


def schedule(sch):
    row, column = sch.get_loops("C")
    sch.bind(row, "threadIdx.x")
    sch.bind(column, "threadIdx.x")


def inputs():
    return {"A": np.arange(1, 10, dtype="int32").reshape(3, 3)}


def reference(A):
    return {"C": 2 * A}
