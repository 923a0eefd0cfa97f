import numpy as np, tvm
from tvm.script import ir as I, tirx as T
from tvm.s_tir import Schedule

@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def main(A: T.Buffer((1024, 1024), "float32"), B: T.Buffer((1024, 1024), "float32"), C: T.Buffer((1024, 1024), "float32")):
        T.func_attr({"tirx.noalias": True})
        for i, j, k in T.grid(1024, 1024, 1024):
            with T.sblock("C"):
                vi, vj, vk = T.axis.remap("SSR", [i, j, k])
                with T.init():
                    C[vi, vj] = T.float32(0)
                C[vi, vj] = C[vi, vj] + A[vi, vk] * B[vk, vj]

mod = Module
sch = Schedule(mod)
b = sch.get_sblock("C")
i, j, k = sch.get_loops(b)
io, ii = sch.split(i, [None, 32])
jo, ji = sch.split(j, [None, 32])
ko, ki = sch.split(k, [None, 4])
sch.reorder(io, jo, ko, ki, ii, ji)
cw = sch.cache_write(b, 0, "global")
sch.reverse_compute_at(cw, jo)
sch.vectorize(ji)
sch.parallel(io)
sch.decompose_reduction(b, ko)

if __name__ == "__main__":
    lib = tvm.compile(sch.mod, target="llvm")
    a, bb = np.random.rand(2, 1024, 1024).astype("float32")
    c = tvm.runtime.tensor(np.zeros((1024, 1024), "float32"))
    lib(tvm.runtime.tensor(a), tvm.runtime.tensor(bb), c)
    np.testing.assert_allclose(c.numpy(), a @ bb, rtol=1e-4); print("ok")
