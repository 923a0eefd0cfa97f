import numpy as np
import tvm
import tvm.testing
from tvm import te

rows, factor = tvm.testing.parameters((4, 3), (4, 4))
dtype = tvm.testing.parameter("int32")


@tvm.testing.fixture(cache_return_value=True)
def ref_data(rows, dtype):
    a = np.arange(1, rows * 3 + 1).astype(dtype).reshape(rows, 3)
    return a, a.sum(1)


@tvm.testing.exclude_targets("cuda", "nvptx")
def test_row_sum(target, dev, rows, factor, dtype, ref_data):
    A = te.placeholder((rows, 3), dtype, name="A")
    k = te.reduce_axis((0, 3), "k")
    B = te.compute((rows,), lambda i: te.sum(A[i, k], k), name="B")
    sch = tvm.tir.Schedule(te.create_prim_func([A, B]))
    o, i = sch.split(sch.fuse(*sch.get_loops(sch.get_block("B"))), [None, factor])
    sch.reorder(i, o)
    f = tvm.build(sch.mod, target=target)
    b = tvm.nd.empty((rows,), dtype, dev)
    f(tvm.nd.array(ref_data[0], dev), b)
    tvm.testing.assert_allclose(b.numpy(), ref_data[1])


if __name__ == "__main__":
    tvm.testing.main()
