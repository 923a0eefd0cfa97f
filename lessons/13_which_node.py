# %% [markdown]
# # 13 · Which node?
#
# Most people never write a loop for TVM. They give it a *model*, and one day its output is wrong.
# In about 50 minutes you will learn to:
#
# - find the first wrong node of a model;
# - tell a mistake of the importer from a mistake of a pass;
# - see when one tensor overwrites another that is still needed.
#
# This lesson needs the packages `onnx` and `onnxruntime`. `make` installs them.

# %% tags=["given"]
import numpy as np
from onnx import TensorProto, helper
from tvm import relax
from tvm.script import relax as R

import course
import kit

# %% [markdown]
# ## A wrong output
#
# A model is a *graph*. Each *node* applies one operator to whole tensors. This one, in the format
# ONNX, mixes the two channels of a tiny image, normalises the result, and drops what is negative.

# %%
nodes = [
    helper.make_node("Conv", ["image", "weights"], ["mixed"], name="mix"),
    helper.make_node("LayerNormalization", ["mixed", "scale"], ["normed"], name="norm", axis=1),
    helper.make_node("Relu", ["normed"], ["out"], name="keep"),
]
given = {
    "image": np.float32([[[[1, 5], [2, 7]], [[3, 0], [4, 1]]]]),
    "weights": np.float32([[1, 1], [1, -1]]).reshape(2, 2, 1, 1),
    "scale": np.arange(1, 9, dtype="float32").reshape(2, 2, 2),
}


def model(count=3):
    """The first `count` nodes. The output is what the last of them makes."""
    inputs = [helper.make_tensor_value_info(k, TensorProto.FLOAT, given[k].shape) for k in given]
    output = helper.make_tensor_value_info(nodes[count - 1].output[0], TensorProto.FLOAT, None)
    graph = helper.make_graph(nodes[:count], "tiny", inputs, [output])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)])


# %% [markdown]
# TVM's *importer*, `from_onnx`, turns the model into Relax, which is TVM's own language for graphs.
# Passes then change the Relax. `ConvertLayout` moves the channels to the last axis, where
# convolutions are often faster.


# %%
def channels_last(mod):
    return relax.transform.ConvertLayout({"relax.nn.conv2d": ["NHWC", "OHWI"]})(mod)


passes = {
    "ConvertLayout": channels_last,
    "DeadCodeElimination": lambda mod: relax.transform.DeadCodeElimination()(mod),
}
report = kit.check(model(), passes=passes, inputs=given)
report.figure("result")

# %% [markdown]
# ## Which node?
#
# **Predict.** The output is made by `keep`, and it is wrong. What does that say about `keep`?
#
# - **a.** `keep` is at fault.
# - **b.** `keep` is not at fault, since Relu is too simple to get wrong.
# - **c.** Nothing yet.

# %%
course.predict("last-node", "?")

# %% [markdown]
# Find out by hand. *Cut* the model after each node, so that this node makes the output.

# %%
cuts = {nodes[k].name: kit.check(model(k + 1), passes=passes, inputs=given) for k in range(3)}
{name: cut.verdict for name, cut in cuts.items()}

# %% [markdown]
# The kit makes the same cuts, and draws them.

# %%
report.figure("graph")

# %% [markdown] tags=["reveal"]
# `keep` is wrong only because its input is. **The node to blame is wrong although its inputs are
# right.** Here that is `norm`, and `report.operation` names it.

# %% [markdown]
# ## Which pass?
#
# **Predict.** Who made the mistake in `norm`?
#
# - **a.** The importer, since only it knows what LayerNormalization means.
# - **b.** `ConvertLayout`, although we asked it only about convolutions.
# - **c.** `DeadCodeElimination`, since it ran last.

# %%
course.predict("which-pass", "?")

# %% [markdown]
# Untick one pass at a time. Then tick both, and click the nodes of the graph to see their tensors.

# %%
kit.explore(report)

# %%
report.figure("why")

# %% [markdown] tags=["reveal"]
# With no passes the model is right, so the importer is not to blame. `ConvertLayout` carries the
# new layout on into the nodes after the convolution, to save moving the data back. It gives `norm`
# its data in the new order, but leaves `scale` in the old one. So a cell is multiplied by another
# cell's scale.
#
# **The node says where a mistake is, and the step says who made it.** A bug report needs both.

# %% [markdown]
# ## When it is the importer
#
# Who says what a model should give? The kit asks two other programs that run ONNX: onnxruntime and
# `onnx.reference`. It accuses TVM only where those two agree. In this case they do.

# %%
imported = kit.check("stretched-height")
print(imported)

# %% [markdown]
# Compare the node with its Relax. `axes` says that the third scale, 2, is for axis 3. The importer
# never read that attribute, and doubled axis 2.
#
# ## When every node is right
#
# Here is a function in Relax itself. Each line makes one tensor, and is one node.


# %%
@R.function
def main(x: R.Tensor((2, 3), "float32")):
    with R.dataflow():
        grown = R.exp(x)
        lifted = R.broadcast_to(grown, (1, 2, 3))  # the same six numbers, with one more axis
        square = R.multiply(lifted, lifted)
        out = R.subtract(square, grown)
        R.output(out)
    return out


# %% [markdown]
# `DataflowUseInplaceCalls` saves memory. If nothing reads a tensor again, it lets a node write its
# result over that tensor. That is called working *in place*.

