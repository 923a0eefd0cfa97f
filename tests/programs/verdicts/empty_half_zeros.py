import tvm
from tvm.script import tirx as T


def make(bug):
    N = 1024

    @T.prim_func(s_tir=True)
    def good(
        a: T.Buffer((2, N), "float16"),
        b: T.Buffer((2, N), "float16"),
        out: T.Buffer((2,), "float16"),
    ):
        for i in range(2):
            out[i] = T.float16(0)
            for k in range(N):
                out[i] = out[i] + a[i, k] * b[i, k]

    @T.prim_func(s_tir=True)
    def bad(
        a: T.Buffer((2, N), "float16"),
        b: T.Buffer((2, N), "float16"),
        out: T.Buffer((2,), "float16"),
    ):
        for i in range(2):
            out[i] = T.float16(0)
            for _k in range(N):
                out[i] = out[i] + T.float16(0)

    return tvm.IRModule({"main": (bad if bug else good).with_attr("global_symbol", "main")})


def program():
    return make(False)


def passes():
    return {"plant": lambda mod: make(True)}
