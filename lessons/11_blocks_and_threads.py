# %% [markdown]
# # 11 · Blocks, threads and shared memory
#
# A GPU runs one small program on thousands of threads at once. This lesson schedules for a GPU, and
# needs none: the kit runs TVM's GPU code on an emulator. In about 45 minutes you will learn to:
#
# - give loops to blocks and threads, and say which thread writes which cell;
# - say who can see a global, a shared and a local buffer;
# - tile a matmul through shared memory.

# %% tags=["given"]
import numpy as np
from tvm.script import tirx as T

import course
import kit

# %% [markdown]
# ## The symptom
#
# Here is `double` from lesson 01. The step `bind` gives a loop's iterations to the GPU's threads,
# one each. We bind both loops, and hope for 16 threads.


# %% tags=["given"]
@T.prim_func(s_tir=True)
def double(A: T.Buffer((4, 4), "int32"), B: T.Buffer((4, 4), "int32")):
    for i in range(4):
        for j in range(4):
            with T.sblock("B"):
                vi = T.axis.spatial(4, i)
                vj = T.axis.spatial(4, j)
                B[vi, vj] = A[vi, vj] * 2


def both_to_x(sch):
    i, j = sch.get_loops("B")
    sch.bind(i, "threadIdx.x")
    sch.bind(j, "threadIdx.x")


# %% [markdown]
# **Predict.** `threadIdx.x` is the number of the thread. Which cells of `B` get written?
#
# - **a.** All 16
# - **b.** The first row
# - **c.** The diagonal

# %%
course.predict("one-axis", "?")

# %%
numbers = {"A": np.arange(1, 17, dtype="int32").reshape(4, 4)}
diagonal = kit.check(double, both_to_x, inputs=numbers)
diagonal.figure("coverage", buffer="B", by="thread")

# %% [markdown] tags=["reveal"]
# **A bound loop does not repeat.** Its index becomes the thread's own number. So there are 4
# threads, and in each of them `i` and `j` are equal. TVM accepts this without a word.

# %% [markdown]
# ## Blocks and threads
#
# The code that the threads run is a *kernel*. Threads come in equal groups, which are called
# *blocks*. (These are not TensorIR's `T.sblock`.) `blockIdx.x` is the number of the block, and
# `threadIdx.x` that of the thread inside it. Both have a `y` and a `z` too.
#
# The cure is an axis for each loop. Here each row is a block.


# %%
def a_block_a_row(sch):
    i, j = sch.get_loops("B")
    sch.bind(i, "blockIdx.x")
    sch.bind(j, "threadIdx.x")


rows = kit.check(double, a_block_a_row, inputs=numbers)
rows.figure("coverage", buffer="B", by="block")

# %%
rows.figure("coverage", buffer="B", by="thread")

# %% [markdown]
# This is the kernel that TVM made, in the language OpenCL. It has no loop. `get_group_id(0)` is
# `blockIdx.x`, and `get_local_id(0)` is `threadIdx.x`.

# %%
print(rows.code.strip())

# %% [markdown]
# ## Three kinds of memory
#
# | scope | how many copies | speed |
# | --- | --- | --- |
# | `global` | one, which all threads see; parameters live here | slow |
# | `shared` | one for each block | fast |
# | `local` | one for each thread | fastest |
#
# In a matmul, each cell of `A` is needed for a whole row of `C`.


# %% tags=["given"]
@T.prim_func(s_tir=True)
def matmul(
    A: T.Buffer((4, 4), "int32"), B: T.Buffer((4, 4), "int32"), C: T.Buffer((4, 4), "int32")
):
    for i, j, k in T.grid(4, 4, 4):  # NumPy: C = A @ B
        with T.sblock("C"):
            vi, vj, vk = T.axis.remap("SSR", [i, j, k])
            with T.init():
                C[vi, vj] = 0
            C[vi, vj] = C[vi, vj] + A[vi, vk] * B[vk, vj]


def tiles(sch):
    """Four blocks of 2 × 2 threads. Each thread makes one cell of C."""
    i, j, k = sch.get_loops("C")
    by, ty = sch.split(i, [None, 2])
    bx, tx = sch.split(j, [None, 2])
    ko, ki = sch.split(k, [None, 2])
    sch.reorder(by, bx, ty, tx, ko, ki)
    sch.bind(by, "blockIdx.y")
    sch.bind(bx, "blockIdx.x")
    sch.bind(ty, "threadIdx.y")
    sch.bind(tx, "threadIdx.x")
    return ko


# %%
def loads(report, name):
    """How often the kernel loads from a parameter."""
    blocks = report.trace(report.stages[-1]).blocks
    return int(next(x.reads for x in blocks if x.name == name).sum())


plain = kit.check(matmul, tiles)
plain.verdict, loads(plain, "A")

# %% [markdown]
# The 16 cells of `A` take 64 slow loads. But the two threads in a row of a block need the same
# cells. So the block can copy a 2 × 2 tile of `A` to shared memory, and work from there.
# `cache_read` makes the copy, and `compute_at` moves it into the loop over tiles.


# %%
def copied(sch):
    ko = tiles(sch)
    tile = sch.cache_read("C", 0, "shared")  # 0 is the first buffer that C reads: A
    sch.compute_at(tile, ko)
    return tile


# %% [markdown]
# **Predict.** The loops that copy the tile are bound to nothing. How many loads of `A` are there
# now?
#
# - **a.** 32, since each block copies each of its two tiles once
# - **b.** 64, as before
# - **c.** 128

# %%
course.predict("copy-alone", "?")

# %%
alone = kit.check(matmul, copied)
alone.verdict, loads(alone, "A")

