"""An ONNX model that shrinks an image with antialiasing."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper


def program():
    constants = {
        "sizes": np.array([1, 1, 4, 4], "int64"),
    }
    nodes = [
        helper.make_node("Tanh", ["x"], ["a"], name="squash"),
        helper.make_node(
            "Resize", ["a", "", "", "sizes"], ["b"], name="shrink", mode="linear", antialias=1
        ),
        helper.make_node("Neg", ["b"], ["c"], name="negate"),
        helper.make_node("Add", ["c", "c"], ["y"], name="double"),
    ]
    graph = helper.make_graph(
        nodes,
        "ignored-antialias",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 1, 8, 8])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, [1, 1, 4, 4])],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=10)


def inputs():
    return {"x": np.random.default_rng(1).uniform(-2, 2, [1, 1, 8, 8]).astype("float32")}
