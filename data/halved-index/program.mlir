// RUN: mlir-opt %s --transform-interpreter
// Stretches a row of three cells to six, by taking each twice.
func.func @stretch(%short: tensor<3xi32>) -> tensor<6xi32> {
  %empty = tensor.empty() : tensor<6xi32>
  %long = linalg.generic {
      indexing_maps = [affine_map<(i) -> (i floordiv 2)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]}
      ins(%short : tensor<3xi32>) outs(%empty : tensor<6xi32>) {
  ^bb0(%cell: i32, %unused: i32):
    linalg.yield %cell : i32
  } -> tensor<6xi32>
  return %long : tensor<6xi32>
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %generic = transform.structured.match ops{["linalg.generic"]} in %root : (!transform.any_op) -> !transform.any_op
    %tile, %loop = transform.structured.tile_using_for %generic tile_sizes [3] : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
