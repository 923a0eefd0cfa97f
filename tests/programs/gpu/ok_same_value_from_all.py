from tvm import te


def program():
    A = te.placeholder((4, 6), "int32", name="A")
    return te.create_prim_func(
        [A, te.compute((4, 6), lambda i, j: A[i, j] + A[i, 5 - j], name="C")]
    )


def schedule(sch):
    row, column = sch.get_loops("C")
    sch.bind(row, "blockIdx.x")
    sch.bind(column, "threadIdx.x")
    sch.compute_at(sch.cache_read("C", 0, "shared"), row)
