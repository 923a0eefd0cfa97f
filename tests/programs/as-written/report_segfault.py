# My pass should only change how the index is written, but now the kernel dies.
import numpy as np
import tvm
from tvm.script import tirx as T


@T.prim_func(s_tir=True)
def copy(A: T.Buffer((8,), "int32"), B: T.Buffer((8,), "int32")):
    for i in range(8):
        B[i] = A[i]


@tvm.tirx.transform.prim_func_pass(opt_level=0)
def rescale(func, mod, ctx):
    loop, store = func.body, func.body.body
    far = tvm.tirx.BufferStore(store.buffer, store.value, [store.indices[0] * 200_000_000])
    return func.with_body(tvm.tirx.For(loop.loop_var, loop.min, loop.extent, loop.kind, far))


lib = tvm.compile(rescale(tvm.IRModule({"main": copy})), target="llvm")
a = tvm.runtime.tensor(np.arange(8, dtype="int32"))
b = tvm.runtime.empty((8,), "int32")
lib(a, b)
assert (a.numpy() == b.numpy()).all()
