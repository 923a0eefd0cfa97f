"""A pass, and then a wrong rewrite whose result is only printed."""

import tvm
from tvm import relax
from tvm.relax.dpl import is_op, wildcard, rewrite_call
from tvm.script import ir as I, relax as R
@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor((4,), "int32"), y: R.Tensor((4,), "int32")):
        with R.dataflow():
            n = R.negative(x)
            m = n
            out = R.add(m, y)
            R.output(out)
        return out

mod = relax.transform.CanonicalizeBindings()(Module)
a, b = wildcard(), wildcard()
pattern = is_op("relax.add")(is_op("relax.negative")(a), b)
after = rewrite_call(pattern, lambda _, m: R.subtract(m[a], m[b]), mod["main"])
print(after)
