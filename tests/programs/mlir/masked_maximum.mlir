module attributes {transform.with_named_sequence} {
  func.func @peak(%a: tensor<?x5xf32>, %top: tensor<?xf32>) -> tensor<?xf32> {
    %r = linalg.reduce {arith.maximumf} ins(%a : tensor<?x5xf32>) outs(%top : tensor<?xf32>) dimensions = [1]
    return %r : tensor<?xf32>
  }
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.reduce"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.structured.vectorize %op vector_sizes [4, 8] : !transform.any_op
    %f = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.apply_patterns to %f {
      transform.apply_patterns.vector.lower_multi_reduction lowering_strategy = "innerreduction"
    } : !transform.any_op
    transform.yield
  }
}
