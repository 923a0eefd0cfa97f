"""where(mask, x, 0) becomes x * mask, so NaN padding leaks into the sum."""

from tvm import relax
from tvm.relax import op as R


def build(new):
    bb = relax.BlockBuilder()
    params = [
        relax.Var(k, relax.TensorType(s, t))
        for k, s, t in [("x", (8, 16), "float32"), ("mask", (8, 16), "int32")]
    ]
    (
        x,
        mask,
    ) = params

    def c(v, t="float32"):
        return relax.const(v, t)

    with bb.function("main", params):
        with bb.dataflow():
            keep = bb.emit(R.not_equal(mask, c(0, "int32")))
            y = R.sum(
                R.multiply(x, R.astype(keep, "float32")) if new else R.where(keep, x, c(0.0)), 1
            )
            out = bb.emit_output(y)
        bb.emit_func_output(out)
    return bb.get()


def program():
    return build(False)


def passes():
    return {"rewrite": lambda mod: build(True)}
