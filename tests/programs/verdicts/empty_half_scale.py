import tvm
from tvm import te
from tvm import tirx as X


def make(bug):
    a = te.placeholder((64,), "float16", name="a")
    out = te.compute((64,), lambda i: a[i] * X.const(1.02 if bug else 1, "float16"), name="out")
    return tvm.IRModule({"main": te.create_prim_func([a, out])})


def program():
    return make(False)


def passes():
    return {"plant": lambda mod: make(True)}
