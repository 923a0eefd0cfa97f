"""The square of exp(x), less exp(x)."""

import numpy as np
from tvm import relax
from tvm.script import ir as I
from tvm.script import relax as R


def program():
    @I.ir_module
    class Module:
        @R.function
        def main(
            x: R.Tensor((2, 3), "float32"),
        ):
            with R.dataflow():
                grown = R.exp(x)
                lifted = R.broadcast_to(grown, (1, 2, 3))
                square = R.multiply(lifted, lifted)
                out = R.subtract(square, grown)
                R.output(out)
            return out

    return Module


def passes():
    return {
        "DataflowUseInplaceCalls": relax.transform.DataflowUseInplaceCalls(),
        "LegalizeOps": relax.transform.LegalizeOps(),
        "RewriteDataflowReshape": relax.transform.RewriteDataflowReshape(),
        "ToNonDataflow": relax.transform.ToNonDataflow(),
    }


def inputs():
    rng = np.random.default_rng(1)
    shapes = {"x": (2, 3)}
    return {name: rng.uniform(-2, 2, shape).astype("float32") for name, shape in shapes.items()}


def reference(x):
    return {"result#0": (np.exp(x) ** 2 - np.exp(x))[None]}
