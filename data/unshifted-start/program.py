"""Row sums of a CSR matrix whose rows come in groups, as in a relational graph."""

import numpy as np
from tvm.script import tirx as T


def program(from_zero=False):
    @T.prim_func(s_tir=True)
    def main(
        starts: T.Buffer((3,), "int32"),
        indptr: T.Buffer((5,), "int32"),
        src: T.Buffer((8,), "int32"),
        out: T.Buffer((4,), "int32"),
    ):
        for group in range(2):
            if from_zero:
                for place in range(starts[group + 1] - starts[group]):
                    row: T.let = starts[group] + place
                    out[row] = 0
                    for e in range(indptr[row], indptr[row + 1]):
                        out[row] = out[row] + src[e]
            else:
                for k in range(starts[group], starts[group + 1]):
                    out[k] = 0
                    for e in range(indptr[k], indptr[k + 1]):
                        out[k] = out[k] + src[e]

    return main


def inputs():
    return {
        "starts": np.array([0, 2, 4], "int32"),
        "indptr": np.array([0, 2, 4, 6, 8], "int32"),
        "src": np.arange(1, 9, dtype="int32"),
    }


def reference(indptr, src):
    return {"out": np.add.reduceat(src, indptr[:-1])}
