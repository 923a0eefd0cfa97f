"""Subtracts each row's maximum, which the row's threads find together."""

import numpy as np
from tvm import te


def program():
    A = te.placeholder((2, 4), "int32", name="A")
    k = te.reduce_axis((0, 4), "k")
    Top = te.compute((2,), lambda i: te.max(A[i, k], k), name="Top")
    return te.create_prim_func([A, te.compute((2, 4), lambda i, j: A[i, j] - Top[i], name="C")])


def schedule(sch):
    row, column = sch.get_loops("C")
    block, row = sch.split(row, [1, 2])
    sch.compute_at("Top", row)
    sch.set_scope("Top", 0, "shared")
    sch.bind(block, "blockIdx.x")
    sch.bind(row, "threadIdx.y")
    sch.bind(column, "threadIdx.x")
    sch.bind(sch.get_loops("Top")[-1], "threadIdx.x")


def inputs():
    return {"A": np.array([[1, 2, 3, 4], [9, 5, 7, 6]], "int32")}


def reference(A):
    return {"C": A - A.max(1, keepdims=True)}
