from tvm import te


def program():
    n, m = te.var("n"), te.var("m")
    A = te.placeholder((n,), "int32", name="A")
    B = te.placeholder((m,), "int32", name="B")
    return te.create_prim_func([A, B, te.compute((n,), lambda i: A[i] + B[i], name="C")])
