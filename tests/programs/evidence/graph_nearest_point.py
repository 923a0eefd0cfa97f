"""The distance to the nearest point; a slice ends at -1 and drops the last point."""

from tvm import relax
from tvm.relax import op as R


def build(new):
    bb = relax.BlockBuilder()
    params = [
        relax.Var(k, relax.TensorType(s, t))
        for k, s, t in [("p", (2048, 3), "float32"), ("q", (3,), "float32")]
    ]
    (
        p,
        q,
    ) = params

    def c(v, t="float32"):
        return relax.const(v, t)

    with bb.function("main", params):
        with bb.dataflow():
            d = bb.emit(R.subtract(R.strided_slice(p, [0], [0], [2047]) if new else p, q))
            y = R.min(R.sum(R.multiply(d, d), 1), 0, keepdims=True)
            out = bb.emit_output(y)
        bb.emit_func_output(out)
    return bb.get()


def program():
    return build(False)


def passes():
    return {"rewrite": lambda mod: build(True)}
