# %% [markdown]
# # 04 · Is it really the compiler?
#
# After two miscompiles it is tempting to blame the compiler for every wrong number. Here are three
# in which it is innocent. In about 45 minutes you will learn to:
#
# - show that a program is wrong before any step;
# - choose inputs that bring a hidden fault out;
# - tell rounding from a bug.
#
# The first two come from a [commit](https://github.com/uwsampl/SparseTIR/commit/8ae7b13) that mends
# some programs of SparseTIR, a fork of TVM for sparse arrays. We have written them as plain
# TensorIR.

# %% tags=["given"]
import numpy as np
from scipy.sparse import csr_array
from tvm.script import tirx as T

import course
import kit

# %% [markdown]
# ## A graph that was not square
#
# A *sparse* matrix is mostly zeros, so only the other entries are stored. The usual form is *CSR*,
# compressed sparse rows. `indices` lists each entry's column, row after row. Row `i` has the
# entries from `indptr[i]` up to `indptr[i + 1]`.

# %%
graph = csr_array([[1, 0, 1, 0], [0, 0, 0, 1], [1, 1, 0, 1]])
graph.indptr, graph.indices

# %% [markdown]
# Read it as a graph: an entry in row `i` and column `j` is an *edge* that brings `X[j]` to `Y[i]`.
# Each edge has a kind, called its *relation*, and each relation a weight matrix `W`. The sum of
# `W[relation] @ X[j]` over a row's edges is a layer of a neural network, an *RGCN*.

# %%
rgcn = kit.check("sparse-rgcn", graph="square")
rgcn.figure("nest", stage="source")

# %% [markdown]
# `e` walks along the edges of row `i`, and `o` and `f` do the product with `W`. The program has one
# size, `n`, for the rows of both `X` and `Y`; here it is 4. On a square graph it is right.

# %%
rgcn.verdict

# %% [markdown]
# **Predict.** Now the graph has 4 rows and 6 columns. TVM checks each array's shape at the call, so
# the caller cuts `X` to `n` = 4 rows. What happens at an edge from column 5?
#
# - **a.** TVM raises an error, as NumPy would.
# - **b.** The edge counts as zero.
# - **c.** The program reads whatever lies behind `X` in memory.

# %%
course.predict("past-the-end", "?")

# %% [markdown]
# Look at the reads past the end. Then set `graph` to `tall`, for a different symptom: rows that are
# missing. Last, tick `separate_sizes`, the commit's cure: one size for `X` and another for `Y`.

# %%
kit.explore("sparse-rgcn", graph="wide")

# %% [markdown]
# There are no steps to untick. The kit traces the source itself, with no help from TVM's passes,
# and finds the bad read there. **A compiler owes nothing to a program that reads outside its
# buffers.** Hence the verdict `source-at-fault`.
#
# ## What the fix left
#
# A sum must start from zero, and the store that sees to it is called its *init*. In the nest above,
# the init runs at a row's first edge. What if there is no first edge?

# %%
empty = kit.check("sparse-rgcn", separate_sizes=True, empty_row=True)
course.writes(empty, "Y")

# %% [markdown]
# Nothing writes row 0. The program has a second, *heterogeneous* form, in which each relation `r`
# keeps its own list of `rows`, and each listed row its own edges, with a weight `A[e]`.
# `starts[r] + place` is the position of a row in those lists.

# %%
shared = kit.check("sparse-rgcn", separate_sizes=True, hetero=True, shared_row=True)
shared.figure("nest", stage="source")

# %% [markdown]
# In this input, row 1 has edges of both relations. So it is listed twice, and the pattern on the
# right has five lists for four rows.

# %%
shared.figure("result")

# %% [markdown]
# The row has a "first edge" in each relation, so the init runs twice and wipes out the first
# relation's sum. No access is out of bounds, and no cell is undefined. Only a *reference*, a second
# opinion in NumPy, can show that this is not what the author meant.
#
# ## A softmax that does not sum to one
#
# *Softmax* turns a row into positive numbers that sum to 1: `exp(a) / sum(exp(a))`. To keep `exp`
# in range, one first subtracts the row's maximum from each `a`. That cancels out in the division.

