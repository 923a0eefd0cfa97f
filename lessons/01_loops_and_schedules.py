# %% [markdown]
# # 01 · Loops and schedules
#
# To see what a compiler did wrong, you must know what it looks like when it goes right. Nothing is
# miscompiled in this lesson. In about 35 minutes you will learn to:
#
# - turn a line of NumPy into a TVM program, and run it;
# - change the order of its work with `split` and `reorder`;
# - move one computation into another with `compute_inline` and `compute_at`.

# %% tags=["given"]
import numpy as np
import tvm
from tvm.script import tirx as T

import course
import kit

# %% [markdown]
# ## One computation, three times
#
# NumPy says *what* to compute, and hides the loops.

# %%
a = np.arange(16, dtype="int32").reshape(4, 4)
a * 2

# %% [markdown]
# Loops also say *in which order*. Loops inside loops are a *loop nest*, and one turn of a loop is
# an *iteration*.

# %%
b = np.empty_like(a)
for i in range(4):
    for j in range(4):
        b[i, j] = a[i, j] * 2

np.array_equal(b, a * 2)

# %% [markdown]
# TVM's language for loops is *TensorIR*. (An IR, or intermediate representation, is a program as a
# compiler holds it.) It looks like Python, but TVM reads the function and Python never runs it.


# %% tags=["given"]
@T.prim_func(s_tir=True)
def double(A: T.Buffer((4, 4), "int32"), B: T.Buffer((4, 4), "int32")):
    for i in range(4):
        for j in range(4):
            with T.sblock("B"):
                vi = T.axis.spatial(4, i)
                vj = T.axis.spatial(4, j)
                B[vi, vj] = A[vi, vj] * 2


# %% [markdown]
# | you see | it means |
# | --- | --- |
# | `T.prim_func(s_tir=True)` | a function whose loops may be rearranged |
# | `T.Buffer` | a *buffer*: an array in memory. Outputs are arguments too |
# | `T.sblock("B")` | a *block*: a named piece of work, which can be moved about |
# | `T.axis.spatial(4, i)` | an *axis* of the block: it has 4 values, and this time it is `i` |
#
# *Spatial* is a promise that each value of the axis makes a cell of its own, in any order.
#
# Compile it to machine code, and call it. The target `llvm` means this computer's processor.

# %%
compiled = tvm.compile(double, target="llvm")
result = tvm.runtime.tensor(np.zeros_like(a))
compiled(tvm.runtime.tensor(a), result)
result.numpy()

# %% [markdown]
# `kit.check` does the same on several sets of inputs, in a separate process that is free to crash.
# A `reference` tells it, in NumPy, what the answer should be.

# %%
kit.check(double, reference=lambda A: {"B": A * 2}).verdict

# %% [markdown]
# ## A schedule changes the order
#
# On large arrays the order of the work decides the speed, since a processor is quickest with data
# that it has just used. A *schedule* is a list of steps that change the order and must leave the
# answer alone. `reorder` puts loops in the order that you name, outermost first.


# %%
def by_columns(sch):
    i, j = sch.get_loops("B")  # the loops around block B, outermost first
    sch.reorder(j, i)


columns = kit.check(double, by_columns)
columns.figure("order")

# %% [markdown]
# Each dot is one cell's work, and its number is its turn. A *dependence* would be a pair of dots
# that must keep their order. This program has none, so any order is right.
#
# `split` cuts one loop into an outer and an inner one. `[None, 3]` means an inner loop of 3, and as
# many outer iterations as it takes. The 3 is called the *factor*.


# %%
def in_threes(sch):
    i, j = sch.get_loops("B")
    sch.split(j, [None, 3])


# %% [markdown]
# **Predict.** A row has 4 cells, and 3 does not divide 4. What will TVM do?
#
# - **a.** Refuse the step.
# - **b.** Make 1 × 3 iterations, and lose the last cell.
# - **c.** Make 2 × 3 iterations, and skip two of them.
# - **d.** Make 2 × 3 iterations, and write past the end of the row.

