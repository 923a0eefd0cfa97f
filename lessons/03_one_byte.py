# %% [markdown]
# # 03 · One byte out of four
#
# In early 2023 a TVM program copied the number 100 from one buffer to another, and got 2.0000238.
# In about 20 minutes you will learn to:
#
# - read a wrong float as bytes;
# - recognise a store that is narrower than its cell;
# - weigh a compiler's two ways out: an error or a cast.
#
# **This case is a reconstruction.** The bug [was fixed](https://github.com/apache/tvm/pull/13960),
# and the TVM in this kit does not have it. A step of our own, `skip-cast`, puts the faulty store
# back. Today's TVM then compiles that for real.

# %% tags=["given"]
import numpy as np
import tvm
from tvm.script import tirx as T

import course
import kit
from course.pictures import cell_bytes

# %% [markdown]
# ## The symptom
#
# The program is one *store*, that is, one write to memory. Its buffers differ in type: a `uint8` is
# a whole number in one byte, and a `float32` takes four.


# %%
@T.prim_func(s_tir=True)
def copy(A: T.Buffer((1,), "uint8"), B: T.Buffer((1,), "float32")):
    B[0] = A[0]  # NumPy: B[:] = A


# %% [markdown]
# The case `narrow-store` is this program with the step `skip-cast`. We put 100 in `A`. `B` happens
# to hold 2.0, which should not matter, since it is about to be overwritten.


# %%
def copy_100_over(old):
    return kit.check("narrow-store", inputs={"A": np.uint8([100]), "B": np.float32([old])})


report = copy_100_over(2.0)
report.outputs["B"].got

# %% [markdown]
# **Predict.** What comes out if `B` starts as 0.0?
#
# - **a.** 100.0
# - **b.** 2.0000238 again
# - **c.** Exactly 0.0
# - **d.** A tiny number, just above 0

# %%
course.predict("old-zero", "?")

# %%
copy_100_over(0.0).outputs["B"].got

# %% [markdown] tags=["reveal"]
# A tiny number, and not the same as before. The result depends on the old value that the store
# should have replaced. So some of the old value must survive.

# %% [markdown]
# ## One cell's story
#
# Look at the bytes. Each is two hexadecimal digits, and 100 is `64`. They are in memory order: on
# x86 and Arm machines the least significant byte comes first.

# %%
got = report.outputs["B"].got[0]
cell_bytes(
    "The faulty store",
    ("A[0]", np.uint8(100), 0),
    ("B[0] before", np.float32(2), 0),
    ("B[0] after", got, 1),
)

# %% [markdown]
# The wrong value is 2.0 with its first byte replaced by `64`. That byte holds the last binary
# digits of the float, so the number barely moves. We can do the same damage in NumPy.

# %%
cell = np.float32([2.0])
cell.view("uint8")[0] = 100  # a view: the same memory, seen as another type
cell

# %% [markdown]
# The trace keeps track of each byte, so it sees this directly. Untick `skip-cast` to get today's
# TVM.

# %%
kit.explore(report)

# %% [markdown]
# ## The rule that was broken
#
# **A stored value must have the type of its cell.** A *cast* converts a value to another type, and
# makes new bytes. The old TVM made no cast, and took the store's width
# from the value. The reconstruction gets the same effect through a view.

# %%
print(report.ir("skip-cast"))

# %% [markdown]
# With the cast, the store writes all four bytes, and nothing of the old value is left. Both rows
# below come from real runs.

# %%
cured = report.without("skip-cast").outputs["B"].got[0]
cell_bytes("B[0], before and after the cure", ("with no cast", got, 1), ("with the cast", cured, 4))

# %% [markdown]
# ## The cure: an error or a cast?
#
# A compiler that meets a store of the wrong type has two choices.
#
# | | for | against |
# | --- | --- | --- |
# | refuse the program | nothing is converted by accident | people expect `B[0] = A[0]` to work |
# | insert a cast | it is what NumPy and C do | it can hide a mistake, or lose digits |
#
# **Predict.** Which did TVM choose?
#
# - **a.** The error
# - **b.** The cast
# - **c.** Both, in different places

# %%
course.predict("error-or-cast", "?")

# %% [markdown]
# Here is our `copy` as TVM read it.

# %%
print(copy)

# %% [markdown]
# A pass does not write text. It builds a store directly, like this.

# %%
B = tvm.tirx.decl_buffer((1,), "float32", "B")
try:
    tvm.tirx.BufferStore(B, tvm.tirx.const(100, "uint8"), [0])
except TypeError as error:
    print(error)

# %% [markdown] tags=["reveal"]
# TVM chose both. It put a cast into our text, and it refused the store that was built directly. A
# person who mixes types most likely means a conversion, and gets one. A pass that mixes them most
# likely has a bug, and is stopped.

# %% tags=["claim"]
assert report.outputs["B"].got.tobytes() == cell.tobytes() == bytes.fromhex("64000040")
assert 0 < copy_100_over(0.0).outputs["B"].got[0] < 1e-40
assert 'T.Cast("float32"' in str(copy)
assert cured == 100
stores = [report.trace(stage).outputs["B"].written_bytes[0] for stage in ("skip-cast", "source")]
assert stores == [0b0001, 0b1111]

# %% [markdown]
# ## Exercises
#
# **1. Hide the bug.** A test copies 100 with the faulty store, and asserts
# `np.allclose(B, 100)`. Find an old content of `B` with which that test passes.

# %% tags=["stub"]
old = 2.0

course.check("hidden-store", old)

# %% tags=["solution"]
old = 100.0

course.check("hidden-store", old)

# %% [markdown] tags=["solution"]
# A test that reuses the output of an earlier, right run does just this. That is why the kit fills
# outputs with a recognisable pattern before each run, unless you give their contents.

# %% [markdown]
# **2. A cast that comes too late.** `total` should add two rows of 8-bit pixels, as floats. TVM
# casts at the store, and yet bright pixels come out wrong. Keep the types of the buffers, and mend
# it with `T.Cast("float32", ...)`.


# %% tags=["stub"]
@T.prim_func(s_tir=True)
def total(A: T.Buffer((4,), "uint8"), B: T.Buffer((4,), "uint8"), S: T.Buffer((4,), "float32")):
    for i in range(4):
        S[i] = A[i] + B[i]  # wanted, in NumPy: S = A.astype("float32") + B


course.check("early-cast", total)


# %% tags=["solution"]
@T.prim_func(s_tir=True)
def total(A: T.Buffer((4,), "uint8"), B: T.Buffer((4,), "uint8"), S: T.Buffer((4,), "float32")):
    for i in range(4):
        S[i] = T.Cast("float32", A[i]) + T.Cast("float32", B[i])


course.check("early-cast", total)


# %% [markdown]
# ## What to remember
#
# - When a wrong value is close to the cell's old value, look at the bytes.
# - Start outputs with contents that cannot pass for the answer.
# - A cast at the store makes the widths agree. It cannot bring back what was lost before.
#
# Next: [04 Is it really the compiler?](04_is_it_the_compiler.ipynb)