# %%
softmax = kit.check("sparse-softmax")
softmax.figure("nest", stage="source")

# %%
softmax.inputs["A"].reshape(2, 3).tolist()

# %% [markdown]
# **Predict.** The second row lies below −100000, where the search for the maximum starts. The
# commit starts it at the lowest `float32` instead. Which rows are right after that?
#
# - **a.** Both
# - **b.** Only the first, which never needed the fix
# - **c.** Neither

# %%
course.predict("softmax-fix", "?")

# %%
with np.printoptions(precision=3, suppress=True):
    print("expected      ", softmax.outputs["Y"].expected)
    print("at first      ", softmax.outputs["Y"].got)
    fixed = kit.check("sparse-softmax", lowest_init=True)
    print("after the fix ", fixed.outputs["Y"].got)

# %% [markdown]
# The NaNs were 0 / 0, and they are gone. But a second fault remains, and the first row shows it.
# Its results are too large, all by the same factor.

# %%
ratio = fixed.outputs["Y"].got[:3] / fixed.outputs["Y"].expected[:3]
np.log(ratio).round(3)

# %% [markdown]
# The factor is `exp(3)`, and 3 is that row's maximum. You will mend it in exercise 2.
#
# ## Noise
#
# A `float32` keeps about seven digits, and each addition rounds. So the order of a sum matters.

# %%
big, one = np.float32(1e8), np.float32(1)
float((big + one) - big), float((big - big) + one)

# %% [markdown]
# Schedules regroup sums on purpose. This one adds a row as four partial sums, with a step that
# lesson 08 will explain. `T.axis.reduce` marks the axis that is summed over.


# %%
@T.prim_func(s_tir=True)
def total(A: T.Buffer((64,), "float32"), S: T.Buffer((1,), "float32")):
    for k in range(64):
        with T.sblock("S"):
            vk = T.axis.reduce(64, k)
            with T.init():
                S[0] = T.float32(0)
            S[0] = S[0] + A[vk]


def four_sums(sch):
    (k,) = sch.get_loops("S")
    sch.rfactor(sch.split(k, [None, 4])[1], 0)


tenths = {"A": np.full(64, 0.1, "float32")}
noisy = kit.check(total, four_sums, inputs=tenths)
print(noisy.outputs["S"].expected, noisy.outputs["S"].got, noisy.verdict)

# %% [markdown]
# The two differ, neither is exactly 6.4, and the verdict is `right`. The trace works out how much
# rounding error the source's own arithmetic can gather, and the kit allows a small multiple of
# that. Demand equality, with a relative and an absolute tolerance of 0, and you get a false alarm.

# %%
strict = kit.check(total, four_sums, inputs=tenths, rtol=0, atol=0)
strict.verdict

# %% [markdown]
# When in doubt, try small whole numbers, which floats add exactly. Noise goes away, and a lost or
# doubled term does not.

# %%
whole = {"A": np.arange(1, 65, dtype="float32")}
exact = kit.check(total, four_sums, inputs=whole, rtol=0, atol=0)
exact.verdict

# %% tags=["claim"]
assert [x.verdict for x in (rgcn, noisy, exact, strict)] == ["right"] * 3 + ["miscompiled"]
assert course.writes(empty, "Y")[0].tolist() == [0, 0]
assert shared.outputs["Y"].differs.any(axis=1).tolist() == [False, True, False, False]
assert fixed.outputs["Y"].wrong == 6
assert np.allclose(np.log(ratio), 3)
assert np.float32(6.4) not in (noisy.outputs["S"].expected[0], noisy.outputs["S"].got[0])

# %% [markdown]
# ## Exercises
#
# **1. Start each sum once.** Here is the heterogeneous form, cut down to its fault. List `k` holds
# the terms `A[e]` of row `rows[k]`. A row may have two lists, or none. Make each `Y[i]` the sum of
# all its terms.


