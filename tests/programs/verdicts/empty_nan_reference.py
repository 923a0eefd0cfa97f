import numpy as np
from tvm import te, topi


def program():
    x = te.placeholder((2, 4), name="x")
    return te.create_prim_func([x, topi.max(x, 1)])


def inputs():
    return {"x": np.array([[1, np.nan, 3, 2], [1, 2, 3, 4]], "float32")}


def reference(x):
    return {"x_red": x.max(1)}
