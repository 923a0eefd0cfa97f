from tvm import te, tirx


def program():
    score = te.placeholder((16, 12), "int32", name="score")
    k = te.reduce_axis((0, 12), "k")

    def keep_first(a, b):
        return tirx.Select(a[1] <= b[1], a[0], b[0]), tirx.Select(a[1] <= b[1], a[1], b[1])

    def nothing(*_):
        return tirx.const(-1, "int32"), te.max_value("int32")

    lowest = te.comm_reducer(keep_first, nothing)
    place, value = te.compute((16,), lambda i: lowest((k, score[i, k]), k), name="lowest")
    return te.create_prim_func([score, place, value])


def schedule(sch):
    _, lane = sch.split(sch.get_loops("lowest")[1], [None, 4])
    sch.rfactor(lane, 1)
