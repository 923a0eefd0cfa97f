"""A float16 softmax of up to 64 values multiplies by the reciprocal of its sum."""

from tvm import relax, tirx
from tvm.relax import op as R

BOUND = {"tir_var_upper_bound": {"n": 64}}


def program():
    n = tirx.Var("n", "int64")
    A = relax.Var("A", relax.TensorType([4, n], "float16"))
    builder = relax.BlockBuilder()
    with builder.function("main", [A], BOUND):
        with builder.dataflow():
            top = builder.emit(R.max(A, -1))
            powers = builder.emit(R.exp(R.subtract(A, R.expand_dims(top, [1]))))
            total = builder.emit(R.sum(powers, -1))
            out = builder.emit(R.divide(powers, R.expand_dims(total, [1])))
            out = builder.emit_output(out)
        builder.emit_func_output(out)
    return builder.get()


def rewrite():
    n = tirx.Var("n", "int64")
    A = relax.Var("A", relax.TensorType([4, n], "float16"))
    builder = relax.BlockBuilder()
    with builder.function("main", [A], BOUND):
        with builder.dataflow():
            top = builder.emit(R.max(A, -1))
            powers = builder.emit(R.exp(R.subtract(A, R.expand_dims(top, [1]))))
            total = builder.emit(R.sum(powers, -1))
            out = builder.emit(
                R.multiply(powers, R.expand_dims(R.divide(relax.const(1.0, "float16"), total), [1]))
            )
            out = builder.emit_output(out)
        builder.emit_func_output(out)
    return builder.get()


def passes():
    return {"rewrite": lambda _: rewrite()}
