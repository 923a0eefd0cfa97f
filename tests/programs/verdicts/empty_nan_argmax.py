import numpy as np
from tvm import te, topi


def program():
    x = te.placeholder((4,), "float32", name="x")
    best = topi.argmax(x, axis=0, keepdims=True)
    return te.create_prim_func([x, te.compute((1,), lambda i: best[i], name="out")])


def inputs():
    return {"x": np.array([3, np.nan, 8, 5], "float32")}


def reference(x):
    return {"out": np.argmax(x, keepdims=True)}
