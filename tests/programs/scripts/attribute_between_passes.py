"""Sets an attribute between two passes. The second pass then leaves the function alone."""

from tvm import relax
from tvm.script import ir as I
from tvm.script import relax as R


@I.ir_module
class Net:
    @R.function
    def main(
        x: R.Tensor((4, 4), "float32"), w: R.Tensor((4, 4), "float32"), b: R.Tensor((4,), "float32")
    ):
        with R.dataflow():
            y = R.matmul(x, R.add(w, b))
            z = R.negative(y)
            R.output(z)
        return z


mod = relax.transform.CanonicalizeBindings()(Net)
mod["main"] = mod["main"].with_attr("num_input", 1)
mod = relax.transform.ExpandMatmulOfSum()(mod)