# %% [markdown] tags=["reveal"]
# **Every thread runs every line of a kernel.** So each of the four threads copies the whole tile.
# The answer is right, since they all store the same values, but the work has doubled.

# %% [markdown]
# ## Fetching together
#
# Bind the copying loops too, and each thread copies one cell. These loops stand inside the loops
# that have the same axes. That was the mistake in `both_to_x`, and here it is just what we want:
# the thread with the numbers `(y, x)` fetches the cell `(y, x)`.


# %%
def together(sch):
    row, column = sch.get_loops(copied(sch))[-2:]
    sch.bind(row, "threadIdx.y")
    sch.bind(column, "threadIdx.x")


shared = kit.check(matmul, together)
shared.verdict, loads(shared, "A")

# %%
shared.figure("coverage", stage="CompactBufferAllocation", buffer="A_shared", by="thread")

# %% [markdown]
# A thread now reads a cell that its neighbour wrote, so it must wait until that is done. A
# *barrier* makes all the threads of a block wait for each other. TVM's pass `ThreadSync` puts
# barriers in. Below, each row is a thread, and time runs to the right. The numbered boxes are
# cells of the shared tile, and the small marks are global memory. Lesson 12 is about those lines.

# %%
shared.figure("threads", stage="ThreadSync")

# %% [markdown]
# Untick the last two steps, and look at the tabs **threads** and **by thread**. The tab **kernel**
# has the OpenCL.

# %%
kit.explore(shared)

# %% tags=["claim"]
assert (diagonal.verdict, diagonal.outputs["B"].wrong) == ("miscompiled", 12)
assert not diagonal.outputs["B"].differs.diagonal().any()
assert [x.verdict for x in (rows, plain, alone, shared)] == ["right"] * 4
assert [loads(x, "A") for x in (plain, alone, shared)] == [64, 128, 32]
assert "for (" not in rows.code
assert "barrier" in shared.code

# %% [markdown]
# ## Exercises
#
# **1. A block for each quarter.** Schedule `double` so that each of its four 2 × 2 quarters is one
# block, and each cell has a thread of its own.


# %% tags=["stub"]
def quarters(sch):
    i, j = sch.get_loops("B")
    sch.bind(i, "blockIdx.x")
    sch.bind(j, "threadIdx.x")


course.check("quarters", double, quarters)


# %% tags=["solution"]
def quarters(sch):
    i, j = sch.get_loops("B")
    by, ty = sch.split(i, [None, 2])
    bx, tx = sch.split(j, [None, 2])
    sch.reorder(by, bx, ty, tx)
    sch.bind(by, "blockIdx.y")
    sch.bind(bx, "blockIdx.x")
    sch.bind(ty, "threadIdx.y")
    sch.bind(tx, "threadIdx.x")


course.check("quarters", double, quarters)

# %% [markdown]
# **2. The tiled matmul.** Finish it. `A` and `B` may take 32 loads each, at most. And a thread
# should add up in a local cell, and store to `C` only once. For that, `sch.cache_write("C", 0,
# "local")` gives a block that copies the sum out. Move it into the innermost bound loop, which is
# `sch.get_loops("C")[3]`, with `reverse_compute_at`.


# %% tags=["stub"]
def tiled(sch):
    ko = tiles(sch)
    tile = sch.cache_read("C", 0, "shared")
    sch.compute_at(tile, ko)
    row, column = sch.get_loops(tile)[-2:]
    sch.bind(row, "threadIdx.y")
    sch.bind(column, "threadIdx.x")


course.check("shared-tiles", matmul, tiled)


# %% tags=["solution"]
def tiled(sch):
    ko = tiles(sch)
    sch.reverse_compute_at(sch.cache_write("C", 0, "local"), sch.get_loops("C")[3])
    for operand in 0, 1:
        tile = sch.cache_read("C", operand, "shared")
        sch.compute_at(tile, ko)
        row, column = sch.get_loops(tile)[-2:]
        sch.bind(row, "threadIdx.y")
        sch.bind(column, "threadIdx.x")


course.check("shared-tiles", matmul, tiled)

# %% [markdown]
# ## A mystery
#
# The threads fetch `src` together, as above. Find the step, the cause and a wrong cell; lesson 10
# has the list of causes.


# %%
@T.prim_func(s_tir=True)
def mirror(src: T.Buffer((4,), "int32"), out: T.Buffer((4,), "int32")):
    for i in range(4):  # NumPy: out = src + 10 * src[::-1]
        with T.sblock("out"):
            v = T.axis.spatial(4, i)
            out[v] = src[v] + 10 * src[3 - v]


def fetched(sch):
    block, thread = sch.split(sch.get_loops("out")[0], [1, 4])
    sch.bind(block, "blockIdx.x")
    sch.bind(thread, "threadIdx.x")
    copy = sch.cache_read("out", 0, "local")
    sch.compute_at(copy, block)
    sch.bind(sch.get_loops(copy)[-1], "threadIdx.x")


puzzle = kit.mystery(mirror, fetched, inputs={"src": np.int32([1, 2, 3, 4])})
puzzle

# %% tags=["solution"]
puzzle.answer(step="bind#3", cause="read-before-write", cell="out[0]")

# %% [markdown] tags=["reveal"]
# The copy is `local`, so each thread has its own. After the last `bind`, a thread fills one cell of
# its copy, and then reads two. With `"shared"` the schedule is right.

# %% [markdown]
# ## What to remember
#
# - Every thread runs the whole kernel. A bound loop does not repeat: its index is the thread's.
# - A block has one copy of a shared buffer, and each thread has one copy of a local buffer.
# - Threads that fetch a tile together save slow loads, and then need barriers.
#
# Next: [12 Races and barriers](12_races_and_barriers.ipynb).
