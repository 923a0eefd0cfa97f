// RUN: mlir-opt %s --transform-interpreter
// Repeats a pattern of three cells along a row of eight.
func.func @repeat(%pattern: tensor<3xi32>) -> tensor<8xi32> {
  %empty = tensor.empty() : tensor<8xi32>
  %row = linalg.generic {
      indexing_maps = [affine_map<(i) -> (i mod 3)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]}
      ins(%pattern : tensor<3xi32>) outs(%empty : tensor<8xi32>) {
  ^bb0(%cell: i32, %unused: i32):
    linalg.yield %cell : i32
  } -> tensor<8xi32>
  return %row : tensor<8xi32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %generic = transform.structured.match ops{["linalg.generic"]} in %root : (!transform.any_op) -> !transform.any_op
    %tile, %loop = transform.structured.tile_using_for %generic tile_sizes [2] : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
