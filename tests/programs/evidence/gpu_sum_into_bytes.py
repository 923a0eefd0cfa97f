"""A real GPU schedule (cross-thread sum); the sums are packed into an int32 message by a buffer alias."""

from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def before(
    A: T.Buffer((4, 64), "float32"),
    M: T.Buffer((4,), "int32"),
):
    T.func_attr({"global_symbol": "main"})
    S = T.decl_buffer((4,), "float32", data=M.data)
    for i, r in T.grid(4, 64):
        with T.sblock("S"):
            vi, vr = T.axis.remap("SR", [i, r])
            with T.init():
                S[vi] = T.float32(0)
            S[vi] = S[vi] + A[vi, vr]


def program():
    return before


def schedule(sch):
    i, r = sch.get_loops("S")
    _, t = sch.split(r, [None, 8])
    sch.bind(i, "blockIdx.x")
    sch.bind(t, "threadIdx.x")
