"""The square of half of x, less that half."""

import numpy as np
from tvm import relax
from tvm.script import ir as I
from tvm.script import relax as R


def program():
    @I.ir_module
    class Module:
        @R.function
        def main(
            x: R.Tensor((4, 3), "float32"),
        ):
            with R.dataflow():
                halves = R.split(x, 2, axis=0)
                top = halves[0]
                square = R.multiply(top, top)
                again = halves[0]
                out = R.subtract(square, again)
                R.output(out)
            return out

    return Module


def passes():
    return {
        "DeadCodeElimination": relax.transform.DeadCodeElimination(),
        "DataflowUseInplaceCalls": relax.transform.DataflowUseInplaceCalls(),
        "LegalizeOps": relax.transform.LegalizeOps(),
    }


def inputs():
    rng = np.random.default_rng(1)
    shapes = {"x": (4, 3)}
    return {name: rng.uniform(-2, 2, shape).astype("float32") for name, shape in shapes.items()}


def reference(x):
    return {"result#0": x[:2] * x[:2] - x[:2]}
