"""Reads a ring of n cells backwards, from the cell `start`."""

import numpy as np
from tvm.script import tirx as T


def program(n=5, start=2):
    @T.prim_func(s_tir=True)
    def main(src: T.Buffer((n,), "int32"), out: T.Buffer((n,), "int32")):
        for i in range(n):
            with T.sblock("out"):
                v = T.axis.spatial(n, i)
                out[v] = src[(start - v) % n]

    return main


def inputs(n=5):
    return {"src": np.arange(1, n + 1, dtype="int32")}


def reference(src, n=5, start=2):
    return {"out": src[(start - np.arange(n)) % n]}
