"""The mode is a 0-d tensor; the average of mode 2 loses its int64."""

from tvm import relax
from tvm.relax import op as R


def build(new):
    bb = relax.BlockBuilder()
    params = [
        relax.Var(k, relax.TensorType(s, t))
        for k, s, t in [("a", (32,), "int32"), ("b", (32,), "int32"), ("mode", (), "int32")]
    ]
    (
        a,
        b,
        mode,
    ) = params

    def c(v, t="float32"):
        return relax.const(v, t)

    with bb.function("main", params):
        with bb.dataflow():
            t = "int32" if new else "int64"
            mean = bb.emit(
                R.astype(R.right_shift(R.add(R.astype(a, t), R.astype(b, t)), c(1, t)), "int32")
            )
            y = R.where(R.equal(mode, c(2, "int32")), mean, R.maximum(a, b))
            out = bb.emit_output(y)
        bb.emit_func_output(out)
    return bb.get()


def program():
    return build(False)


def passes():
    return {"rewrite": lambda mod: build(True)}
