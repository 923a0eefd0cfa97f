# TVM 0.9.0: wrong element is read after lowering
import numpy as np
import tvm
from tvm.script import tir as T


@T.prim_func
def main(A: T.Buffer[(5,), "int32"], B: T.Buffer[(5,), "int32"]) -> None:
    T.func_attr({"global_symbol": "main", "tir.noalias": True})
    tmp = T.allocate([5], "int32", "global")
    for i in T.serial(5):
        tmp[i] = A[i] * 2
    for i in T.serial(5):
        B[i] = tmp[(2 - i) % 5]


f = tvm.build(main, target="llvm")
a = np.arange(5, dtype="int32")
b = tvm.nd.array(np.zeros(5, "int32"))
f(tvm.nd.array(a), b)
np.testing.assert_equal(b.numpy(), 2 * a[(2 - np.arange(5)) % 5])
