"""A temporary gets a new layout, and then its loops are swapped."""

from tvm import te


def program():
    A = te.placeholder((4, 6), "float32", name="A")
    T = te.compute((4, 6), lambda i, j: A[i, j] * 2, name="T")
    C = te.compute((6, 4), lambda p, q: T[q, p] + 1, name="C")
    return te.create_prim_func([A, C])


def schedule(sch):
    sch.transform_layout("T", ("write", 0), lambda i, j: (j, i))
    i, j = sch.get_loops("T")
    sch.reorder(j, i)
