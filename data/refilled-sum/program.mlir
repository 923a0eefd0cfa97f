// RUN: mlir-opt %s --transform-interpreter
// The sum of each row, starting from zero.
func.func @totals(%table: tensor<2x4xi32>) -> tensor<2xi32> {
  %zero = arith.constant 0 : i32
  %empty = tensor.empty() : tensor<2xi32>
  %zeros = linalg.fill ins(%zero : i32) outs(%empty : tensor<2xi32>) -> tensor<2xi32>
  %sums = linalg.reduce { arith.addi } ins(%table : tensor<2x4xi32>) outs(%zeros : tensor<2xi32>) dimensions = [1]
  return %sums : tensor<2xi32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %sum = transform.structured.match ops{["linalg.reduce"]} in %root : (!transform.any_op) -> !transform.any_op
    %tile, %rows, %halves = transform.structured.fuse %sum [1, 2] : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
