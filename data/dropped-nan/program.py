"""An ONNX model that caps a square root."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper


def program():
    constants = {
        "cap": np.full(4, 2.5, "float32"),
    }
    nodes = [
        helper.make_node("Sqrt", ["x"], ["a"], name="root"),
        helper.make_node("Min", ["a", "cap"], ["b"], name="smaller"),
        helper.make_node("Neg", ["b"], ["y"], name="negate"),
    ]
    graph = helper.make_graph(
        nodes,
        "dropped-nan",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [4])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, [4])],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=10)


def inputs():
    return {"x": np.array([4, -1, 9, 1], "float32")}
