"""A product of int8 matrices that is to be added up in int32."""

import numpy as np
from tvm import relax
from tvm.script import ir as I
from tvm.script import relax as R


def program():
    @I.ir_module
    class Module:
        @R.function
        def main(
            x: R.Tensor((2, 4), "int8"),
            w: R.Tensor((4, 3), "int8"),
            delta: R.Tensor((4, 3), "int8"),
        ):
            with R.dataflow():
                weight = R.add(w, delta)
                product = R.matmul(x, weight, out_dtype="int32")
                out = R.astype(product, "int64")
                R.output(out)
            return out

    return Module


def passes():
    return {
        "CanonicalizeBindings": relax.transform.CanonicalizeBindings(),
        "ExpandMatmulOfSum": relax.transform.ExpandMatmulOfSum(),
        "DeadCodeElimination": relax.transform.DeadCodeElimination(),
    }


def inputs():
    rng = np.random.default_rng(1)
    shapes = {"x": (2, 4), "w": (4, 3), "delta": (4, 3)}
    return {name: rng.integers(-50, 50, shape).astype("int8") for name, shape in shapes.items()}


def reference(x, w, delta):
    return {"result#0": x.astype("int64") @ (w + delta).astype("int64")}
