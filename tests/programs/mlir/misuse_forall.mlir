module attributes {transform.with_named_sequence} {
  func.func @total(%a: tensor<4x8xi32>, %sum: tensor<4xi32>) -> tensor<4xi32> {
    %r = linalg.reduce {arith.addi} ins(%a : tensor<4x8xi32>) outs(%sum : tensor<4xi32>) dimensions = [1]
    return %r : tensor<4xi32>
  }
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.reduce"]} in %root : (!transform.any_op) -> !transform.any_op
    %r:2 = transform.structured.tile_using_forall %op num_threads [0, 2] : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
