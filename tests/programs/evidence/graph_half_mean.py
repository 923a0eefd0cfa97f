"""TVM keeps the sum of a float16 mean in float16, so the mean of a long row is too small."""

from tvm import relax, tirx
from tvm.relax import op as R


def program():
    n = tirx.Var("n", "int64")
    A = relax.Var("A", relax.TensorType([4, n], "float16"))
    builder = relax.BlockBuilder()
    with builder.function("main", [A]):
        builder.emit_func_output(builder.emit(R.mean(A, -1)))
    return builder.get()
