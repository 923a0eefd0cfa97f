# %% [markdown]
# # 12 · Races and barriers
#
# A GPU program can pass every test and still be wrong. This lesson follows a real bug of TVM 0.27
# that leaves the output right. In about 40 minutes you will learn to:
#
# - say whether two accesses race;
# - say which races a barrier can mend, and which TVM mends for you;
# - spot a barrier that only some threads reach.

# %% tags=["given"]
import numpy as np
from tvm.script import tirx as T

import course
import kit

# %% [markdown]
# ## The symptom
#
# This program subtracts each row's maximum from the row, as a softmax does first. The schedule
# gives each cell a thread. The four threads of a row find its maximum together, and then the first
# of them stores it in `top`, which is shared.


# %%
@T.prim_func(s_tir=True)
def shift(A: T.Buffer((2, 4), "int32"), C: T.Buffer((2, 4), "int32")):
    top = T.sblock_alloc_buffer((2,), "int32", scope="shared")
    for i, k in T.grid(2, 4):  # NumPy: C = A - A.max(1, keepdims=True)
        with T.sblock("top"):
            vi, vk = T.axis.remap("SR", [i, k])
            with T.init():
                top[vi] = T.min_value("int32")
            top[vi] = T.max(top[vi], A[vi, vk])
    for i, j in T.grid(2, 4):
        with T.sblock("C"):
            vi, vj = T.axis.remap("SS", [i, j])
            C[vi, vj] = A[vi, vj] - top[vi]


def a_thread_a_cell(sch):
    i, j = sch.get_loops("C")
    block, row = sch.split(i, [1, 2])
    sch.compute_at("top", row)
    sch.bind(block, "blockIdx.x")
    sch.bind(row, "threadIdx.y")
    sch.bind(sch.get_loops("top")[-1], "threadIdx.x")
    sch.bind(j, "threadIdx.x")


shifted = kit.check(shift, a_thread_a_cell, inputs={"A": np.int32([[1, 2, 3, 4], [9, 5, 7, 6]])})
shifted.figure("result")

# %%
shifted.verdict, shifted.cause

# %% [markdown]
# Every cell is right, and the verdict is `miscompiled`. Here is what the threads do. Each row is
# one thread, with its own accesses in order. But threads go at their own speeds, so nothing says
# that the columns line up.

# %%
shifted.figure("threads")

# %% [markdown]
# **Predict.** On another GPU, thread 1 is much faster than thread 0. What does it get from
# `top[0]`?
#
# - **a.** 4, since a load waits for the store that it needs
# - **b.** Whatever that memory held before
# - **c.** 0, since shared memory starts empty

# %%
course.predict("fast-thread", "?")

# %% [markdown] tags=["reveal"]
# The emulator happens to run thread 0 first, so its output is right. A GPU that runs these eight
# threads in step gets it right too. Nothing promises either.

# %% [markdown]
# ## The rule that was broken
#
# Two accesses to one cell, by two threads, are a dependence if one is a store (lesson 07). They
# *race* if nothing puts them in order. Only two things do.
#
# | what comes between them | whose accesses it orders |
# | --- | --- |
# | a barrier | those of the threads of one block |
# | the end of a kernel | everybody's |
#
# Two stores of the same value do no harm, and the kit lets them pass.
#
# A schedule has no step for a barrier. Instead TVM promises to supply them round shared memory, in
# its pass `ThreadSync`. Until that pass, the kit draws the barriers that are owed as dashes.

# %%
shifted.figure("threads", stage="LowerOpaqueBlock")

# %% [markdown]
# `ThreadSync` leaves this one out. It takes two accesses for one thread's own if their indices are
# equal and use the innermost thread axis. Here both are `top[threadIdx.y]`, and at that stage `y`
# is the innermost axis. But four threads have the same `y`.

# %%
print(shifted.summary)

# %% [markdown]
# Move the slider **stage** from `ThreadSync` to the left, and watch the tab **threads**.

