from tvm import te


def program():
    A = te.placeholder((6,), "int32", name="A")
    return te.create_prim_func([A, te.compute((4,), lambda i: A[i] + A[i + 2], name="C")])


def schedule(sch):
    block, thread = sch.split(sch.get_loops("C")[0], [1, 4])
    sch.bind(block, "blockIdx.x")
    sch.bind(thread, "threadIdx.x")
    tile = sch.cache_read("C", 0, "shared")
    sch.compute_at(tile, block)
    sch.bind(sch.get_loops(tile)[-1], "threadIdx.x")
