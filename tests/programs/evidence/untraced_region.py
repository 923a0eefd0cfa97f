"""An untraced kernel on a region: the aligned wide path is guarded for 8 columns and steps by 16."""

import tvm
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def before(
    A: T.Buffer((48, 96), "float32"),
    C: T.Buffer((48, 96), "float32"),
    rows: T.int32,
    cols: T.int32,
):
    T.func_attr({"global_symbol": "main"})
    for i, j in T.grid(T.min(rows, 48), T.min(cols, 96)):
        C[i, j] = T.call_pure_extern("float32", "cbrtf", A[i, j])


@T.prim_func(s_tir=True)
def after(
    A: T.Buffer((48, 96), "float32"),
    C: T.Buffer((48, 96), "float32"),
    rows: T.int32,
    cols: T.int32,
):
    T.func_attr({"global_symbol": "main"})
    if rows % 4 == 0 and cols % 8 == 0 and cols >= 32:
        for i, jo, ji in T.grid(T.min(rows, 48), T.min(cols, 96) // 16, 16):
            C[i, jo * 16 + ji] = T.call_pure_extern("float32", "cbrtf", A[i, jo * 16 + ji])
    else:
        for i, j in T.grid(T.min(rows, 48), T.min(cols, 96)):
            C[i, j] = T.call_pure_extern("float32", "cbrtf", A[i, j])


def program():
    return before


def passes():
    return {"rewrite": lambda mod: tvm.IRModule({"main": after})}
