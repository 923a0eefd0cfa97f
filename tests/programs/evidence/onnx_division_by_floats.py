"""An integer division (flat index to row of 41) becomes a product with a float reciprocal."""

import numpy as np
from onnx import TensorProto as P
from onnx import helper as h
from onnx import numpy_helper as nh
from tvm.relax.frontend.onnx import from_onnx


def N(op, i, o, **k):
    return h.make_node(op, i.split(), [o], **k)


def model(new):
    nodes = (
        [N("Cast", "x", "f", to=P.FLOAT), N("Mul", "f r", "m"), N("Cast", "m", "y", to=P.INT32)]
        if new
        else [N("Cast", "x", "i", to=P.INT32), N("Div", "i d", "y")]
    )
    used = {i for n in nodes for i in n.input}
    init = [
        nh.from_array(np.array(v), k)
        for k, v in {"d": np.int32(41), "r": np.float32(1 / 41)}.items()
        if k in used
    ]
    g = h.make_graph(
        nodes,
        "g",
        [h.make_tensor_value_info("x", P.UINT16, [4, 64])],
        [h.make_tensor_value_info("y", P.INT32, [4, 64])],
        init,
    )
    return h.make_model(g, opset_imports=[h.make_opsetid("", 18)], ir_version=9)


def program():
    return model(False)


def passes():
    return {"rewrite": lambda mod: from_onnx(model(True))}