# %%
kit.explore(shifted)

# %% [markdown]
# ## Global memory gets no barrier
#
# Here `mid` is a parameter, so it is global. One block fills it, and then reads it backwards.


# %% tags=["given"]
@T.prim_func(s_tir=True)
def handover(
    src: T.Buffer((4,), "int32"), mid: T.Buffer((4,), "int32"), out: T.Buffer((4,), "int32")
):
    for i in range(4):  # NumPy: mid = src * 10; out = mid[::-1] + 1
        with T.sblock("mid"):
            v = T.axis.spatial(4, i)
            mid[v] = src[v] * 10
    for i in range(4):
        with T.sblock("out"):
            v = T.axis.spatial(4, i)
            out[v] = mid[3 - v] + 1


def one_kernel(sch):
    block, thread = sch.split(sch.get_loops("mid")[0], [1, 4])
    sch.reverse_compute_at("out", block)
    sch.bind(block, "blockIdx.x")
    sch.bind(thread, "threadIdx.x")
    sch.bind(sch.get_loops("out")[-1], "threadIdx.x")


# %%
handed = kit.check(handover, one_kernel, inputs={"src": np.int32([1, 2, 3, 4])})
handed.figure("threads")

# %% [markdown]
# `ThreadSync` never looks at global memory, so this time no pass broke a promise. The blame goes to
# the `bind` that made the race.
#
# ## A barrier that not all reach
#
# A barrier holds each thread until all the threads of its block have come. In this program, the
# loop over `k` is as long as the thread's number says. `T.thread_binding` is a loop that is bound
# already.


# %%
@T.prim_func(s_tir=True)
def stairs(A: T.Buffer((4,), "int32"), C: T.Buffer((4,), "int32")):
    S = T.sblock_alloc_buffer((4, 5), "int32", scope="shared")
    for t in T.thread_binding(4, thread="threadIdx.x"):  # NumPy: C = A * [1, 2, 3, 4]
        S[t, 0] = 0
        for k in range(t + 1):
            S[t, k + 1] = S[t, k] + A[t]
        C[t] = S[t, t + 1]


# %% [markdown]
# **Predict.** Each thread keeps to its own row of `S`, so no barrier is needed. But `ThreadSync`
# cannot tell, and puts one in the loop over `k`. What does that do?
#
# - **a.** It only costs time
# - **b.** It makes every thread go round four times
# - **c.** It makes the program's behaviour undefined

# %%
course.predict("spare-barrier", "?")

# %%
uneven = kit.check(stairs, inputs={"A": np.int32([1, 2, 3, 4])})
uneven.figure("threads")

# %% [markdown] tags=["reveal"]
# In the second round, three threads wait for thread 0, which has left the loop. A GPU may hang
# there, or let them through. **All the threads of a block must reach a barrier, or none.** This is
# a second live bug of `ThreadSync`, and its cause is `missing-barrier` too.

# %% tags=["claim"]
assert (shifted.verdict, shifted.outputs["C"].wrong) == ("miscompiled", 0)
assert (shifted.lowering_pass, shifted.cause) == ("ThreadSync", "missing-barrier")
assert "thread 1" in shifted.summary
before = shifted.ir("StorageRewrite")
assert before.index('"threadIdx.x"') < before.index('"threadIdx.y"')
assert before.count("top[threadIdx_y]") == 2
assert (handed.step, handed.lowering_pass, handed.cause) == ("bind#2", None, "missing-barrier")
assert (uneven.lowering_pass, uneven.cause) == ("ThreadSync", "missing-barrier")

# %% [markdown]
# ## Exercises
#
# **1. Hand it over safely.** Schedule `handover` so that nothing races. Each cell of `mid`, and
# each cell of `out`, must still have a thread of its own. The table above has what you need.


