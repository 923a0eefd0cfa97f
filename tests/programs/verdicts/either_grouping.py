from tvm import te


def program():
    a = te.placeholder((8, 64), "float16", name="a")
    b = te.placeholder((8, 64), "float16", name="b")
    k = te.reduce_axis((0, 64), "k")
    r = te.compute((8,), lambda i: te.sum(a[i, k], k), name="r")
    out = te.compute((8,), lambda i: te.sin(r[i]), name="out")
    return te.create_prim_func([a, b, out])


def schedule(sch):
    _, v = sch.split(sch.get_loops("r")[1], [None, 8])
    sch.rfactor(v, 0)
