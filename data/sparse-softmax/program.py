"""Softmax over the stored entries of each row of a CSR matrix."""

import numpy as np
from scipy.special import softmax
from tvm.script import tirx as T


def program(lowest_init=False, shifted_divide=False):
    start = float(np.finfo("float32").min) if lowest_init else -100000.0

    @T.prim_func(s_tir=True)
    def main(
        indptr: T.Buffer((3,), "int32"),
        indices: T.Buffer((6,), "int32"),
        A: T.Buffer((6,), "float32"),
        Y: T.Buffer((6,), "float32"),
    ):
        peak = T.sblock_alloc_buffer((2,), "float32")
        total = T.sblock_alloc_buffer((2,), "float32")
        for i in range(2):
            peak[i] = T.float32(start)
            for e in range(indptr[i], indptr[i + 1]):
                peak[i] = T.max(peak[i], A[e])
            total[i] = T.float32(0)
            for e in range(indptr[i], indptr[i + 1]):
                total[i] = total[i] + T.exp(A[e] - peak[i])
            for e in range(indptr[i], indptr[i + 1]):
                if shifted_divide:
                    Y[e] = T.exp(A[e] - peak[i]) / total[i]
                else:
                    Y[e] = T.exp(A[e]) / total[i]

    return main


def inputs():
    return {
        "indptr": np.array([0, 3, 6], "int32"),
        "indices": np.array([0, 1, 3, 0, 2, 3], "int32"),
        "A": np.array([1, 2, 3, -200000, -200001, -200002], "float32"),
    }


def reference(indptr, A):
    rows = np.split(A, indptr[1:-1])
    return {"Y": np.concatenate([softmax(row) for row in rows])}
