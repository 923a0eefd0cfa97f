import numpy as np
import tvm
from tvm import te

tgt = tvm.target.Target("llvm", host="llvm")
dev = tvm.cpu(0)
n = te.var("n")
X = te.placeholder((n,), dtype="int32", name="X")
Y = te.compute((n,), lambda i: X[i] * 3, name="Y")
Z = te.compute((n,), lambda i: te.if_then_else(i >= 2, Y[i - 2], 0), name="Z")
ir_mod = tvm.IRModule({"main": te.create_prim_func([X, Z])})

# without the schedule
f = tvm.build(ir_mod, tgt)
x = tvm.runtime.tensor(np.arange(1, 25, dtype="int32"), dev)
want = tvm.runtime.tensor(np.full(24, -1, "int32"), dev)
f(x, want)

# with the schedule
s = tvm.s_tir.Schedule(ir_mod)
(i,) = s.get_loops(s.get_sblock("Y"))
s.reverse_compute_at(s.get_sblock("Z"), i)
print(s.mod.script())
g = tvm.build(s.mod, tgt)
got = tvm.runtime.tensor(np.full(24, -1, "int32"), dev)
g(x, got)
np.testing.assert_allclose(got.numpy(), want.numpy())
