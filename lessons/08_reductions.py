# %% [markdown]
# # 08 · Reductions
#
# A *reduction* makes one value out of many: a sum, a product, a maximum. Here are three schedules
# that TVM accepts, each of which spoils one. In about 40 minutes you will learn to:
#
# - say when a reduction's init runs, and move it in front of all the terms;
# - follow a sum that is split into partial sums;
# - choose padding that cannot change a result.

# %% tags=["given"]
import numpy as np
from tvm.script import tirx as T

import course
import kit

# %% [markdown]
# ## Row sums
#
# `"SR"` declares a spatial axis and a *reduce* axis. A reduce axis promises that its values all go
# into the same cell, and that they may do so in any order. `T.init()` holds the init, the store
# that starts each sum.


# %% tags=["given"]
def row_sums(columns=3):
    @T.prim_func(s_tir=True)
    def main(src: T.Buffer((4, columns), "int32"), out: T.Buffer((4,), "int32")):
        for i, k in T.grid(4, columns):
            with T.sblock("out"):
                vi, vk = T.axis.remap("SR", [i, k])
                with T.init():
                    out[vi] = 0
                out[vi] = out[vi] + src[vi, vk]

    return main


def sums_in_numpy(src):
    return {"out": src.sum(axis=1)}


# %% [markdown]
# We give each column a digit of its own, so that a sum shows which terms went into it: 111 has all
# three.


# %%
def digits(columns=3):
    return {"src": np.tile(10 ** np.arange(columns, dtype="int32"), (4, 1))}


digits()["src"]

# %% [markdown]
# ## Terms that go missing
#
# `fuse` makes two nested loops into one long loop. (It is not lesson 07's fusion of neighbouring
# loops.) We cut the long loop into fours, and swap the two loops that result.


# %%
def shuffled(sch, factor=4):
    both = sch.fuse(*sch.get_loops("out"))
    outer, inner = sch.split(both, [None, factor])
    sch.reorder(inner, outer)


late = kit.check(row_sums, shuffled, inputs=digits, reference=sums_in_numpy)
late.figure("result")

# %% [markdown]
# **Predict.** Whole numbers can be added in any order, and yet two rows have lost terms. Why?
#
# - **a.** Some iterations never run.
# - **b.** Some terms go to the wrong row.
# - **c.** Some terms are added, and then erased.

# %%
course.predict("lost-terms", "?")

# %% [markdown]
# Each dot is one term, numbered by its turn. In which order does row 1 get its terms? Then follow
# the story of `out[1]`.

# %%
late.figure("order")

# %%
late.figure("why", buffer="out", index=1)

# %% [markdown] tags=["reveal"]
# Row 1 gets `k` = 1 and `k` = 2 before `k` = 0. An init does not run at a cell's first visit. It
# runs *when the reduce axis is 0*, and it erases the terms that came before.
#
# **The init must come before every update of its cell.** The updates may then come in any order.

# %% [markdown]
# Lesson 07 excused `reorder`, and here the kit blames it. What differs is the promise. There, the
# program called an axis spatial, and that was false. Here both declarations are true: the rows are
# independent, and the terms may be added in any order. The program did not say when to run the
# init. TVM chose that itself, and then accepted an order that does not fit its choice.
#
# In the explorer, set `factor` to 3. Then no loop mixes the two axes, and the rows come out right.

# %%
kit.explore(late)

# %% [markdown]
# ## Partial sums
#
# Each addition in a sum waits for the one before. To go faster, `rfactor` gives each iteration of
# one loop a *partial sum* of its own. A second block then adds the partial sums. Here there are
# four: term `k` goes to partial sum number `k % 4`.


# %%
def four_parts(sch):
    _, k = sch.get_loops("out")
    _, part = sch.split(k, [None, 4])
    sch.rfactor(part, 0)  # 0: `part` becomes the first axis of the new buffer


# %% [markdown]
# **Predict.** Four divides neither 3 nor 6. For which row length does this schedule go wrong?
#
# - **a.** Both 3 and 6
# - **b.** Only 3
# - **c.** Only 6

# %%
course.predict("lanes", "?")

# %%
by_length = {n: kit.check(row_sums, four_parts, inputs=digits, columns=n) for n in (3, 6)}
{n: each.verdict for n, each in by_length.items()}

# %%
idle = next(each for each in by_length.values() if each.verdict != "right")
idle.figure("nest", stage="rfactor")

# %% [markdown]
# Count the writes to the partial sums. There is a row for each of the four.

# %%
course.writes(idle, "out.rf")

