from tvm import te


def program():
    A, B = te.placeholder((8, 8), name="A"), te.placeholder((8, 8), name="B")
    k = te.reduce_axis((0, 8), "k")
    return te.create_prim_func(
        [A, B, te.compute((8, 8), lambda i, j: te.sum(A[i, k] * B[k, j], k), name="C")]
    )


def schedule(sch):
    i, j, k = sch.get_loops("C")
    (by, vy, ty), (bx, vx, tx) = sch.split(i, [2, 2, 2]), sch.split(j, [1, 2, 4])
    ko, ki = sch.split(k, [2, 4])
    sch.reorder(by, bx, vy, vx, ty, tx, ko, ki)
    sch.reverse_compute_at(sch.cache_write("C", 0, "local"), tx)
    axes = ["blockIdx.y", "blockIdx.x", "vthread.y", "vthread.x", "threadIdx.y", "threadIdx.x"]
    for loop, axis in zip([by, bx, vy, vx, ty, tx], axes, strict=True):
        sch.bind(loop, axis)
    for operand in (0, 1):
        tile = sch.cache_read("C", operand, "shared")
        sch.compute_at(sch.cache_read("C", operand, "local"), ki)
        sch.compute_at(tile, ko)
        _, y, x, lanes = sch.split(sch.fuse(*sch.get_loops(tile)[-2:]), [None, 2, 4, 2])
        sch.bind(y, "threadIdx.y")
        sch.bind(x, "threadIdx.x")
        sch.vectorize(lanes)
        sch.storage_align(tile, 0, 0, 8, 2)
    sch.decompose_reduction("C", ko)
