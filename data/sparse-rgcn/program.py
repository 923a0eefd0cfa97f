"""A relational graph convolution: Y[i] = Σ W[r] · X[j] over the edges (i, j) of each relation r.

option          brings out a fault                        its repair
graph           "wide" or "tall": one size for X and Y    separate_sizes
empty_row       row 0 has no edges                        clear_output
shared_row      row 1 is in both relations (with hetero)  init_once
"""

import numpy as np
from tvm.script import tirx as T

GRAPHS = {"square": (4, 4), "wide": (4, 6), "tall": (6, 4)}  # rows, columns
R, F = 2, 2  # relations, features


def program(
    separate_sizes=False,
    hetero=False,
    graph="wide",
    empty_row=False,
    shared_row=False,
    clear_output=False,
    init_once=False,
):
    given = inputs(separate_sizes, hetero, graph, empty_row, shared_row)
    m, n = sizes(graph, separate_sizes)
    nnz = len(given["indices"])
    if hetero:
        return heterogeneous(m, n, nnz, len(given["rows"]), clear_output, init_once)
    return homogeneous(m, n, nnz, clear_output)


def sizes(graph, separate_sizes):
    """The rows of Y and of X. The old kernels have one size for both."""
    m, n = GRAPHS[graph]
    return (m, n) if separate_sizes else (min(m, n), min(m, n))


def homogeneous(m, n, nnz, clear_output):
    """One CSR matrix, and a relation for each edge."""

    @T.prim_func(s_tir=True)
    def main(
        indptr: T.Buffer((m + 1,), "int32"),
        indices: T.Buffer((nnz,), "int32"),
        relation: T.Buffer((nnz,), "int32"),
        W: T.Buffer((R, F, F), "float32"),
        X: T.Buffer((n, F), "float32"),
        Y: T.Buffer((m, F), "float32"),
    ):
        if clear_output:
            for i, o in T.grid(m, F):
                Y[i, o] = T.float32(0)
        for i, o in T.grid(m, F):
            for e in range(indptr[i], indptr[i + 1]):
                if e == indptr[i]:  # the reduction's init, at its first iteration
                    Y[i, o] = T.float32(0)
                for f in range(F):
                    Y[i, o] = Y[i, o] + W[relation[e], o, f] * X[indices[e], f]

    return main


def heterogeneous(m, n, nnz, listed, clear_output, init_once):
    """Each relation lists its rows, and each listed row its columns."""

    @T.prim_func(s_tir=True)
    def main(
        starts: T.Buffer((R + 1,), "int32"),
        rows: T.Buffer((listed,), "int32"),
        indptr: T.Buffer((listed + 1,), "int32"),
        indices: T.Buffer((nnz,), "int32"),
        A: T.Buffer((nnz,), "float32"),
        W: T.Buffer((R, F, F), "float32"),
        X: T.Buffer((n, F), "float32"),
        Y: T.Buffer((m, F), "float32"),
    ):
        if clear_output:
            for i, o in T.grid(m, F):
                Y[i, o] = T.float32(0)
        if init_once:
            for k, o in T.grid(listed, F):
                Y[rows[k], o] = T.float32(0)
        for r, o in T.grid(R, F):
            # Counted from 0, because TVM 0.27 miscompiles range(starts[r], …): see unshifted-start.
            for place in range(starts[r + 1] - starts[r]):
                k: T.let = starts[r] + place
                for e in range(indptr[k], indptr[k + 1]):
                    if not init_once:  # noqa: SIM102 (this test runs in Python, the next in TVM)
                        if e == indptr[k]:  # the reduction's init, at its first iteration
                            Y[rows[k], o] = T.float32(0)
                    for f in range(F):
                        Y[rows[k], o] = Y[rows[k], o] + A[e] * W[r, o, f] * X[indices[e], f]

    return main


def problem(graph, empty_row, shared_row):
    """The whole problem, as dense arrays: the edges' weights A[r, i, j], W and X."""
    m, n = GRAPHS[graph]
    A = np.zeros((R, m, n), "float32")
    for i in range(1 if empty_row else 0, m):
        A[i % R, i, [i % n, (i + 2) % n]] = 1, 2
    if shared_row:
        A[0, 1, 0] = 3
    W = np.array([[[1, 2], [0, 1]], [[2, -1], [1, 3]]], "float32")
    X = np.arange(1, n * F + 1, dtype="float32").reshape(n, F)
    return A, W, X


def inputs(separate_sizes=False, hetero=False, graph="wide", empty_row=False, shared_row=False):
    A, W, X = problem(graph, empty_row, shared_row)
    m, n = sizes(graph, separate_sizes)
    A, X = A[:, :m], X[:n]  # TVM checks shapes at the call, so the arrays are cut to fit
    if hetero:
        relation, rows = A.any(axis=2).nonzero()
        k, indices = A[relation, rows].nonzero()
        structure = {
            "starts": pointers(relation, R),
            "rows": rows,
            "indptr": pointers(k, len(rows)),
        }
        values = {"A": A[A != 0], "W": W, "X": X}
    else:
        i, indices, relation = A.transpose(1, 2, 0).nonzero()
        structure = {"indptr": pointers(i, m), "relation": relation}
        values = {"W": W, "X": X}
    structure["indices"] = indices
    return {name: array.astype("int32") for name, array in structure.items()} | values


def pointers(owners, count):
    """Where each owner's entries start in a sorted list, and where the last one's end."""
    return np.searchsorted(owners, np.arange(count + 1))


def reference(hetero=False, graph="wide", empty_row=False, shared_row=False):
    A, W, X = problem(graph, empty_row, shared_row)
    weights = A if hetero else (A != 0).astype("float32")
    return {"Y": np.einsum("rij,rof,jf->io", weights, W, X)}
