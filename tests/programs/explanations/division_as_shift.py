import tvm
from tvm import te, tirx


def program(n=10):
    A = te.placeholder((n,), "int32", name="A")
    return tvm.IRModule(
        {
            "main": te.create_prim_func(
                [A, te.compute((n,), lambda i: tirx.truncdiv(A[i], 4), name="B")]
            )
        }
    )


@tirx.transform.prim_func_pass(opt_level=0)
def div_to_shift(f, mod, ctx):
    import tvm_ffi

    return f.with_body(tvm_ffi.structural_map(f.body, (tirx.Div, lambda e: e.a >> 2)))


def passes():
    return {"simplify": tirx.transform.StmtSimplify(), "div_to_shift": div_to_shift}
