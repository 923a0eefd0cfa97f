"""A parallel loop fills two outputs, and names the second one first."""

from string import Template

import numpy as np

MODULE = Template("""\
func.func @stack(%a: tensor<8x32xf32>, %b: tensor<8x32xf32>) -> ($type, $type) {
  %c8 = arith.constant 8 : index
  %c32 = arith.constant 32 : index
  %empty = tensor.empty($size) : $type
  %out:2 = scf.forall (%i) in (4) shared_outs(%first = %empty, %second = %empty)
      -> ($type, $type) {
    %row = arith.muli %i, %c8 : index
    scf.forall.in_parallel {
      tensor.parallel_insert_slice $one[%row, 0] [8, 32] [1, 1]
          : tensor<8x32xf32> into $type
      tensor.parallel_insert_slice $two[%row, 0] [8, 32] [1, 1]
          : tensor<8x32xf32> into $type
    }
  }
  return %out#0, %out#1 : $type, $type
}
""")


def program(in_order=False, static_shape=False):
    inserts = ["%a into %second", "%b into %first"]
    one, two = reversed(inserts) if in_order else inserts
    if static_shape:
        return MODULE.substitute(one=one, two=two, type="tensor<32x32xf32>", size="")
    return MODULE.substitute(one=one, two=two, type="tensor<?x32xf32>", size="%c32")


def passes():
    return "--canonicalize"


def inputs():
    ramp = np.arange(1, 257, dtype="float32").reshape(8, 32)
    return {"a": ramp, "b": -ramp}


def reference(a, b):
    return {"result#0": np.tile(b, (4, 1)), "result#1": np.tile(a, (4, 1))}
