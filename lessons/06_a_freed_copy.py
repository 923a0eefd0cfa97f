# %% [markdown]
# # 06 · A copy that was freed
#
# A program counts to 3. After nine passes it prints garbage, and not even the same garbage each
# time. That is [this bug report](https://github.com/llvm/llvm-project/issues/130257). In about 40
# minutes you will learn to:
#
# - find the guilty pass by halving a list of passes;
# - read MLIR that manages memory, and spot a use after free;
# - compare releases of a compiler.

# %% tags=["given"]
import course
import kit
from course.pictures import paths

# %% [markdown]
# ## The symptom
#
# The program is in TOSA, a dialect for neural networks. It means: start with zeros, and while the
# first cell is below 3, add 1 to every cell. A `tosa.while_loop` has two parts, the test and the
# body, and each hands on its result with `tosa.yield`.

# %%
report = kit.check("freed-copy", mlir="20.1.8")
print(report.ir("source"))

# %% [markdown]
# `printMemrefI32` prints an array, and the kit calls that output `print#1`.

# %%
report.figure("result")

# %% [markdown]
# ## Which pass?
#
# A list of passes is a *pipeline*. This one brings the program down from whole tensors to loops
# over memory.

# %%
passes = report.steps
passes

# %% [markdown]
# Later passes depend on earlier ones, so dropping one from the middle tells us little. Cut the
# pipeline short instead. The kit finishes the lowering with a fixed set of its own passes, so the
# shortened pipeline still runs.


# %%
def verdict_after(count):
    return report.without(*passes[count:]).verdict


verdict_after(0), verdict_after(9)

# %% [markdown]
# Right with no passes, and wrong with all nine. Try the middle, and go on with the half in which
# the verdict changes from right to wrong. This is *bisection*.

# %%
verdict_after(4)

# %%
verdict_after(6)

# %%
verdict_after(8)

# %% [markdown]
# Right after eight, and wrong after nine. The kit agrees.

# %%
passes[8], report.step

# %% [markdown]
# ## What the pass is for
#
# Some processors have a small, fast memory. `affine-data-copy-generate` copies the data of each
# loop nest into a buffer meant for that memory, and makes the nest use the copy. To read its work
# you need a few more words.
#
# | you see | it means |
# | --- | --- |
# | `memref<4xi32>` | a buffer. Unlike a tensor, it has an address and can be changed |
# | `memref.alloc`, `memref.dealloc` | get memory, and *free* it: give it back for other uses |
# | `affine.for`, `affine.load`, `affine.store` | a loop, a read and a write |
# | `^test:` | a label. It starts a run of operations, and can take arguments |
# | `cf.br`, `cf.cond_br` | jump to a label; jump to one of two labels |
#
# An index is *affine* if it is a sum of loop indices times constants, plus a constant. `2 * i + j -
# 1` is affine. `i * j` and `x[i]` are not. The dialect `affine` allows only such indices and loop
# bounds (and division or remainder by a constant). So its passes can work out which cells a loop
# uses, without running it.
#
# By the ninth pass, the while loop has become labels and jumps, and is long. Here is a short
# program of the same shape, in which both the test and the body read `x`. The flag `%again`, a
# one-bit integer, is true on the first visit to `^test` and false on the second. In NumPy:
#
# ```python
# y[:] = x  # ^test
# z[:] = x  # ^body
# y[:] = x  # ^test again, and then ^done
# ```

# %%
short = """
func.func @twice(%x: memref<4xi32>, %y: memref<4xi32>, %z: memref<4xi32>) {
  %yes = arith.constant true
  %no = arith.constant false
  cf.br ^test(%yes : i1)
^test(%again: i1):
  affine.for %i = 0 to 4 {
    %cell = affine.load %x[%i] : memref<4xi32>
    affine.store %cell, %y[%i] : memref<4xi32>
  }
  cf.cond_br %again, ^body, ^done
^body:
  affine.for %i = 0 to 4 {
    %cell = affine.load %x[%i] : memref<4xi32>
    affine.store %cell, %z[%i] : memref<4xi32>
  }
  cf.br ^test(%no : i1)
^done:
  return
}
"""

# %% [markdown]
# It needs only the one pass. Braces hold a pass's options, and `func.func(...)` applies it to each
# function. Untick the pass, tick it again, and press **first fault**.

# %%
make_copies = "func.func(affine-data-copy-generate{generate-dma=false fast-mem-space=0})"
small = kit.check(short, passes=make_copies, mlir="20.1.8")
kit.explore(small)

# %% [markdown]
# ## One cell's story
#
# The pass's buffers have no names in the source, so the kit calls them `temp`. The explorer's story
# of `z[0]` ends at a read of `temp` after `temp` was freed. In MLIR's text that buffer is `%alloc`.
# These are the lines that mention it, with the labels and jumps.

# %%
for line in small.ir().splitlines():
    if "^bb" in line or "%alloc " in line or "%alloc[" in line:
        print(line)

# %% [markdown]
# `^bb1` is the test. It makes the copy, fills it, reads it and frees it. Then `^bb2`, the body,
# reads it too. The pass should have changed only the test's reads of `x` into reads of the copy. It
# changed the body's too.
#
# ## The rule that was broken
#
# **A buffer may be used only between its `alloc` and its `dealloc`.**
#
# **Predict.** What does a real processor do at a read of freed memory?
#
# - **a.** It stops the program.
# - **b.** It gives zero.
# - **c.** It gives the old value, since freeing erases nothing.
# - **d.** Any of these, or something else.

