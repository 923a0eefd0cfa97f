# %% [markdown]
# # 07 · Dependences
#
# Most loop steps change only the order of the work. This lesson gives the one rule that says when
# that is safe, and watches both compilers break it. In about 45 minutes you will learn to:
#
# - name the three kinds of dependence;
# - say whether two loops may be fused;
# - say from a distance whether a nest may be tiled.

# %% tags=["given"]
import numpy as np
from tvm.script import tirx as T

import course
import kit

# %% [markdown]
# ## The symptom
#
# To *fuse* two loops is to make them one loop that does the work of both, so that a value is used
# while it is fresh. TVM's step for this is `merge`. Here the first loop fills `mid`, and the second
# reads it backwards.


# %% tags=["given"]
@T.prim_func(s_tir=True)
def backwards(src: T.Buffer((6,), "int32"), out: T.Buffer((6,), "int32")):
    mid = T.sblock_alloc_buffer((6,), "int32")
    for i in range(6):
        with T.sblock("mid"):
            v = T.axis.spatial(6, i)
            mid[v] = src[v] * 10
    for i in range(6):
        with T.sblock("out"):
            v = T.axis.spatial(6, i)
            out[v] = mid[5 - v] + 1


def merged(sch):
    sch.merge(sch.get_loops("mid")[0], sch.get_loops("out")[0])


# %% [markdown]
# **Predict.** Iteration `i` of the merged loop writes `mid[i]`, and then makes `out[i]`. Taking
# that loop as it stands, which cells of `out` read `mid` too early?
#
# - **a.** None, since `mid` comes first in each iteration
# - **b.** The first three
# - **c.** The last three

# %%
course.predict("merge", "?")

# %%
fused = kit.check(backwards, merged, inputs={"src": np.arange(1, 7, dtype="int32")})
fused.figure("accesses", stage="merge", buffer="mid")

# %% [markdown]
# The writes go down and the reads go up. Until the lines cross, each read is too early. In lesson
# 02, later iterations made up for such reads. Here each cell of `out` is written only once.
#
# ## The rule that was broken
#
# Two accesses to one cell, at least one of them a write, form a *dependence*.
#
# | the source's order | if it is reversed |
# | --- | --- |
# | a write, then a read | the read gets a value that is too old, or none |
# | a read, then a write | the read gets a value that is too new |
# | a write, then a write | the cell is left with the wrong one |
#
# **A new order is safe if it keeps the order of every dependence.** `merge` reversed three of the
# first kind.
#
# ## Too new
#
# The second kind is easier to miss. This MLIR function subtracts the first time from every time,
# like `times -= times[0]`.

# %%
from_zero = """
func.func @from_zero(%times: memref<5xi32>) {
  %shifted = memref.alloc() : memref<5xi32>
  affine.for %k = 0 to 5 {
    %origin = affine.load %times[0] : memref<5xi32>
    %t = affine.load %times[%k] : memref<5xi32>
    %d = arith.subi %t, %origin : i32
    affine.store %d, %shifted[%k] : memref<5xi32>
  }
  affine.for %k = 0 to 5 {
    %d = affine.load %shifted[%k] : memref<5xi32>
    affine.store %d, %times[%k] : memref<5xi32>
  }
  memref.dealloc %shifted : memref<5xi32>
  return
}
"""

times = {"times": np.int32([30, 32, 35, 39, 44])}
overwritten = kit.check(from_zero, passes="affine-loop-fusion", inputs=times)
overwritten.figure("result")

# %% [markdown]
# `affine-loop-fusion` has made the two loops one. The dependence through `shifted` is kept: each
# cell is written, and then read. Find the one that is not. Click a wrong cell to see its story,
# look at the loop nest at the bottom, and untick the pass to compare.

# %%
kit.explore(overwritten)

# %% [markdown]
# In the source, all reads of `times[0]` come before the write to it. After fusion the first
# iteration writes 0 there, and the other four subtract that. Every cell that is read holds a proper
# value, so a tool that looks only for bad memory sees nothing.
#
# ## Tiles
#
# Dependences also run between the iterations of one nest. Here each cell is the sum of the cell
# above it and the cell to the right of that.

