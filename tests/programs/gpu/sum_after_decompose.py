from tvm import te


def program():
    A = te.placeholder((2, 4), "int32", name="A")
    k = te.reduce_axis((0, 4), "k")
    return te.create_prim_func([A, te.compute((2,), lambda i: te.sum(A[i, k], k), name="C")])


def schedule(sch):
    i, k = sch.get_loops("C")
    sch.bind(i, "blockIdx.x")
    sch.bind(k, "threadIdx.x")
    sch.decompose_reduction("C", k)
