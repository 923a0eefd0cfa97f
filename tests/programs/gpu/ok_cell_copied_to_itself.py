from tvm import te


def program():
    A = te.placeholder((3, 8), "int32", name="A")
    k = te.reduce_axis((0, 8), "k")
    return te.create_prim_func([A, te.compute((3,), lambda i: te.max(A[i, k], k), name="B")])


def schedule(sch):
    # With a local result, lowering adds `red_buf0[i] = red_buf0[i]`, and later drops it again.
    i, k = sch.get_loops("B")
    sch.reverse_compute_at(sch.cache_write("B", 0, "local"), i)
    sch.bind(i, "threadIdx.x")
    sch.bind(sch.split(k, [None, 2])[1], "threadIdx.y")
