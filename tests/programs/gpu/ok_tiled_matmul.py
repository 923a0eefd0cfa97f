import numpy as np
from tvm import te


def program():
    A, B = te.placeholder((5, 6), "int32", name="A"), te.placeholder((6, 3), "int32", name="B")
    k = te.reduce_axis((0, 6), "k")
    C = te.compute((5, 3), lambda i, j: te.sum(A[i, k] * B[k, j], k), name="C")
    return te.create_prim_func([A, B, C])


def schedule(sch):
    i, j, k = sch.get_loops("C")
    (by, ty), (bx, tx), (ko, ki) = (
        sch.split(i, [None, 2]),
        sch.split(j, [None, 2]),
        sch.split(k, [None, 4]),
    )
    sch.reorder(by, bx, ty, tx, ko, ki)
    sch.reverse_compute_at(sch.cache_write("C", 0, "local"), tx)
    for loop, axis in [
        (by, "blockIdx.y"),
        (bx, "blockIdx.x"),
        (ty, "threadIdx.y"),
        (tx, "threadIdx.x"),
    ]:
        sch.bind(loop, axis)
    for operand in (0, 1):
        tile = sch.cache_read("C", operand, "shared")
        sch.compute_at(tile, ko)
        _, y, x = sch.split(sch.fuse(*sch.get_loops(tile)[-2:]), [None, 2, 2])
        sch.bind(y, "threadIdx.y")
        sch.bind(x, "threadIdx.x")
    sch.decompose_reduction("C", ko)


def inputs():
    return {
        "A": np.arange(30, dtype="int32").reshape(5, 6),
        "B": np.arange(-9, 9, dtype="int32").reshape(6, 3),
    }


def reference(A, B):
    return {"C": A @ B}
