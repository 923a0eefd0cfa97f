"""A convolution and a batch norm, with the channels last."""

import numpy as np
from tvm import relax
from tvm.script import ir as I
from tvm.script import relax as R

W = np.array([[1, 2, 0], [0, 1, -1], [2, 0, 1]], "float32").reshape(3, 3, 1, 1)
GAMMA = np.array([1, 2, 3], "float32")
BETA = np.array([0.5, -1, 2], "float32")
MEAN = np.array([0, 1, -1], "float32")
VAR = np.array([1, 4, 0.25], "float32")


def program():
    @I.ir_module
    class Module:
        @R.function
        def main(
            x: R.Tensor((1, 3, 3, 3), "float32"),
        ):
            with R.dataflow():
                mixed = R.nn.conv2d(x, R.const(W), data_layout="NHWC")
                stats = R.nn.batch_norm(
                    mixed,
                    R.const(GAMMA),
                    R.const(BETA),
                    R.const(MEAN),
                    R.const(VAR),
                    axis=3,
                    training=False,
                )
                normed = stats[0]
                out = R.negative(normed)
                R.output(out)
            return out

    return Module


def passes():
    return {
        "CanonicalizeBindings": relax.transform.CanonicalizeBindings(),
        "FoldBatchnormToConv2D": relax.transform.FoldBatchnormToConv2D(),
        "FoldConstant": relax.transform.FoldConstant(),
    }


def inputs():
    rng = np.random.default_rng(1)
    shapes = {"x": (1, 3, 3, 3)}
    return {name: rng.uniform(-2, 2, shape).astype("float32") for name, shape in shapes.items()}


def reference(x):
    mixed = x @ W[:, :, 0, 0].T
    return {"result#0": -((mixed - MEAN) / np.sqrt(VAR + 1e-5) * GAMMA + BETA)}
