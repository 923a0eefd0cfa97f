"""An ONNX model that stretches the width of an image."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper


def program():
    constants = {
        "scales": np.array([1, 1, 2, 1], "float32"),
    }
    nodes = [
        helper.make_node("Tanh", ["x"], ["a"], name="squash"),
        helper.make_node("Resize", ["a", "", "scales"], ["b"], name="stretch", axes=[0, 1, 3, 2]),
        helper.make_node("Neg", ["b"], ["c"], name="negate"),
        helper.make_node("Add", ["c", "c"], ["y"], name="double"),
    ]
    graph = helper.make_graph(
        nodes,
        "stretched-height",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 1, 4, 4])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, [1, 1, 4, 8])],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=10)


def inputs():
    return {"x": np.random.default_rng(1).uniform(-2, 2, [1, 1, 4, 4]).astype("float32")}