# %% tags=["given"]
wave = """
func.func @wave(%grid: memref<5x5xi32>) {
  affine.for %r = 1 to 5 {
    affine.for %c = 0 to 4 {
      %above = affine.load %grid[%r - 1, %c] : memref<5x5xi32>
      %right = affine.load %grid[%r - 1, %c + 1] : memref<5x5xi32>
      %sum = arith.addi %above, %right : i32
      affine.store %sum, %grid[%r, %c] : memref<5x5xi32>
    }
  }
  return
}
"""

# %% [markdown]
# A dependence's *distance* is the later iteration minus the earlier one. Iteration `(r, c)` needs
# `(r - 1, c)` and `(r - 1, c + 1)`, so the distances are (1, 0) and (1, −1).
#
# **Predict.** We tile this nest 2 × 2, as you did in lesson 01. Which distance is in danger?
#
# - **a.** (1, 0), where it crosses from one row of tiles to the next
# - **b.** (1, −1), where it crosses into the tile on the left
# - **c.** Neither, since each tile still goes row by row

# %%
course.predict("distance", "?")

# %%
start = {"grid": np.pad(np.int32([[1, 2, 3, 4, 5]]), [(0, 4), (0, 0)])}
tiled = kit.check(wave, passes="affine-loop-tile{tile-size=2}", inputs=start)
tiled.figure("order")

# %% [markdown]
# Each arrow runs from a writer to its reader. The first says that turn 4 needs the cell that turn 5
# makes. One early read also spoils the cells that are made from it.

# %%
tiled.figure("result")

# %% [markdown]
# So the rule, for tiles: **rectangular tiles of any size are safe if no distance has a negative
# part.** `affine-loop-tile` should have left this nest alone.
#
# ## The same tiles in TVM


# %%
@T.prim_func(s_tir=True)
def tvm_wave(grid: T.Buffer((5, 5), "int32")):
    for r, c in T.grid(4, 4):
        with T.sblock("grid"):
            vr, vc = T.axis.remap("SS", [r, c])  # short for two T.axis.spatial
            grid[vr + 1, vc] = grid[vr, vc] + grid[vr, vc + 1]


def two_by_two(sch):
    r, c = sch.get_loops("grid")
    r_outer, r_inner = sch.split(r, [None, 2])
    c_outer, c_inner = sch.split(c, [None, 2])
    sch.reorder(r_outer, c_outer, r_inner, c_inner)


in_tvm = kit.check(tvm_wave, two_by_two, inputs=start)
np.array_equal(in_tvm.outputs["grid"].got, tiled.outputs["grid"].got)

# %% [markdown]
# The very same wrong numbers, but the blame is less clear. `reorder` does not work out distances.
# It trusts the word *spatial*, our promise that the order does not matter, and here the promise was
# false. The kit's verdict `miscompiled` says only that a step changed the answer.
#
# Declare the rows as a *scan*, an axis whose values build on each other, and TVM refuses the step.


# %%
@T.prim_func(s_tir=True)
def honest_wave(grid: T.Buffer((5, 5), "int32")):
    for r, c in T.grid(4, 4):
        with T.sblock("grid"):
            vr = T.axis.scan(4, r)
            vc = T.axis.spatial(4, c)
            grid[vr + 1, vc] = grid[vr, vc] + grid[vr, vc + 1]


honest = kit.check(honest_wave, two_by_two, inputs=start)
honest.verdict

# %% tags=["claim"]
assert fused.trace("merge").early_reads == 3
assert fused.verdict == "miscompiled"
assert overwritten.outputs["times"].got.tolist() == [0, 32, 35, 39, 44]
assert (tiled.verdict, in_tvm.verdict, honest.verdict) == ("miscompiled", "miscompiled", "rejected")
assert np.array_equal(in_tvm.outputs["grid"].got, tiled.outputs["grid"].got)
assert "reorder" in honest.summary

