"""A function of our own doubles a tensor in place."""

import numpy as np
import tvm
from tvm import relax
from tvm.script import ir as I
from tvm.script import relax as R


@tvm.register_global_func("example.double_in_place", override=True)
def double_in_place(tensor):
    tensor.copyfrom(tensor.numpy() * 2)
    return tensor


def program():
    @I.ir_module
    class Module:
        @R.function
        def main(
            x: R.Tensor((2, 4), "float32"),
        ):
            with R.dataflow():
                grown = R.exp(x)
                doubled = R.call_inplace_packed(
                    "example.double_in_place",
                    grown,
                    inplace_indices=0,
                    ty_args=R.Tensor((2, 4), "float32"),
                )
                wave = R.sin(x)
                out = R.subtract(doubled, wave)
                R.output(out)
            return out

    return Module


def passes():
    return {
        "LegalizeOps": relax.transform.LegalizeOps(),
        "ToNonDataflow": relax.transform.ToNonDataflow(),
        "RemovePurityChecking": relax.transform.RemovePurityChecking(),
        "CallTIRRewrite": relax.transform.CallTIRRewrite(),
        "StaticPlanBlockMemory": relax.transform.StaticPlanBlockMemory(),
        "LowerAllocTensor": relax.transform.LowerAllocTensor(),
    }


def inputs():
    rng = np.random.default_rng(1)
    shapes = {"x": (2, 4)}
    return {name: rng.uniform(-2, 2, shape).astype("float32") for name, shape in shapes.items()}


def reference(x):
    return {"result#0": 2 * np.exp(x) - np.sin(x)}
