"""The catalogue's late-init bug (real TVM), on a float16 matrix-vector product."""

from tvm import te


def program(rows=4, columns=1023, dtype="float16"):
    a = te.placeholder((rows, columns), dtype, name="a")
    x = te.placeholder((columns,), dtype, name="x")
    k = te.reduce_axis((0, columns), "k")
    return te.create_prim_func(
        [a, x, te.compute((rows,), lambda i: te.sum(a[i, k] * x[k], k), name="out")]
    )


def schedule(sch):
    outer, inner = sch.split(sch.fuse(*sch.get_loops("out")), [None, 4])
    sch.reorder(inner, outer)