# %% [markdown]
# ## Exercises
#
# Each asks for a cure that keeps the optimisation.
#
# **1. Fuse safely.** Schedule `backwards` so that each cell of `mid` is used as soon as it is made.
# Lessons 01 and 02 have steps that look at the indices before they move a block.


# %% tags=["stub"]
def in_step(sch):
    sch.merge(sch.get_loops("mid")[0], sch.get_loops("out")[0])


course.check("safe-merge", backwards, in_step)


# %% tags=["solution"]
def in_step(sch):
    sch.compute_at("mid", sch.get_loops("out")[0])  # iteration i makes mid[5 - i]


course.check("safe-merge", backwards, in_step)


# %% tags=["mistake"] says="mid"
def in_step(sch):
    pass


course.check("safe-merge", backwards, in_step)

# %% [markdown]
# **2. Remove the dependence.** Change the function so that `affine-loop-fusion` still makes its two
# loops into one, and the answer is right. Moving one line is enough.

# %% tags=["stub"]
from_zero = """
func.func @from_zero(%times: memref<5xi32>) {
  %shifted = memref.alloc() : memref<5xi32>
  affine.for %k = 0 to 5 {
    %origin = affine.load %times[0] : memref<5xi32>
    %t = affine.load %times[%k] : memref<5xi32>
    %d = arith.subi %t, %origin : i32
    affine.store %d, %shifted[%k] : memref<5xi32>
  }
  affine.for %k = 0 to 5 {
    %d = affine.load %shifted[%k] : memref<5xi32>
    affine.store %d, %times[%k] : memref<5xi32>
  }
  memref.dealloc %shifted : memref<5xi32>
  return
}
"""

course.check("safe-fusion", from_zero)

# %% tags=["solution"]
from_zero = """
func.func @from_zero(%times: memref<5xi32>) {
  %shifted = memref.alloc() : memref<5xi32>
  %origin = affine.load %times[0] : memref<5xi32>  // once, before any write
  affine.for %k = 0 to 5 {
    %t = affine.load %times[%k] : memref<5xi32>
    %d = arith.subi %t, %origin : i32
    affine.store %d, %shifted[%k] : memref<5xi32>
  }
  affine.for %k = 0 to 5 {
    %d = affine.load %shifted[%k] : memref<5xi32>
    affine.store %d, %times[%k] : memref<5xi32>
  }
  memref.dealloc %shifted : memref<5xi32>
  return
}
"""

course.check("safe-fusion", from_zero)

# %% tags=["mistake"] says="times[0]"
course.check(
    "safe-fusion",
    from_zero.replace("affine.load %times[0] : memref<5xi32>", "arith.constant 30 : i32"),
)

# %% [markdown]
# **3. Choose the tiles.** Some tile shapes happen to keep even (1, −1). Find a height and a width
# for `wave` that do. A tile must have more than one cell, and fewer than all 16.

# %% tags=["stub"]
height, width = 2, 2

course.check("safe-tiles", wave, height, width)

# %% tags=["solution"]
height, width = 1, 2

course.check("safe-tiles", wave, height, width)

# %% [markdown] tags=["solution"]
# Tiles that are one row high, or that span the whole width, leave the order as it was. To get real
# tiles, a compiler first *skews* the nest: with `r + c` as the second index, the distances become
# (1, 1) and (1, 0), and neither has a negative part.

# %% tags=["mistake"] says="grid[2, 0]"
course.check("safe-tiles", wave, 2, 1)

# %% tags=["mistake"] says="more than one cell"
course.check("safe-tiles", wave, 1, 1)

# %% [markdown]
# ## What to remember
#
# - Find the pairs of accesses to one cell that include a write. A safe step keeps their order.
# - A read that must come *before* a write is a dependence too.
# - Some steps work out dependences, some trust what you declare, and some do neither.
#
# Next: [08 Reductions](08_reductions.ipynb).