# %%
course.predict("after-free", "?")

# %% [markdown] tags=["reveal"]
# Nothing is promised. Freed memory is used again for other things, so what a read finds depends on
# what has happened since. That is why the garbage varies, and why the kit says `undefined` in place
# of a number.

# %% [markdown]
# ## Why the pass changed the body
#
# The pass must decide which reads are inside the test's loop nest. It asks two questions about the
# paths that the program can take:
#
# 1. Does every path *to* the read pass the start of the nest? Compiler writers say that the start
#    *dominates* the read.
# 2. Does every path *onward from* the read pass the end of the nest? Then the end *post-dominates*
#    it.
#
# Two yeses count as "inside". Follow the blue path on the left: the body is outside the nest, and
# still gets two yeses, because it jumps back to the test.

# %%
paths()

# %% [markdown]
# If that is the cause, the bug should vanish in the program on the right, where the body jumps to
# `^done`.

# %%
no_loop = short.replace("cf.br ^test(%no : i1)", "cf.br ^done")
straight = kit.check(no_loop, passes=make_copies, mlir="20.1.8")
straight.verdict

# %% [markdown]
# ## The cure
#
# Releases can be bisected like passes. Try the next one, on both programs.

# %%
newer = [
    kit.check("freed-copy", mlir="21.1.8"),
    kit.check(short, passes=make_copies, mlir="21.1.8"),
]
[each.verdict for each in newer]

# %% tags=["claim"]
assert (len(passes), verdict_after(8), report.step) == (9, "right", "affine-data-copy-generate")
assert verdict_after(4) == verdict_after(6) == "right"
assert (small.cause, straight.verdict) == ("use-after-free", "right")
assert "affine.load %alloc[" in small.ir().partition("  ^bb2:")[2]
assert [each.verdict for each in newer] == ["right", "right"]
assert "memref.dealloc" in newer[1].ir()

# %% [markdown]
# Why both? A long pipeline can turn right because some *earlier* pass changed, and no longer
# produces the pattern that the guilty pass gets wrong. The short program goes straight to the
# guilty pass, so it is better evidence of a fix.
#
# Commits can be bisected too. To find the one that brought a bug in, give `git bisect run` a script
# that builds LLVM and then runs `kit check --bisect`, with `--mlir` set to that build.
#
# ## Exercises
#
# **1. Bisect.** Return the name of the pass at which the result turns wrong. `is_wrong(count)` says
# whether the result is wrong after the first `count` passes. You know that it is right after 0
# passes, and wrong after all of them. Each call should halve the passes that are left. The check
# tries made-up lists of many lengths, with the guilty pass at every place, and then a real
# pipeline.


# %% tags=["stub"]
def guilty(passes, is_wrong):
    right, wrong = 0, len(passes)
    # narrow the gap between the two counts
    return passes[wrong - 1]


course.check("bisect", guilty)


# %% tags=["solution"]
def guilty(passes, is_wrong):
    right, wrong = 0, len(passes)
    while wrong - right > 1:
        middle = (right + wrong) // 2
        if is_wrong(middle):
            wrong = middle
        else:
            right = middle
    return passes[wrong - 1]


course.check("bisect", guilty)


# %% [markdown]
# **2. Free it at the right time.** Here the same mistake is made by hand. The function should copy
# `x` to `y` if `%wanted` is true, and always to `z`. Keep the fast buffer, and free it exactly once
# on either path. Memory that is never freed is a *leak*, and does not count as a cure.

# %% tags=["stub"]
copies = """
func.func @copies(%wanted: i1, %x: memref<4xi32>, %y: memref<4xi32>, %z: memref<4xi32>) {
  %fast = memref.alloc() : memref<4xi32>
  memref.copy %x, %fast : memref<4xi32> to memref<4xi32>
  memref.copy %fast, %z : memref<4xi32> to memref<4xi32>
  memref.dealloc %fast : memref<4xi32>
  cf.cond_br %wanted, ^body, ^done
^body:
  memref.copy %fast, %y : memref<4xi32> to memref<4xi32>
  cf.br ^done
^done:
  return
}
"""

course.check("free-once", copies)

# %% tags=["solution"]
copies = """
func.func @copies(%wanted: i1, %x: memref<4xi32>, %y: memref<4xi32>, %z: memref<4xi32>) {
  %fast = memref.alloc() : memref<4xi32>
  memref.copy %x, %fast : memref<4xi32> to memref<4xi32>
  memref.copy %fast, %z : memref<4xi32> to memref<4xi32>
  cf.cond_br %wanted, ^body, ^done
^body:
  memref.copy %fast, %y : memref<4xi32> to memref<4xi32>
  cf.br ^done
^done:
  memref.dealloc %fast : memref<4xi32>  // both paths end here
  return
}
"""

course.check("free-once", copies)

# %% [markdown]
# ## What to remember
#
# - Bisect a pipeline by cutting it short. Each try halves the passes that could be guilty.
# - A result that varies from run to run points at memory that is unwritten or freed, or at threads.
# - To test an explanation, change the one thing that it says matters.
#
# Next: [07 Dependences](07_dependences.ipynb).
