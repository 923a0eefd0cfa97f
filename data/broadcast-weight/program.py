"""A product with the sum of a matrix and a row."""

import numpy as np
from tvm import relax
from tvm.script import ir as I
from tvm.script import relax as R


def program():
    @I.ir_module
    class Module:
        @R.function
        def main(
            x: R.Tensor((4, 4), "float32"),
            w: R.Tensor((4, 4), "float32"),
            row: R.Tensor((4,), "float32"),
        ):
            with R.dataflow():
                weight = R.add(w, row)
                product = R.matmul(x, weight)
                out = R.negative(product)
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
    shapes = {"x": (4, 4), "w": (4, 4), "row": (4,)}
    return {name: rng.uniform(-2, 2, shape).astype("float32") for name, shape in shapes.items()}


def reference(x, w, row):
    return {"result#0": -(x @ (w + row))}
