"""A TOSA loop adds 1 to a tensor of zeros until its first cell reaches 3."""

from string import Template

import numpy as np

MODULE = Template("""\
!cells = tensor<1x3x5xi32>

func.func private @printMemrefI32(tensor<*xi32>)

func.func @main() {
  %c0 = arith.constant 0 : index
  %zeros = "tosa.const"() <{$value = dense<0> : !cells}> : () -> !cells
  %counted = tosa.while_loop (%x = %zeros) : (!cells) -> !cells {
    %three = "tosa.const"() <{$value = dense<3> : !cells}> : () -> !cells
    %below = tosa.greater %three, %x : (!cells, !cells) -> tensor<1x3x5xi1>
    %first = tensor.extract %below[%c0, %c0, %c0] : tensor<1x3x5xi1>
    %again = tensor.from_elements %first : tensor<i1>
    tosa.yield %again : tensor<i1>
  } do {
  ^body(%x: !cells):
    %one = "tosa.const"() <{$value = dense<1> : !cells}> : () -> !cells
    %next = tosa.add %x, %one : (!cells, !cells) -> !cells
    tosa.yield %next : !cells
  }
  %shown = tensor.cast %counted : !cells to tensor<*xi32>
  call @printMemrefI32(%shown) : (tensor<*xi32>) -> ()
  return
}
""")


def program(release):
    major = int(release.split(".")[0])
    return MODULE.substitute(value="values" if major >= 21 else "value")


def passes():
    return """
        tosa-to-scf
        func.func(tosa-to-linalg)
        tosa-to-arith
        tosa-to-tensor
        convert-scf-to-cf
        one-shot-bufferize{bufferize-function-boundaries}
        expand-strided-metadata
        convert-linalg-to-affine-loops
        func.func(affine-data-copy-generate{generate-dma=false fast-mem-space=0
                                            skip-non-unit-stride-loops})
    """


def reference():
    x = np.zeros((1, 3, 5), "int32")
    while x[0, 0, 0] < 3:
        x = x + 1
    return {"print#1": x}
