"""The fill of a mask goes from −10⁹ to −10⁴."""

from tvm import relax
from tvm.relax import op as R


def build(new):
    bb = relax.BlockBuilder()
    params = [
        relax.Var(k, relax.TensorType(s, t))
        for k, s, t in [("s", (8, 16), "float32"), ("mask", (8, 16), "bool")]
    ]
    (
        s,
        mask,
    ) = params

    def c(v, t="float32"):
        return relax.const(v, t)

    with bb.function("main", params):
        with bb.dataflow():
            y = R.nn.softmax(R.where(R.logical_not(mask), c(-1e4 if new else -1e9), s))
            out = bb.emit_output(y)
        bb.emit_func_output(out)
    return bb.get()


def program():
    return build(False)


def passes():
    return {"rewrite": lambda mod: build(True)}
