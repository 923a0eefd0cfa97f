"""Detection decode: row = cell / 41 becomes a float reciprocal, beside an untouched score threshold."""

import tvm
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def before(
    Ids: T.Buffer((524288,), "uint16"),
    S: T.Buffer((524288,), "float32"),
    Row: T.Buffer((524288,), "int32"),
    Keep: T.Buffer((524288,), "int8"),
):
    T.func_attr({"global_symbol": "main"})
    for i in range(4096 * 128):
        Row[i] = T.Cast("int32", Ids[i]) // 41
        Keep[i] = T.Cast("int8", S[i] * T.float32(0.9) > T.float32(0.25))


@T.prim_func(s_tir=True)
def after(
    Ids: T.Buffer((524288,), "uint16"),
    S: T.Buffer((524288,), "float32"),
    Row: T.Buffer((524288,), "int32"),
    Keep: T.Buffer((524288,), "int8"),
):
    T.func_attr({"global_symbol": "main"})
    for i in range(4096 * 128):
        Row[i] = T.Cast("int32", T.Cast("float32", Ids[i]) * T.float32(1 / 41))
        Keep[i] = T.Cast("int8", S[i] * T.float32(0.9) > T.float32(0.25))


def program():
    return before


def passes():
    return {"rewrite": lambda mod: tvm.IRModule({"main": after})}
