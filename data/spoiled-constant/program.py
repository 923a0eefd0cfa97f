"""The sine of x plus a constant."""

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
                offset = R.const(np.ones((2, 3), "float32"))
                shifted = R.add(offset, x)
                out = R.sin(shifted)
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
    shapes = {"x": (2, 3)}
    return {name: rng.uniform(-2, 2, shape).astype("float32") for name, shape in shapes.items()}


def reference(x):
    return {"result#0": np.sin(1 + x)}