# %%
course.predict("uneven-split", "?")

# %%
threes = kit.check(double, in_threes)
print(threes.ir())

# %% [markdown]
# This is the program after the step, as TVM prints it. `T.grid(4, 2, 3)` is short for three nested
# loops, and `T.reads` and `T.writes` are TVM's notes on the cells that the block touches.
#
# The statement has not changed. Only the axis `vj` is fed differently, and `T.where` is a *guard*
# that skips the iterations that do not fit. The kit draws the same nest with less to read. Its
# line numbers count from the top of the box that holds the program: **Shift+L** shows them.

# %%
threes.figure("nest")

# %% tags=["claim"]
assert threes.verdict == columns.verdict == "right"
assert "T.where" in threes.ir()
assert "T.grid(4, 2, 3)" in threes.ir()

# %% [markdown]
# ## A producer and a consumer
#
# In this program block `B` *produces* a temporary buffer, and block `C` *consumes* it: each cell of
# `C` is the sum of three neighbours.


# %% tags=["given"]
@T.prim_func(s_tir=True)
def window(A: T.Buffer((10,), "int32"), C: T.Buffer((8,), "int32")):
    B = T.sblock_alloc_buffer((10,), "int32")  # allocate: get memory, like np.empty
    for i in range(10):
        with T.sblock("B"):
            v = T.axis.spatial(10, i)
            B[v] = A[v] * 10
    for i in range(8):
        with T.sblock("C"):
            v = T.axis.spatial(8, i)
            C[v] = B[v] + B[v + 1] + B[v + 2]


# %% [markdown]
# An *access* is a read or a write. In an *access plot*, time runs across and a buffer's cells
# run down. All of `B` is written, and then it is read.

# %%
kit.check(window).figure("accesses", buffer="B")

# %% [markdown]
# `compute_inline` does away with the buffer. The producer's formula is pasted into each place that
# read it.


# %%
def inlined(sch):
    sch.compute_inline("B")


kit.check(window, inlined).figure("nest")

# %% [markdown]
# That saves memory and repeats work. `compute_at` is the middle way. It moves the producer into one
# of the consumer's loops, where each iteration makes just the cells that it is about to need.


# %%
def in_tiles(sch):
    (i,) = sch.get_loops("C")
    tile, _ = sch.split(i, [None, 4])  # a tile is a run of neighbouring cells
    sch.compute_at("B", tile)


# %% [markdown]
# **Predict.** `B` has 10 cells, and `C` is now made in two tiles of 4. How many writes to `B` will
# there be?
#
# - **a.** 8
# - **b.** 10
# - **c.** 12
# - **d.** 20

# %%
course.predict("overlap", "?")

# %%
tiled = kit.check(window, in_tiles)
tiled.figure("accesses", buffer="B")

# %% [markdown]
# The trace counts the writes to each cell.

# %%
writes = course.writes(tiled, "B")
writes, int(writes.sum())

# %% [markdown]
# Nobody told TVM that a tile needs six cells of `B`. It worked that range out from the indices `v`,
# `v + 1` and `v + 2`. Remember this: the next lesson turns on such a range.
#
# ## Lowering
#
# After your steps, TVM makes rewrites of its own on the way to machine code. Each rewrite is a
# *pass*, and together they are the *lowering*. The program after any step or pass is a *stage*.

# %%
tiled.stages

# %% [markdown]
# Two of these passes save memory. `PlanAndUpdateBufferAllocationLocation` moves the allocation of
# `B` into the tile loop, and `CompactBufferAllocation` shrinks it to the six cells that a tile
# uses. Here is the result, once the next pass has tidied the indices.

# %%
tiled.figure("nest", stage="StmtSimplify")

# %% tags=["claim"]
assert (tiled.verdict, writes.sum()) == ("right", 12)
assert "alloc_buffer((6,)" in tiled.ir("CompactBufferAllocation")

