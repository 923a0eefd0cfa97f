from tvm import te


def program():
    A, B = te.placeholder((4, 16), name="A"), te.placeholder((16,), name="B")
    k = te.reduce_axis((0, 16), "k")
    return te.create_prim_func(
        [A, B, te.compute((4,), lambda i: te.sum(A[i, k] * B[k], k), name="C")]
    )


def schedule(sch):
    i, k = sch.get_loops("C")
    (b, t), (ko, _) = sch.split(i, [1, 4]), sch.split(k, [4, 4])
    sch.bind(b, "blockIdx.x")
    sch.bind(t, "threadIdx.x")
    tile = sch.cache_read("C", 1, "shared")
    sch.compute_at(tile, ko)
    sch.bind(sch.get_loops(tile)[-1], "threadIdx.x")
    sch.decompose_reduction("C", ko)
    sch.annotate(ko, "software_pipeline_stage", [0, 1])
    sch.annotate(ko, "software_pipeline_order", [0, 1])
