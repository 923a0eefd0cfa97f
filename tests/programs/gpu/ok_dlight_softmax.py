import numpy as np
import tvm
from tvm import te, topi
from tvm.s_tir import dlight


def program():
    A = te.placeholder((2, 5), "float32", name="A")
    return te.create_prim_func([A, topi.nn.softmax(A)])


def schedule(sch):
    chosen = dlight.gpu.GeneralReduction().apply(
        sch.mod["main"], tvm.target.Target("opencl"), False
    )
    chosen.trace.apply_to_schedule(sch, remove_postproc=False)


def inputs():
    return {"A": np.array([[1, 2, 3, 4, 5], [0, -1, 2, -3, 1]], "float32")}


def reference(A):
    return {"T_softmax_norm": np.exp(A) / np.exp(A).sum(1, keepdims=True)}
