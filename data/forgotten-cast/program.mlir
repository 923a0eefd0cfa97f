// RUN: mlir-opt %s --transform-interpreter
// A product of two matrices of unsigned bytes.
func.func @product(%left: tensor<2x3xi8>, %right: tensor<3x2xi8>) -> tensor<2x2xi32> {
  %zeros = arith.constant dense<0> : tensor<2x2xi32>
  %sums = linalg.matmul {cast = #linalg.type_fn<cast_unsigned>}
      ins(%left, %right : tensor<2x3xi8>, tensor<3x2xi8>) outs(%zeros : tensor<2x2xi32>) -> tensor<2x2xi32>
  return %sums : tensor<2x2xi32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!transform.any_op) -> !transform.any_op
    %generic = transform.structured.generalize %matmul : (!transform.any_op) -> !transform.any_op
    %named = transform.structured.specialize %generic : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
