# %% [markdown]
# # 05 · Reading MLIR, and two outputs swapped
#
# MLIR is a toolkit for building compilers, and part of the LLVM project. A
# [bug report](https://github.com/llvm/llvm-project/issues/172981) shows its everyday clean-up pass
# exchanging two results. In about 35 minutes you will learn to:
#
# - read and write a small MLIR function;
# - compare a program before and after a pass;
# - find the conditions that a bug needs, and use them to avoid it.

# %% tags=["given"]
import numpy as np

import course
import kit

# %% [markdown]
# ## Reading MLIR
#
# An MLIR program is text. This one is `a + b + 0`.

# %%
add = """
func.func @add(%a: tensor<4xi32>, %b: tensor<4xi32>) -> tensor<4xi32> {
  %zero = arith.constant dense<0> : tensor<4xi32>
  %sum = arith.addi %a, %b : tensor<4xi32>
  %same = arith.addi %sum, %zero : tensor<4xi32>
  return %same : tensor<4xi32>
}
"""

# %% [markdown]
# | you see | it means |
# | --- | --- |
# | `@add` | a function's name |
# | `%sum` | a *value*. It is defined once, and never changes |
# | `arith.addi` | an *operation*: "add integers", from the family, or *dialect*, `arith` |
# | `: tensor<4xi32>` | a type: four 32-bit integers. A *tensor* is an array that is a value |
# | `dense<0>` | a tensor full of zeros |
#
# The kit runs it, and calls what it returns `result#0`.

# %%
numbers = {"a": np.int32([1, 2, 3, 4]), "b": np.int32([10, 20, 30, 40])}
kit.check(add, inputs=numbers).outputs["result#0"].got

# %% [markdown]
# In place of a schedule, you give MLIR a list of passes. Each one rewrites the whole program, and
# is a step that you can switch off. `canonicalize` applies many small rules that tidy up.

# %%
print(kit.check(add, passes="canonicalize").ir())

# %% [markdown]
# The addition of zero is gone. So are our names: MLIR numbers values afresh when it prints them.
#
# A pass that finds nothing to do returns the program as it was, and says nothing. `cse` removes
# repeated operations, and this program has none.

# %%
idle = kit.check(add, passes="cse")
print(idle.verdict)
print(idle.ir("cse"))

# %% [markdown]
# That `right` says nothing about `cse`, since the pass changed nothing. When a bug will not show,
# first look whether the pass did anything at all.
#
# ## The symptom
#
# The bug report's program, made smaller, fills two tensors of two rows. Each row of the first
# should be `b`, and each row of the second `a`. In NumPy it is `np.tile(b, (2, 1)), np.tile(a, (2,
# 1))`.
#
# The Python function only builds the text, with two variations. Read the MLIR that is printed below
# it.


# %%
def program(in_order=False, static_shape=False):
    inserts = ["%a into %second", "%b into %first"]
    one, two = reversed(inserts) if in_order else inserts
    rows, size = ("2", "") if static_shape else ("?", "%two")
    return f"""
!row = tensor<1x4xi32>
!grid = tensor<{rows}x4xi32>
func.func @stack(%a: !row, %b: !row) -> (!grid, !grid) {{
  %two = arith.constant 2 : index
  %empty = tensor.empty({size}) : !grid
  %out:2 = scf.forall (%i) in (2)
      shared_outs(%first = %empty, %second = %empty) -> (!grid, !grid) {{
    scf.forall.in_parallel {{
      tensor.parallel_insert_slice {one}[%i, 0] [1, 4] [1, 1] : !row into !grid
      tensor.parallel_insert_slice {two}[%i, 0] [1, 4] [1, 1] : !row into !grid
    }}
  }}
  return %out#0, %out#1 : !grid, !grid
}}"""


print(program())

# %% [markdown]
# | you see | it means |
# | --- | --- |
# | `!grid` | a short name for a type |
# | `?` | a *dynamic* size, given at run time. A size written in the type is *static* |
# | `index` | the integer type for sizes and positions |
# | `scf.forall` | a loop whose iterations may run at the same time |
# | `shared_outs` | the tensors that the iterations fill. They become `%out#0` and `%out#1` |
# | `[%i, 0] [1, 4] [1, 1]` | a slice: its start, its size and its step, along each axis |
#
# So the first insert is NumPy's `second[i:i+1, 0:4] = a`.

# %%
rows = {"a": np.int32([[1, 2, 3, 4]]), "b": np.int32([[10, 20, 30, 40]])}
report = kit.check(program, passes="canonicalize", inputs=rows)
report.figure("result")

# %% [markdown]
# **Predict.** The two inserts fill different tensors, so their order means nothing. What if we
# write them the other way round, with `%first` first?
#
# - **a.** Still swapped: it is the same program.
# - **b.** Right.
# - **c.** MLIR refuses the program.

# %%
course.predict("insert-order", "?")

# %% [markdown]
# Try it: tick `in_order`. Untick it, and try `static_shape`. Then try the other MLIR release.

# %%
kit.explore(report)

# %%
cured = [
    kit.check(program, passes="canonicalize", in_order=True).verdict,
    kit.check(program, passes="canonicalize", static_shape=True).verdict,
]
cured

# %% [markdown] tags=["reveal"]
# Either change makes the result right. So the bug needs two conditions: a dynamic size, and inserts
# in another order than the outputs. A test with only one of them would pass.

# %% [markdown]
# ## One cell's story

# %%
report.figure("why")

