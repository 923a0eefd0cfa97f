# %% [markdown]
# # 07 · Dependences
#
# Most loop steps change only the order of the work. This lesson gives the one rule that says when
# that is safe, and shows both compilers breaking it. In about 45 minutes you will learn to:
#
# - name the three kinds of dependence;
# - say whether two loops may be fused;
# - say from a distance whether a nest may be tiled.

# %% tags=["given"]
import numpy as np
import tvm
from tvm.script import tirx as T

import course
import kit

# %% [markdown]
# ## The symptom
#
# To *fuse* two loops is to make them one loop that does the work of both, so that a value is used
# soon after it is made. TVM's step for this is `merge`. Here the first loop fills `mid`, and the
# second reads it backwards.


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


def backwards_in_numpy(src):
    mid = src * 10
    return {"out": mid[::-1] + 1}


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
numbers = {"src": np.arange(1, 7, dtype="int32")}
fused = kit.check(backwards, merged, inputs=numbers, reference=backwards_in_numpy)
fused.figure("accesses", stage="merge", buffer="mid")

# %% [markdown] tags=["reveal"]
# The loop writes `mid[0]` to `mid[5]`, and reads `mid[5]` to `mid[0]`. So the first three reads are
# too early. In lesson 02, later iterations overwrote the results of such reads. Here each cell of
# `out` is written only once.

# %% [markdown]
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
# **A new order is safe if it keeps the order of every dependence.** `merge` reversed dependences of
# the first kind.
#
# ## A value that is too new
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
# cell is written, and then read. Find the dependence that is not kept. Click a wrong cell to see
# its story, look at the tab **loops** below the grids, and untick the pass to compare.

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
# above it and the cell to the right of that. In NumPy, for each row `r` from 1 on: `grid[r, :4] =
# grid[r - 1, :4] + grid[r - 1, 1:]`.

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

# %% [markdown] tags=["reveal"]
# Each arrow is a reversed dependence, and runs from the writer to its reader. All have the distance
# (1, −1), and cross into the tile on the left. The first says that turn 4 needs the cell that turn
# 5 makes. One wrong cell then spoils the cells that are made from it.

# %%
tiled.figure("result")

# %% [markdown] tags=["reveal"]
# So the rule, for tiles: **rectangular tiles of any size are safe if no distance has a negative
# part.** `affine-loop-tile` should have left this nest alone.

# %% [markdown]
# ## The same tiles in TVM


# %%
@T.prim_func(s_tir=True)
def tvm_wave(grid: T.Buffer((5, 5), "int32")):
    # NumPy, for r in range(4): grid[r + 1, :4] = grid[r, :4] + grid[r, 1:]
    for r, c in T.grid(4, 4):
        with T.sblock("grid"):
            vr, vc = T.axis.remap("SS", [r, c])  # two spatial axes
            grid[vr + 1, vc] = grid[vr, vc] + grid[vr, vc + 1]


def two_by_two(sch):
    r, c = sch.get_loops("grid")
    r_outer, r_inner = sch.split(r, [None, 2])
    c_outer, c_inner = sch.split(c, [None, 2])
    sch.reorder(r_outer, c_outer, r_inner, c_inner)


sch = tvm.s_tir.Schedule(tvm_wave)
two_by_two(sch)
grid = tvm.runtime.tensor(start["grid"])
tvm.compile(sch.mod, target="llvm")(grid)
np.array_equal(grid.numpy(), tiled.outputs["grid"].got)

# %% [markdown]
# TVM gives the very same wrong numbers. But the kit's verdict is different.

# %%
in_tvm = kit.check(tvm_wave, two_by_two, inputs=start)
print(in_tvm.verdict, in_tvm.cause)
print(in_tvm.summary)

# %% [markdown]
# The MLIR program promised nothing, so the pass had to work out the distances, and it is at fault.
# The TVM program calls both axes *spatial*, which promises that any order will do. `reorder`
# believes that, and works out no distances. The promise is false, so the program is at fault, as
# with the false `T.reads` of lesson 04.
#
# The true declaration for the rows is *scan*: an axis whose values build on each other. With that,
# TVM refuses the step.


# %%
@T.prim_func(s_tir=True)
def honest_wave(grid: T.Buffer((5, 5), "int32")):  # the same NumPy twin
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
assert (tiled.verdict, honest.verdict) == ("miscompiled", "rejected")
assert (in_tvm.verdict, in_tvm.cause) == ("source-at-fault", "broken-promise")
assert np.array_equal(grid.numpy(), tiled.outputs["grid"].got)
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

# %% [markdown]
# **3. Choose the tiles.** Some shapes of tile reverse no dependence of `wave`, not even those with
# the distance (1, −1). Find such a height and width. A tile must have more than one cell, and fewer
# than all 16.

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

# %% [markdown]
# ## What to remember
#
# - Find the pairs of accesses to one cell that include a write. A safe step keeps their order.
# - A read that must come *before* a write is a dependence too.
# - A step may believe what the program declares. If a declaration is false, the program is at
#   fault. If all are true and the answer still changes, the step is.
#
# Next: [08 Reductions](08_reductions.ipynb).
