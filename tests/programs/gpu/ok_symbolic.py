from tvm import te


def program():
    n, s = te.var("n"), te.var("s", "float32")
    A = te.placeholder((n,), name="A")
    P = te.compute((n,), lambda i: A[i] * s, name="P")
    return te.create_prim_func([A, s, te.compute((n,), lambda i: P[n - 1 - i] + 1, name="C")])


def schedule(sch):
    for name in "PC":
        b, t = sch.split(sch.get_loops(name)[0], [None, 8])
        sch.bind(b, "blockIdx.x")
        sch.bind(t, "threadIdx.x")
