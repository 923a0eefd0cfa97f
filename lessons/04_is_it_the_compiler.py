# %% [markdown]
# # 04 · Is it really the compiler?
#
# After two miscompiles it is tempting to blame the compiler for every wrong number. Here are
# programs that were wrong before it touched them. In about 35 minutes you will learn to:
#
# - show that a program is wrong before any step;
# - choose inputs that bring a hidden fault out;
# - recognise a promise that a program makes and does not keep.
#
# The first comes from a [commit](https://github.com/uwsampl/SparseTIR/commit/8ae7b13) that mends
# some programs of SparseTIR, a fork of TVM for sparse arrays. We have written it as plain
# TensorIR.

# %% tags=["given"]
import tvm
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
# `W[relation] @ X[j]` over a row's edges is a layer of a neural network, an *RGCN*. In NumPy:
#
# ```python
# for i in range(n):
#     for e in range(indptr[i], indptr[i + 1]):
#         Y[i] += W[relation[e]] @ X[indices[e]]
# ```
#
# And as a TensorIR nest:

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
# Click a wrong cell, and see what it was made from. Then set `graph` to `tall`, for a different
# symptom. Last, tick `separate_sizes`, the commit's cure: one size for `X` and another for `Y`.

# %%
kit.explore("sparse-rgcn", graph="wide")

# %% [markdown] tags=["reveal"]
# An index is only a distance in memory, so the program reads what lies behind `X`. There are no
# steps to untick: the kit traces the source itself, and finds the bad read there. **A compiler owes
# nothing to a program that reads outside its buffers.** So the verdict is `source-at-fault`.

# %% [markdown]
# ## What the fix left
#
# A sum must start from zero. The store that sets it to zero is called its *init*. In the nest
# above, the init runs at a row's first edge. What if a row has no edges? Count the writes to `Y`.

# %%
empty = kit.check("sparse-rgcn", separate_sizes=True, empty_row=True)
course.writes(empty, "Y")

# %% [markdown]
# Nothing writes row 0, so it keeps whatever was in that memory.
#
# The program has a second, *heterogeneous* form. Each relation `r` keeps its own list of `rows`,
# and each listed row has its own edges, with a weight `A[e]`. In NumPy:
#
# ```python
# for r in range(relations):
#     for k in range(starts[r], starts[r + 1]):  # below, k is starts[r] + place
#         for e in range(indptr[k], indptr[k + 1]):
#             Y[rows[k]] += A[e] * W[r] @ X[indices[e]]
# ```

# %%
shared = kit.check("sparse-rgcn", separate_sizes=True, hetero=True, shared_row=True)
shared.figure("nest", stage="source")

# %% [markdown]
# In this input, row 1 has edges of both relations. So it is listed twice: there are five lists of
# edges for four rows.

# %%
shared.figure("result")

# %% [markdown]
# The row has a "first edge" in each relation, so the init runs twice and wipes out the first
# relation's sum. No access is out of bounds, and no cell is undefined. Only the reference, the
# NumPy twin, can show that this is not what the author meant.

# %% [markdown]
# ## A false promise
#
# Lesson 01 said that `T.reads` is a promise. Here is `window` again. Block `C` reads three cells of
# `B`, but its author has declared only one.


# %%
@T.prim_func(s_tir=True)
def window(A: T.Buffer((10,), "int32"), C: T.Buffer((8,), "int32")):
    # NumPy: B = A * 10, and C = B[:-2] + B[1:-1] + B[2:]
    B = T.sblock_alloc_buffer((10,), "int32")
    for i in range(10):
        with T.sblock("B"):
            v = T.axis.spatial(10, i)
            B[v] = A[v] * 10
    for i in range(8):
        with T.sblock("C"):
            v = T.axis.spatial(8, i)
            T.reads(B[v])  # false
            T.writes(C[v])
            C[v] = B[v] + B[v + 1] + B[v + 2]


def in_tiles(sch):
    tile, _ = sch.split(sch.get_loops("C")[0], [None, 4])
    sch.compute_at("B", tile)


# %% [markdown]
# `compute_at` believes the promise. It makes four cells of `B` for each tile, where six are read.

# %%
sch = tvm.s_tir.Schedule(window)
in_tiles(sch)
print(sch.mod["main"])

# %% [markdown]
# The step spoils the answer, but it did what it was told. **A broken promise is the program's
# fault.** The kit checks each promise against the trace of the source, before it blames a step.

# %%
promised = kit.check(window, in_tiles)
print(promised.verdict, promised.cause)
print(promised.summary)

# %% tags=["claim"]
assert rgcn.verdict == "right"
assert kit.check("sparse-rgcn", graph="wide").verdict == "source-at-fault"
assert course.writes(empty, "Y")[0].tolist() == [0, 0]
assert shared.outputs["Y"].differs.any(axis=1).tolist() == [False, True, False, False]
assert len(shared.inputs["rows"]) == 5
assert "ax0 in range(4)" in str(sch.mod)
assert (promised.verdict, promised.cause) == ("source-at-fault", "broken-promise")

# %% [markdown]
# ## Exercise
#
# **Start each sum once.** Here is the heterogeneous form, cut down to its fault. List `k` holds the
# terms `A[e]` of row `rows[k]`. A row may have several lists, or none, and a list may be empty.
# Make each `Y[i]` the sum of all its terms.


# %% tags=["stub"]
@T.prim_func(s_tir=True)
def gather(
    rows: T.Buffer((3,), "int32"),
    indptr: T.Buffer((4,), "int32"),
    A: T.Buffer((6,), "int32"),
    Y: T.Buffer((3,), "int32"),
):
    # wanted, in NumPy: Y = np.bincount(np.repeat(rows, np.diff(indptr)), A, minlength=3)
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


# %% [markdown]
# ## What to remember
#
# - Before you blame a step, check the source with no steps, against a reference.
# - Friendly inputs hide faults. Try unequal sizes, empty rows and repeats.
# - A compiler believes what a program declares. A false declaration is the program's bug.
#
# <a id="A-softmax-that-does-not-sum-to-one"></a><a id="Noise"></a><a id="Exercises"></a>
# Next: [04b Floats: a fault, or only rounding?](04b_floats.ipynb), on softmax and noise.
