from tvm import te


def program():
    A = te.placeholder((3, 100), name="A")
    k = te.reduce_axis((0, 100), "k")
    return te.create_prim_func([A, te.compute((3,), lambda i: te.sum(A[i, k], k), name="C")])


def schedule(sch):
    i, k = sch.get_loops("C")
    _, t = sch.split(k, [None, 48])
    partial = sch.rfactor(t, 0)
    i, t, ko = sch.get_loops(partial)[0], sch.get_loops(partial)[2], sch.get_loops(partial)[1]
    sch.reorder(i, t, ko)
    sch.bind(i, "blockIdx.x")
    sch.bind(t, "threadIdx.x")
    sch.set_scope(partial, 0, "local")
    sch.reverse_compute_at("C", i)
    sch.bind(sch.get_loops("C")[-1], "threadIdx.x")