# %% tags=["stub"]
@T.prim_func(s_tir=True)
def gather(
    rows: T.Buffer((3,), "int32"),
    indptr: T.Buffer((4,), "int32"),
    A: T.Buffer((6,), "int32"),
    Y: T.Buffer((3,), "int32"),
):
    for k in range(3):
        for e in range(indptr[k], indptr[k + 1]):
            if e == indptr[k]:
                Y[rows[k]] = 0
            Y[rows[k]] = Y[rows[k]] + A[e]


course.check("init-once", gather)


# %% tags=["solution"]
@T.prim_func(s_tir=True)
def gather(
    rows: T.Buffer((3,), "int32"),
    indptr: T.Buffer((4,), "int32"),
    A: T.Buffer((6,), "int32"),
    Y: T.Buffer((3,), "int32"),
):
    for i in range(3):
        Y[i] = 0
    for k in range(3):
        for e in range(indptr[k], indptr[k + 1]):
            Y[rows[k]] = Y[rows[k]] + A[e]


course.check("init-once", gather)


# %% tags=["mistake"] says="Y[0]"
@T.prim_func(s_tir=True)
def gather(
    rows: T.Buffer((3,), "int32"),
    indptr: T.Buffer((4,), "int32"),
    A: T.Buffer((6,), "int32"),
    Y: T.Buffer((3,), "int32"),
):
    for k in range(3):
        Y[rows[k]] = 0
    for k in range(3):
        for e in range(indptr[k], indptr[k + 1]):
            Y[rows[k]] = Y[rows[k]] + A[e]


course.check("init-once", gather)

# %% [markdown]
# **2. Finish the fix.** This is the softmax of one row, as the commit left it. Make it right for
# ordinary, very low and very high rows.


# %% tags=["stub"]
@T.prim_func(s_tir=True)
def one_row(A: T.Buffer((3,), "float32"), Y: T.Buffer((3,), "float32")):
    peak = T.sblock_alloc_buffer((1,), "float32")
    total = T.sblock_alloc_buffer((1,), "float32")
    peak[0] = T.min_value("float32")
    for e in range(3):
        peak[0] = T.max(peak[0], A[e])
    total[0] = T.float32(0)
    for e in range(3):
        total[0] = total[0] + T.exp(A[e] - peak[0])
    for e in range(3):
        Y[e] = T.exp(A[e]) / total[0]


course.check("softmax", one_row)


# %% tags=["solution"]
@T.prim_func(s_tir=True)
def one_row(A: T.Buffer((3,), "float32"), Y: T.Buffer((3,), "float32")):
    peak = T.sblock_alloc_buffer((1,), "float32")
    total = T.sblock_alloc_buffer((1,), "float32")
    peak[0] = T.min_value("float32")
    for e in range(3):
        peak[0] = T.max(peak[0], A[e])
    total[0] = T.float32(0)
    for e in range(3):
        total[0] = total[0] + T.exp(A[e] - peak[0])
    for e in range(3):
        Y[e] = T.exp(A[e] - peak[0]) / total[0]  # the same shift as in the sum


course.check("softmax", one_row)


# %% tags=["mistake"] says="-200000"
@T.prim_func(s_tir=True)
def one_row(A: T.Buffer((3,), "float32"), Y: T.Buffer((3,), "float32")):
    for e in range(3):
        Y[e] = T.exp(A[e]) / (T.exp(A[0]) + T.exp(A[1]) + T.exp(A[2]))


course.check("softmax", one_row)

# %% [markdown]
# ## What to remember
#
# - Before you blame a step, check the source with no steps, against a reference.
# - Friendly inputs hide faults. Try unequal sizes, empty rows, repeats and extreme values.
# - A fix mends the fault that someone saw. Check again after it.
# - A difference in the last digits of a regrouped sum is noise.
#
# Next: [05 Two outputs swapped](05_two_outputs_swapped.ipynb).
