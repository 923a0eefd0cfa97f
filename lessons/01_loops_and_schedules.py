# %% [markdown]
# # 01 · Loops and schedules
#
# To see what a compiler did wrong, you must know what it looks like when it goes right. Nothing is
# miscompiled in this lesson. In about 40 minutes you will learn to:
#
# - turn a line of NumPy into a TVM program, and run it;
# - change the order of its work with `split` and `reorder`, and see what that gains;
# - move one computation into another with `compute_inline` and `compute_at`.

# %% tags=["given"]
import timeit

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
# Each TensorIR program in this course has its NumPy twin beside it.


# %% tags=["given"]
@T.prim_func(s_tir=True)
def double(A: T.Buffer((4, 4), "int32"), B: T.Buffer((4, 4), "int32")):
    for i in range(4):
        for j in range(4):
            with T.sblock("B"):
                vi = T.axis.spatial(4, i)
                vj = T.axis.spatial(4, j)
                B[vi, vj] = A[vi, vj] * 2


def double_in_numpy(A):
    return {"B": A * 2}


# %% [markdown]
# | you see | it means |
# | --- | --- |
# | `T.prim_func(s_tir=True)` | a function whose loops may be rearranged |
# | `T.Buffer` | a *buffer*: an array in memory. Outputs are arguments too |
# | `T.sblock("B")` | a *block*: a named piece of work, which can be moved about |
# | `T.axis.spatial(4, i)` | an *axis* of the block: it has 4 values, and this time it is `i` |
#
# *Spatial* is a *promise*: something that you tell the compiler, and that it believes without
# checking. It says that each value of the axis makes a cell of its own, so that any order will do.
#
# Compile it to machine code, and call it. The target `llvm` means this computer's processor.

# %%
compiled = tvm.compile(double, target="llvm")
result = tvm.runtime.tensor(np.zeros_like(a))
compiled(tvm.runtime.tensor(a), result)
result.numpy()

# %% [markdown]
# `kit.check` does the same on several sets of inputs, in a separate process that is free to crash.
# Give it the NumPy twin as the `reference`, and it knows what the answer should be.

# %%
kit.check(double, reference=double_in_numpy).verdict

# %% [markdown]
# ## Why anyone schedules
#
# Here is the same program on 2048 × 2048 cells, with its loops the other way round: it works column
# by column. (`T.grid` is short for nested loops, and `T.axis.remap("SS", …)` for two spatial axes.)


# %%
@T.prim_func(s_tir=True)
def large(A: T.Buffer((2048, 2048), "int32"), B: T.Buffer((2048, 2048), "int32")):
    for j, i in T.grid(2048, 2048):
        with T.sblock("B"):
            vi, vj = T.axis.remap("SS", [i, j])
            B[vi, vj] = A[vi, vj] * 2  # NumPy: B = A * 2


# %% [markdown]
# A *schedule* is a list of *steps* that change the order of the work, and must leave the answer
# alone. The step `reorder` puts loops in the order that you name, outermost first.

# %%
sch = tvm.s_tir.Schedule(large)
j, i = sch.get_loops("B")  # the loops around block B, outermost first
sch.reorder(i, j)


# %%
def time_of(program):
    run = tvm.compile(program, target="llvm")
    A, B = (tvm.runtime.tensor(np.ones((2048, 2048), "int32")) for _ in range(2))
    return f"{1000 * min(timeit.repeat(lambda: run(A, B), number=1, repeat=5)):.1f} ms"


print("no schedule: ", time_of(large))
print("with reorder:", time_of(sch.mod))

# %% [markdown]
# The work is the same, and only its order differs. A row lies side by side in memory, and a
# processor fetches neighbouring cells together. Going down a column wastes most of each fetch.
# Gains of this size are why people schedule.
#
# ## Seeing the order
#
# Back to 4 × 4, where we can draw every cell. For `kit.check`, write the schedule as a function of
# `sch`.


# %%
def by_columns(sch):
    i, j = sch.get_loops("B")
    sch.reorder(j, i)


columns = kit.check(double, by_columns)
columns.figure("order")

# %% [markdown]
# Each dot is one cell's work, and its number is its turn. If one dot needed another's result, the
# pair would be a *dependence*, and would have to keep its order. This program has none, so any
# order is right.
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