# %% [markdown]
# Nothing is undefined this time. The cell holds a good value, from the wrong place. The kit calls
# that *wrong dataflow*. Here is the program after the pass.

# %%
print(report.ir("canonicalize"))

# %% [markdown]
# Match the names by position. `%arg0` is `%a`, and `%arg3` is the first of the `shared_outs`. So
# `a` now goes into `%first`.
#
# The `?` has become 2 inside the function, because the size was a constant. A `tensor.cast` at the
# end restores the type that the caller expects. To change the loop's types, one rule
# (`FoldTensorCastOfOutputIntoForallOp`) builds a new loop, and must connect the inserts to it. In
# Python, it does this:

# %%
outputs = ["first", "second"]
inserts = [("a", "second"), ("b", "first")]

[(value, output) for (value, _), output in zip(inserts, outputs, strict=True)]

# %% [markdown]
# ## The rule that was broken
#
# **Each insert must still go into the output that it names.** The faulty rewrite goes by position:
# it sends the first insert to the first output, whatever that insert names.
#
# **Predict.** After each pass MLIR runs a *verifier*, which checks the program. Why was it silent?
#
# - **a.** It is off unless you ask for it.
# - **b.** It tests the program on a few inputs, and they happened to pass.
# - **c.** The swapped program is a valid program.

# %%
course.predict("verifier", "?")

# %% [markdown]
# Hand the pass's output back to MLIR, as a source in its own right.

# %%
alone = kit.check(report.ir("canonicalize"))
alone.verdict

# %% tags=["claim"]
assert (report.cause, cured, alone.verdict) == ("wrong-dataflow", ["right", "right"], "right")
assert (idle.verdict, idle.ir("cse").count("arith.")) == ("right", 3)
assert "%arg0 into %arg3" in report.ir()
assert "shared_outs(%arg3" in report.ir()

# %% [markdown] tags=["reveal"]
# The swapped program is valid. It only computes something else than ours did. A miscompile is a
# difference between *two* programs, and the verifier sees one at a time.

# %% [markdown]
# ## The cure
#
# The faulty rewrite [was mended](https://github.com/llvm/llvm-project/pull/189162) in March 2026,
# later than the releases in this kit. With these, write the inserts in the order of the outputs.
#
# ## Exercises
#
# **1. Write MLIR.** Return `(a - b) * 3`. You will need `arith.subi` and `arith.muli`. Each
# operation gets a line of its own, and a constant is an operation too.

# %% tags=["stub"]
triple = """
func.func @triple(%a: tensor<4xi32>, %b: tensor<4xi32>) -> tensor<4xi32> {
  return %a : tensor<4xi32>
}
"""

course.check("first-mlir", triple)

# %% tags=["solution"]
triple = """
func.func @triple(%a: tensor<4xi32>, %b: tensor<4xi32>) -> tensor<4xi32> {
  %three = arith.constant dense<3> : tensor<4xi32>
  %difference = arith.subi %a, %b : tensor<4xi32>
  %product = arith.muli %difference, %three : tensor<4xi32>
  return %product : tensor<4xi32>
}
"""

course.check("first-mlir", triple)

# %% [markdown]
# **2. Trigger the bug.** This function has three outputs, and `canonicalize` gets it right. Without
# changing what it means, make the pass spoil the first and the last result, and leave the middle
# one right.

# %% tags=["stub"]
three = """
!row = tensor<1x4xi32>
!grid = tensor<?x4xi32>
func.func @stack(%a: !row, %b: !row, %c: !row) -> (!grid, !grid, !grid) {
  %two = arith.constant 2 : index
  %empty = tensor.empty(%two) : !grid
  %out:3 = scf.forall (%i) in (2)
      shared_outs(%x = %empty, %y = %empty, %z = %empty) -> (!grid, !grid, !grid) {
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %a into %x[%i, 0] [1, 4] [1, 1] : !row into !grid
      tensor.parallel_insert_slice %b into %y[%i, 0] [1, 4] [1, 1] : !row into !grid
      tensor.parallel_insert_slice %c into %z[%i, 0] [1, 4] [1, 1] : !row into !grid
    }
  }
  return %out#0, %out#1, %out#2 : !grid, !grid, !grid
}
"""

course.check("aim", three)

# %% tags=["solution"]
three = """
!row = tensor<1x4xi32>
!grid = tensor<?x4xi32>
func.func @stack(%a: !row, %b: !row, %c: !row) -> (!grid, !grid, !grid) {
  %two = arith.constant 2 : index
  %empty = tensor.empty(%two) : !grid
  %out:3 = scf.forall (%i) in (2)
      shared_outs(%x = %empty, %y = %empty, %z = %empty) -> (!grid, !grid, !grid) {
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %c into %z[%i, 0] [1, 4] [1, 1] : !row into !grid
      tensor.parallel_insert_slice %b into %y[%i, 0] [1, 4] [1, 1] : !row into !grid
      tensor.parallel_insert_slice %a into %x[%i, 0] [1, 4] [1, 1] : !row into !grid
    }
  }
  return %out#0, %out#1, %out#2 : !grid, !grid, !grid
}
"""

course.check("aim", three)

# %% [markdown]
# ## What to remember
#
# - An MLIR program is operations on values that never change. A pass rewrites it.
# - A valid program need not be the same program. The verifier checks only that it is valid.
# - Give each input different values. If `a` equals `b`, a swap cannot be seen.
#
# Next: [06 A copy that was freed](06_a_freed_copy.ipynb).