# %% tags=["stub"]
def ordered(sch):
    block, thread = sch.split(sch.get_loops("mid")[0], [1, 4])
    sch.reverse_compute_at("out", block)
    sch.bind(block, "blockIdx.x")
    sch.bind(thread, "threadIdx.x")
    sch.bind(sch.get_loops("out")[-1], "threadIdx.x")


course.check("hand-over", handover, ordered)


# %% tags=["solution"]
def ordered(sch):
    for name in "mid", "out":  # each outermost bound loop is a kernel
        sch.bind(sch.get_loops(name)[0], "threadIdx.x")


course.check("hand-over", handover, ordered)

# %% [markdown]
# **2. A running sum.** This kernel should give `np.cumsum(A)`. In each round, a thread adds the
# cell that lies 1, and then 2, places to its left. But its neighbour changes that cell in the same
# statement, and no barrier fits inside a statement. Mend it. Keep the four threads, and load each
# cell of `A` only once. `left` is there for you to use.


# %% tags=["stub"]
@T.prim_func(s_tir=True)
def running(A: T.Buffer((4,), "int32"), C: T.Buffer((4,), "int32")):
    S = T.sblock_alloc_buffer((4,), "int32", scope="shared")
    left = T.sblock_alloc_buffer((1,), "int32", scope="local")
    for t in T.thread_binding(4, thread="threadIdx.x"):
        S[t] = A[t]
        for step in range(1, 3):
            if t >= step:
                S[t] = S[t] + S[t - step]
        C[t] = S[t]


course.check("running-sum", running)


# %% tags=["solution"]
@T.prim_func(s_tir=True)
def running(A: T.Buffer((4,), "int32"), C: T.Buffer((4,), "int32")):
    S = T.sblock_alloc_buffer((4,), "int32", scope="shared")
    left = T.sblock_alloc_buffer((1,), "int32", scope="local")
    for t in T.thread_binding(4, thread="threadIdx.x"):
        S[t] = A[t]
        for step in range(1, 3):
            left[0] = T.if_then_else(t >= step, S[t - step], 0)  # all load,
            S[t] = S[t] + left[0]  # and after a barrier all store
        C[t] = S[t]


course.check("running-sum", running)

# %% [markdown]
# ## A mystery
#
# Four threads add up each row. Find the step, the cause and a wrong cell. Besides the causes of
# lesson 10 there is `missing-barrier`, for a race that a barrier would mend. Any other is a `race`.


# %%
@T.prim_func(s_tir=True)
def sums(A: T.Buffer((2, 4), "int32"), C: T.Buffer((2,), "int32")):
    for i, k in T.grid(2, 4):  # NumPy: C = A.sum(1)
        with T.sblock("C"):
            vi, vk = T.axis.remap("SR", [i, k])
            with T.init():
                C[vi] = 0
            C[vi] = C[vi] + A[vi, vk]


def across(sch):
    i, k = sch.get_loops("C")
    sch.bind(i, "blockIdx.x")
    sch.bind(k, "threadIdx.x")
    sch.decompose_reduction("C", k)
    sch.annotate(i, "pragma_auto_unroll_max_step", 4)


puzzle = kit.mystery(sums, across, inputs={"A": np.int32([[1, 2, 3, 4], [10, 20, 30, 40]])})
puzzle

# %% tags=["solution"]
puzzle.answer(step="decompose_reduction", cause="race", cell="C[0]")

# %% [markdown] tags=["reveal"]
# TVM lets threads add up together only if the block has its init. `decompose_reduction` takes the
# init out, and what is left is a plain `C[vi] = C[vi] + …` on four threads. They race inside one
# statement, where no barrier can go.

# %% [markdown]
# ## What to remember
#
# - A right output does not show that a GPU program is right.
# - Two threads race on a cell if one stores to it, and no barrier or end of a kernel comes between.
# - TVM supplies barriers only round shared memory, and only between statements.
# - All the threads of a block must reach a barrier, or none.
#
# The [gallery](gallery.ipynb) has more: try `unguarded-sum` and `vector-truth`.