# %% [markdown] tags=["reveal"]
# This is the program after the step, as TVM prints it. The statement has not changed. The axis `vj`
# now gets its value from two loops, and `T.where` is a *guard*: a test that skips the iterations
# that do not fit.

# %% [markdown]
# TVM has added `T.reads` and `T.writes`. They declare which cells the block reads and writes, and
# they are promises too. When a step moves a block, it looks at these lines and not at the
# statement. If you leave them out, TVM works them out. If you write them, they must be true.
#
# The kit draws the same nest with less to read. Its line numbers count from the top of the box that
# holds the program: **Shift+L** shows them.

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


def window_in_numpy(A):
    B = A * 10
    return {"C": B[:-2] + B[1:-1] + B[2:]}


# %% [markdown]
# An *access* is a read or a write. In an *access plot*, time runs across and a buffer's cells
# run down. All of `B` is written, and then it is read.

# %%
kit.check(window, reference=window_in_numpy).figure("accesses", buffer="B")

# %% [markdown]
# `compute_inline` removes the buffer. The producer's formula is pasted into each place that
# read it.


# %%
def inlined(sch):
    sch.compute_inline("B")


kit.check(window, inlined).figure("nest")

# %% [markdown]
# That saves memory, but each cell of `B` is now computed up to three times. `compute_at` repeats
# less work, and still saves memory. It moves the producer into one of the consumer's loops, where
# each iteration makes just the cells that it is about to need.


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

# %% [markdown] tags=["reveal"]
# Each tile of `C` reads six cells of `B`, so `B[4]` and `B[5]` are made twice. Nobody told TVM
# that. It worked the range out from the indices `v`, `v + 1` and `v + 2`. In the next lesson, such
# a range is the cause of a bug.

# %% [markdown]
# ## Lowering
#
# After your steps, TVM makes rewrites of its own on the way to machine code. Each rewrite is a
# *pass*, and together they are the *lowering*. The program after any step or pass is a *stage*.
#
# TVM runs dozens of passes. Each looks for one pattern, and most find nothing to do in a small
# program. A pass that changed nothing cannot be at fault, so the kit lists only those that changed
# something.

# %%
tiled.stages

# %% [markdown]
# Two of these passes save memory. `PlanAndUpdateBufferAllocationLocation` moves the allocation of
# `B` into the tile loop, and `CompactBufferAllocation` shrinks it to the cells that one tile uses.
# Here is the result, once the next pass has tidied the indices.

# %%
tiled.figure("nest", stage="StmtSimplify")

# %% tags=["claim"]
assert (tiled.verdict, writes.tolist()) == ("right", [1, 1, 1, 1, 2, 2, 1, 1, 1, 1])
assert kit.check(window, reference=window_in_numpy).verdict == "right"
assert "alloc_buffer((6,)" in tiled.ir("CompactBufferAllocation")

# %% [markdown]
# The explorer has all these views together. The kit has made up the inputs, since we gave none.
#
# - Untick `compute_at`, and tick it again. The mark beside a step is the verdict if the schedule
#   stopped there.
# - Move the **stage** slider at the bottom, and watch the tab **loops** above it.
# - Drag **time** to replay the accesses. The tab **coverage** shows which cells of each buffer have
#   been written or read so far.
# - Choose `B` in the menu at the bottom right, and open the tab **accesses**.

# %%
kit.explore(tiled)

# %% [markdown]
# ## Exercises
#
# Edit the code and run it. Its last line tries your answer on the real compiler. If the answer is
# wrong, you see where, and can unfold a hint.
#
# **1. Write TensorIR.** Make `steps` compute `np.diff(A)`: each cell of `D` is the next cell of `A`
# minus this one.


# %% tags=["stub"]
@T.prim_func(s_tir=True)
def steps(A: T.Buffer((7,), "int32"), D: T.Buffer((6,), "int32")):
    # NumPy: D = A[1:] - A[:-1]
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


# %% [markdown]
# ## What to remember
#
# - A program says what each cell is. A schedule says when it is made, and must not change it.
# - `split` and `reorder` change the order within a nest. `compute_inline` and `compute_at` move
#   work between nests, and TVM works out which cells to move.
# - Lowering goes on rewriting after your last step, and decides where a buffer lives.
#
# Next: [02 The interval that was not full](02_the_interval.ipynb).