# %% [markdown] tags=["reveal"]
# With 3 terms, the fourth partial sum gets none. The guard from `split` skips its update, which is
# right. But the guard skips its init too. The second nest has no guard, and adds all four partial
# sums. With 6 terms, each partial sum gets at least one, and so gets its init.
#
# **A partial sum needs its init even if it gets no terms.** You saw the same fault in lesson 04, in
# the row with no edges.

# %% [markdown]
# ## Padding
#
# Another way to deal with an awkward length is to *pad* each row with extra cells. `pad_einsum`
# pads each axis to a multiple of the number that you give. It is made for sums of products, but it
# also accepts this program, which takes each row's maximum.


# %%
@T.prim_func(s_tir=True)
def row_max(src: T.Buffer((2, 3), "int32"), out: T.Buffer((2,), "int32")):
    for i, k in T.grid(2, 3):
        with T.sblock("out"):
            vi, vk = T.axis.remap("SR", [i, k])
            with T.init():
                out[vi] = T.min_value("int32")
            out[vi] = T.max(out[vi], src[vi, vk])  # NumPy: out = src.max(axis=1)


def padded(sch):
    sch.pad_einsum("out", [1, 4])


positive = kit.check(row_max, padded, inputs={"src": np.int32([[1, 2, 3], [4, 5, 6]])})
positive.verdict

# %% [markdown]
# `right` means "on the inputs that were tried". Give no inputs, and the kit tries several sets of
# its own, one of them all negative.

# %%
generated = kit.check(row_max, padded)
generated.figure("result")

# %%
generated.figure("nest", stage="pad_einsum")

# %% [markdown]
# The padding is 0, which is larger than any negative number. **Padding must be the reduction's
# *identity*, the value that changes nothing.** That is 0 for a sum, and the lowest number for a
# maximum. It is the same value that a good init stores.

# %% tags=["claim"]
assert (late.verdict, late.step) == ("miscompiled", "reorder")
assert late.outputs["out"].got.tolist() == [111, 1, 11, 111]
assert kit.check(row_sums, shuffled, inputs=digits, factor=3).verdict == "right"
assert [x.verdict for x in by_length.values()] == ["miscompiled", "right"]
assert course.writes(idle, "out.rf").any(axis=1).tolist() == [True, True, True, False]
assert (positive.verdict, generated.verdict) == ("right", "miscompiled")
assert not generated.outputs["out"].got[generated.outputs["out"].differs].any()

# %% [markdown]
# ## Exercises
#
# **1. Init first.** `sch.decompose_reduction(block, loop)` takes the init out of a block, and puts
# it in front of that loop. Add one call, so that the shuffled order gives the right sums.


# %% tags=["stub"]
def init_first(sch):
    i, k = sch.get_loops("out")
    outer, inner = sch.split(sch.fuse(i, k), [None, 4])
    sch.reorder(inner, outer)


course.check("init-first", row_sums, init_first)


# %% tags=["solution"]
def init_first(sch):
    i, k = sch.get_loops("out")
    sch.decompose_reduction("out", i)  # in front of the whole nest
    outer, inner = sch.split(sch.fuse(i, k), [None, 4])
    sch.reorder(inner, outer)


course.check("init-first", row_sums, init_first)


# %% [markdown]
# **2. Pad a product.** This program multiplies three numbers, padded to four. It was adapted from a
# sum, and not enough was changed. Mend it, so that all four cells of `wide` are still multiplied.


# %% tags=["stub"]
@T.prim_func(s_tir=True)
def product(src: T.Buffer((3,), "int32"), out: T.Buffer((1,), "int32")):
    # wanted, in NumPy: out = src.prod(keepdims=True)
    wide = T.sblock_alloc_buffer((4,), "int32")
    for k in range(4):
        wide[k] = T.if_then_else(k < 3, src[k], 0)
    out[0] = 0
    for k in range(4):
        out[0] = out[0] * wide[k]


course.check("identity", product)


# %% tags=["solution"]
@T.prim_func(s_tir=True)
def product(src: T.Buffer((3,), "int32"), out: T.Buffer((1,), "int32")):
    # wanted, in NumPy: out = src.prod(keepdims=True)
    wide = T.sblock_alloc_buffer((4,), "int32")
    for k in range(4):
        wide[k] = T.if_then_else(k < 3, src[k], 1)  # the padding
    out[0] = 1  # and the init
    for k in range(4):
        out[0] = out[0] * wide[k]


course.check("identity", product)


# %% [markdown]
# ## What to remember
#
# Ask three things of a wrong reduction:
#
# - Does each init run once, before all its terms?
# - Does it run even where there are no terms?
# - Is every extra term the identity?
#
# Next: [09 Your own bug](09_your_own_bug.ipynb).
