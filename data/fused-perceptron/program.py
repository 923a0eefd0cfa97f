"""A four-layer perceptron through the usual passes for a CPU."""

import numpy as np
from tvm import relax
from tvm.script import ir as I
from tvm.script import relax as R


def program():
    @I.ir_module
    class Module:
        @R.function
        def main(
            x: R.Tensor((2, 8), "float32"),
            w1: R.Tensor((8, 8), "float32"),
            b1: R.Tensor((8,), "float32"),
            w2: R.Tensor((8, 8), "float32"),
            w3: R.Tensor((8, 8), "float32"),
            w4: R.Tensor((8, 4), "float32"),
        ):
            with R.dataflow():
                first = R.matmul(x, w1)
                biased = R.add(first, b1)
                hidden = R.nn.relu(biased)
                second = R.matmul(hidden, w2)
                squashed = R.tanh(second)
                third = R.matmul(squashed, w3)
                out = R.matmul(third, w4)
                R.output(out)
            return out

    return Module


def passes():
    return {
        "LegalizeOps": relax.transform.LegalizeOps(),
        "AnnotateTIROpPattern": relax.transform.AnnotateTIROpPattern(),
        "FoldConstant": relax.transform.FoldConstant(),
        "FuseOps": relax.transform.FuseOps(),
        "FuseTIR": relax.transform.FuseTIR(),
        "RewriteDataflowReshape": relax.transform.RewriteDataflowReshape(),
        "ToNonDataflow": relax.transform.ToNonDataflow(),
        "RemovePurityChecking": relax.transform.RemovePurityChecking(),
        "CallTIRRewrite": relax.transform.CallTIRRewrite(),
        "StaticPlanBlockMemory": relax.transform.StaticPlanBlockMemory(),
        "LowerAllocTensor": relax.transform.LowerAllocTensor(),
    }


def inputs():
    rng = np.random.default_rng(1)
    shapes = {"x": (2, 8), "w1": (8, 8), "b1": (8,), "w2": (8, 8), "w3": (8, 8), "w4": (8, 4)}
    return {name: rng.uniform(-2, 2, shape).astype("float32") for name, shape in shapes.items()}


def reference(x, w1, b1, w2, w3, w4):
    return {"result#0": np.tanh(np.maximum(x @ w1 + b1, 0) @ w2) @ w3 @ w4}
