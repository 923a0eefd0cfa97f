"""An ONNX model that uses the running mean of a batch norm in training."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper


def program():
    constants = {
        "scale": np.ones(3, "float32"),
        "bias": np.zeros(3, "float32"),
        "mean": np.array([1, 2, 3], "float32"),
        "var": np.ones(3, "float32"),
    }
    nodes = [
        helper.make_node("Tanh", ["x"], ["a"], name="squash"),
        helper.make_node(
            "BatchNormalization",
            ["a", "scale", "bias", "mean", "var"],
            ["normed", "b", "new_var"],
            name="norm",
            training_mode=1,
            momentum=0.75,
        ),
        helper.make_node("Neg", ["b"], ["c"], name="negate"),
        helper.make_node("Add", ["c", "c"], ["y"], name="double"),
    ]
    graph = helper.make_graph(
        nodes,
        "swapped-momentum",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [2, 3, 2])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, [3])],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=10)


def inputs():
    return {"x": np.random.default_rng(1).uniform(-2, 2, [2, 3, 2]).astype("float32")}