# %% [markdown]
# The explorer has all these views together. The kit has made up the inputs, since we gave none.
#
# - Untick `compute_at`, and tick it again.
# - Move the **stage** slider, and watch the loop nest at the bottom.
# - Choose `B` in the menu beside **time**, and drag **time** to replay the accesses. The small
#   grids show each buffer's *coverage*: which cells have been written or read so far.

# %%
kit.explore(tiled)

# %% [markdown]
# ## Exercises
#
# Edit the code and run it. Its last line tries your answer on the real compiler.
#
# **1. Write TensorIR.** Make `steps` compute `np.diff(A)`: each cell of `D` is the next cell of `A`
# minus this one.


# %% tags=["stub"]
@T.prim_func(s_tir=True)
def steps(A: T.Buffer((7,), "int32"), D: T.Buffer((6,), "int32")):
    D[0] = 0  # replace this line with a loop and a block


course.check("differences", steps)


# %% tags=["solution"]
@T.prim_func(s_tir=True)
def steps(A: T.Buffer((7,), "int32"), D: T.Buffer((6,), "int32")):
    for i in range(6):
        with T.sblock("D"):
            v = T.axis.spatial(6, i)
            D[v] = A[v + 1] - A[v]


course.check("differences", steps)


# %% tags=["mistake"] says="A[-1]"
@T.prim_func(s_tir=True)
def steps(A: T.Buffer((7,), "int32"), D: T.Buffer((6,), "int32")):
    for i in range(6):
        with T.sblock("D"):
            v = T.axis.spatial(6, i)
            D[v] = A[v] - A[v - 1]


course.check("differences", steps)

# %% [markdown]
# **2. Tile a nest.** Schedule `double` so that it fills `B` in 2 × 2 tiles, in these turns:
#
# ```
#  1  2  5  6
#  3  4  7  8
#  9 10 13 14
# 11 12 15 16
# ```


# %% tags=["stub"]
def two_by_two(sch):
    i, j = sch.get_loops("B")
    # your steps here


course.check("tiles", double, two_by_two)


# %% tags=["solution"]
def two_by_two(sch):
    i, j = sch.get_loops("B")
    i_outer, i_inner = sch.split(i, [None, 2])
    j_outer, j_inner = sch.split(j, [None, 2])
    sch.reorder(i_outer, j_outer, i_inner, j_inner)


course.check("tiles", double, two_by_two)


# %% tags=["mistake"] says="Turn 3 writes B[0, 2]"
def two_by_two(sch):
    i, j = sch.get_loops("B")
    sch.split(i, [None, 2])
    sch.split(j, [None, 2])


course.check("tiles", double, two_by_two)

# %% [markdown]
# **3. Trade work for memory.** Schedule `window` so that, after lowering, `B` has exactly 4 cells.


# %% tags=["stub"]
def four_cells(sch):
    (i,) = sch.get_loops("C")
    # your steps here


course.check("four-cells", window, four_cells)


# %% tags=["solution"]
def four_cells(sch):
    (i,) = sch.get_loops("C")
    tile, _ = sch.split(i, [None, 2])  # two cells of C need four of B
    sch.compute_at("B", tile)


course.check("four-cells", window, four_cells)


# %% tags=["mistake"] says="6 cells"
def four_cells(sch):
    (i,) = sch.get_loops("C")
    sch.compute_at("B", sch.split(i, [None, 4])[0])


course.check("four-cells", window, four_cells)

# %% [markdown]
# ## What to remember
#
# - A program says what each cell is. A schedule says when it is made, and must not change it.
# - `split` and `reorder` change the order within a nest. `compute_inline` and `compute_at` move
#   work between nests, and TVM works out which cells to move.
# - Lowering goes on rewriting after your last step, and decides where a buffer lives.
#
# Next: [02 The interval that was not full](02_the_interval.ipynb).
