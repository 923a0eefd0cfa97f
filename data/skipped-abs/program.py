"""An ONNX model with a ReduceL1 over no axes."""

import numpy as np
from onnx import TensorProto, helper


def program():
    nodes = [
        helper.make_node("Tanh", ["x"], ["a"], name="squash"),
        helper.make_node("ReduceL1", ["a"], ["b"], name="norm", noop_with_empty_axes=1),
        helper.make_node("Neg", ["b"], ["c"], name="negate"),
        helper.make_node("Add", ["c", "c"], ["y"], name="double"),
    ]
    graph = helper.make_graph(
        nodes,
        "skipped-abs",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [2, 3])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, [2, 3])],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=10)


def inputs():
    return {"x": np.random.default_rng(1).uniform(-2, 2, [2, 3]).astype("float32")}
