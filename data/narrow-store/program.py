"""A uint8 is assigned to a float32 cell. A reconstruction: today's TVM inserts the cast."""

import numpy as np
import tvm
import tvm_ffi
from tvm import tirx
from tvm.script import tirx as T


def program():
    @T.prim_func(s_tir=True)
    def main(A: T.Buffer((1,), "uint8"), B: T.Buffer((1,), "float32")):
        B[0] = A[0]

    return main


def skip_cast(module):
    """Store each cast value uncast, at its cell's address, as TVM did in early 2023."""

    def uncast(store):
        if not isinstance(store.value, tirx.Cast):
            return store
        wide, value = store.buffer, store.value.value
        # BufferStore now refuses a mismatch, so go through a narrow view of the same memory.
        parts = tvm.DataType(wide.dtype).bits // tvm.DataType(value.ty.dtype).bits
        view = tirx.decl_buffer((wide.shape[0] * parts,), value.ty.dtype, f"{wide.name}_bytes")
        narrow_store = tirx.BufferStore(view, value, [store.indices[0] * parts], store.span)
        return tirx.SeqStmt([tirx.DeclBuffer(view, data=wide.data), narrow_store])

    main = module["main"]
    body = tvm_ffi.structural_map(main.body, (tirx.BufferStore, uncast))
    return tvm.IRModule({"main": main.with_body(body)})


def passes():
    return {"skip-cast": skip_cast}


def inputs():
    return {"A": np.array([100], "uint8"), "B": np.array([2.0], "float32")}


def reference(A):
    return {"B": A.astype("float32")}
