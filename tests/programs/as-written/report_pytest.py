import numpy as np
import pytest
import tvm
import tvm.testing
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def row_sum(A: T.Buffer((6, 3), "float32"), B: T.Buffer((6,), "float32")):
    for i, k in T.grid(6, 3):
        with T.sblock("B"):
            vi, vk = T.axis.remap("SR", [i, k])
            with T.init():
                B[vi] = T.float32(0)
            B[vi] = B[vi] + A[vi, vk]


@pytest.mark.parametrize("factor", [4])
def test_fuse_split_reorder(factor):
    sch = tvm.s_tir.Schedule(row_sum, debug_mask="all")
    outer, inner = sch.split(sch.fuse(*sch.get_loops("B")), factors=[None, factor])
    sch.reorder(inner, outer)
    lib = tvm.compile(sch.mod["main"], target="llvm")
    a = np.random.uniform(size=(6, 3)).astype("float32")
    b = tvm.runtime.empty((6,), "float32")
    lib["row_sum"](tvm.runtime.tensor(a), b)
    tvm.testing.assert_allclose(b.numpy(), a.sum(1), rtol=1e-5)


if __name__ == "__main__":
    tvm.testing.main()
