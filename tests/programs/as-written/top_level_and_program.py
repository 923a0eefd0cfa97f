from tvm import te
import tvm
from tvm.s_tir import Schedule
src = te.placeholder((2, 3), "int32", name="src")
k = te.reduce_axis((0, 3), "k")
out = te.compute((2,), lambda i: te.max(src[i, k], k), name="out")
mod = tvm.IRModule({"main": te.create_prim_func([src, out])})
sch = Schedule(mod)
sch.pad_einsum("out", [1, 4])
def program(): return mod
