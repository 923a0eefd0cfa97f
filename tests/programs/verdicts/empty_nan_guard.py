import tvm
from tvm import te, tirx


def mk(g):
    x = te.placeholder((8,), name="x")
    return tvm.IRModule(
        {"main": te.create_prim_func([x, te.compute((8,), lambda i: g(x[i]), name="y")])}
    )


def program():
    return mk(lambda v: tirx.if_then_else(tirx.isnan(v), tirx.const(0, "float32"), v))


def passes():
    return {"drop_guard": lambda _: mk(lambda v: v)}
