import sys

import numpy as np
import tvm
from tvm.script import ir as I
from tvm.script import tirx as T


@I.ir_module
class Ring:
    @T.prim_func(s_tir=True)
    def main(A: T.Buffer((7,), "int32"), B: T.Buffer((7,), "int32")):
        for i in range(7):
            B[i] = A[(3 - i) % 7]


def main():
    seq = tvm.transform.Sequential(
        [tvm.tirx.transform.RemoveNoOp(), tvm.tirx.transform.FlattenBuffer()]
    )
    with tvm.transform.PassContext(opt_level=3):
        lib = tvm.compile(seq(Ring), target="llvm")
    a = np.arange(7, dtype="int32")
    b = tvm.runtime.tensor(np.zeros(7, "int32"))
    lib(tvm.runtime.tensor(a), b)
    if not np.array_equal(b.numpy(), a[(3 - a) % 7]):
        print("MISMATCH", b)
        sys.exit(1)


if __name__ == "__main__":
    main()