# %%
in_place = {"DataflowUseInplaceCalls": relax.transform.DataflowUseInplaceCalls()}
shared = kit.check(main, passes=in_place)
shared.figure("result")

# %% [markdown]
# **Predict.** Every cell is 0. What has happened?
#
# - **a.** The subtraction never ran.
# - **b.** `square` was computed wrongly.
# - **c.** By the time of the subtraction, `grown` holds the same numbers as `square`.

# %%
course.predict("all-zero", "?")

# %% [markdown]
# A tensor's numbers are kept in a block of memory, its *storage*. Each grey band below is one
# storage, and time runs to the right. A tensor is *live* from its write to its last read. The first
# picture is after our pass. The second is after a pass that `tvm.compile` runs by itself.

# %%
shared.figure("storage", stage="DataflowUseInplaceCalls")

# %%
shared.figure("storage", stage="RewriteDataflowReshape")

# %% [markdown] tags=["reveal"]
# Our pass writes `square` over `lifted`. That is right, since `lifted` is a copy that nothing reads
# again. Then `RewriteDataflowReshape` sees that the copy only changes the shape. It makes `lifted`
# a *view*: a second name for the storage of `grown`. Now `square` overwrites `grown`.
#
# The subtraction is done correctly, on numbers that were right when they were made. **A tensor may
# be overwritten only if no later node reads it, under any of its names.**

# %% tags=["claim"]
assert (report.step, report.operation, report.cause) == ("ConvertLayout", "norm", "wrong-dataflow")
assert [x.verdict for x in cuts.values()] == ["right", "miscompiled", "miscompiled"]
assert report.without("ConvertLayout").verdict == "right"
assert (imported.step, imported.cause) == ("from_onnx", "wrong-shape")
assert shared.lowering_pass == "RewriteDataflowReshape"
assert not shared.outputs["result#0"].got.any()

# %% [markdown]
# ## Exercises
#
# **1. The first wrong node.** `graph` gives each node the list of the nodes that it reads.
# `is_wrong(name)` cuts the model after that node, and compares. The node `output` is wrong. Return
# a node that is wrong although all its inputs are right.


# %% tags=["stub"]
def first_wrong(graph, output, is_wrong):
    # For example: graph = {"mix": [], "norm": ["mix"], "keep": ["norm"]}
    return output


course.check("first-wrong", first_wrong)


# %% tags=["solution"]
def first_wrong(graph, output, is_wrong):
    for name in graph[output]:
        if is_wrong(name):
            return first_wrong(graph, name, is_wrong)
    return output


course.check("first-wrong", first_wrong)


# %% [markdown]
# **2. Who may share?** Number the nodes in the order in which they run. A tensor's life is a pair:
# the node that writes it, and the last node that reads it. Say whether two tensors may have one
# storage. Take care: a node such as a matmul must not write over what it is still reading.


# %% tags=["stub"]
def may_share(a, b):
    # For example: a = (1, 4) is written by node 1, and last read by node 4.
    return True


course.check("may-share", may_share)


# %% tags=["solution"]
def may_share(a, b):
    return a[1] < b[0] or b[1] < a[0]


course.check("may-share", may_share)


# %% [markdown]
# **3. A way round.** You cannot wait for the bug to be fixed. Change the function so that it gives
# the same result, and is right with `DataflowUseInplaceCalls`.


# %% tags=["stub"]
@R.function
def safe(x: R.Tensor((2, 3), "float32")):
    with R.dataflow():
        grown = R.exp(x)
        lifted = R.broadcast_to(grown, (1, 2, 3))
        square = R.multiply(lifted, lifted)
        out = R.subtract(square, grown)
        R.output(out)
    return out


course.check("way-round", safe)


# %% tags=["solution"]
@R.function
def safe(x: R.Tensor((2, 3), "float32")):
    with R.dataflow():
        grown = R.exp(x)
        lifted = R.broadcast_to(grown, (1, 2, 3))
        square = R.multiply(lifted, lifted)
        out = R.subtract(square, lifted)  # now the pass can see that these numbers are still needed
        R.output(out)
    return out


course.check("way-round", safe)

# %% [markdown]
# ## A mystery
#
# This function squares the top half of `x`, and subtracts that half. The nodes of its graph are not
# coloured. Click them to find the first wrong one, and look at the storage. Then give the step, the
# cause and a wrong cell, as in lesson 10.

# %%
halves = kit.mystery("reused-half")
halves

# %% tags=["solution"]
halves.answer(step="DataflowUseInplaceCalls", cause="wrong-dataflow", cell="result#0[0, 0]")

# %% [markdown] tags=["reveal"]
# `top` and `again` are two names for one item of the tuple `halves`. The pass finds no later read
# of the name `top`, and writes `square` over it. So `again` is wrong as soon as it is taken. It is
# the storage that is live or not, whatever its names.

# %% [markdown]
# ## What to remember
#
# - Cut the graph to find a node that is wrong although its inputs are right.
# - Then switch passes off. If it is wrong with none, read the node's attributes beside its Relax.
# - If the node's arithmetic is right, ask who else wrote to the storage of its inputs.
#
# `kit check model.onnx` does all this for a model of your own. `kit reduce model.onnx --out bug`
# cuts it down to the nodes that matter, and writes a report.
