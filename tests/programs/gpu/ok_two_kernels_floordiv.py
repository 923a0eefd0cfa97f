import numpy as np
from tvm import te


def program():
    A, B = te.placeholder((6,), "int32", name="A"), te.placeholder((6,), "int32", name="B")
    P = te.compute((6,), lambda i: A[i] // B[i], name="P")
    return te.create_prim_func([A, B, te.compute((6,), lambda i: P[5 - i] + A[i] % B[i], name="C")])


def schedule(sch):
    for name, width in [("P", 4), ("C", 2)]:
        block, thread = sch.split(sch.get_loops(name)[0], [None, width])
        sch.bind(block, "blockIdx.x")
        sch.bind(thread, "threadIdx.x")


def inputs():
    return {
        "A": np.array([7, -7, 7, -7, 6, 0], "int32"),
        "B": np.array([2, 2, -2, -2, 3, 5], "int32"),
    }


def reference(A, B):
    return {"C": (A // B)[::-1] + A % B}
