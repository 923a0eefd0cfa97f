"""A convolution and a layer norm over three axes."""

import numpy as np
from tvm import relax
from tvm.script import ir as I
from tvm.script import relax as R


def program():
    @I.ir_module
    class Module:
        @R.function
        def main(
            x: R.Tensor((1, 3, 3, 3), "float32"),
            w: R.Tensor((3, 3, 1, 1), "float32"),
            gamma: R.Tensor((3, 3, 3), "float32"),
            beta: R.Tensor((3, 3, 3), "float32"),
        ):
            with R.dataflow():
                mixed = R.nn.conv2d(x, w)
                normed = R.nn.layer_norm(mixed, gamma, beta, axes=[1, 2, 3])
                out = R.tanh(normed)
                R.output(out)
            return out

    return Module


def passes():
    return {
        "CanonicalizeBindings": relax.transform.CanonicalizeBindings(),
        "ConvertLayout": relax.transform.ConvertLayout({"relax.nn.conv2d": ["NHWC", "OHWI"]}),
        "DeadCodeElimination": relax.transform.DeadCodeElimination(),
    }


def inputs():
    rng = np.random.default_rng(1)
    shapes = {"x": (1, 3, 3, 3), "w": (3, 3, 1, 1), "gamma": (3, 3, 3), "beta": (3, 3, 3)}
    return {name: rng.uniform(-2, 2, shape).astype("float32") for name, shape in shapes.items()}


def reference(x, w, gamma, beta):
    mixed = np.einsum("nchw,oc->nohw", x, w[:, :, 0, 0])
    normed = (mixed - mixed.mean()) / np.sqrt(mixed.var() + 1e-5)
    return {"result#0": np.tanh(normed * gamma + beta)}
