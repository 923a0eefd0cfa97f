"""isnan by bits (safe under fast-math) forgets to clear the sign. x86's 0/0 has that sign."""

import tvm
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def before(A: T.Buffer((64,), "float32"), C: T.Buffer((64,), "float32")):
    T.func_attr({"global_symbol": "main"})
    for i in range(64):
        C[i] = T.if_then_else(
            T.isnan(A[i]), T.float32(0), T.call_pure_extern("float32", "cbrtf", A[i])
        )


@T.prim_func(s_tir=True)
def after(A: T.Buffer((64,), "float32"), C: T.Buffer((64,), "float32")):
    T.func_attr({"global_symbol": "main"})
    for i in range(64):
        C[i] = T.if_then_else(
            T.reinterpret("int32", A[i]) > 0x7F800000,
            T.float32(0),
            T.call_pure_extern("float32", "cbrtf", A[i]),
        )


def program():
    return before


def passes():
    return {"rewrite": lambda mod: tvm.IRModule({"main": after})}
