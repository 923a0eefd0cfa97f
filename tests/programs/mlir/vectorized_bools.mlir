module attributes {transform.with_named_sequence} {
  func.func @less(%a: tensor<2x8xi32>, %b: tensor<2x8xi32>, %o: tensor<2x8xi1>) -> tensor<2x8xi1> {
    %r = linalg.map ins(%a, %b : tensor<2x8xi32>, tensor<2x8xi32>) outs(%o : tensor<2x8xi1>) (%x: i32, %y: i32) {
      %t = arith.cmpi slt, %x, %y : i32
      linalg.yield %t : i1
    }
    return %r : tensor<2x8xi1>
  }
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.map"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.structured.vectorize %op : !transform.any_op
    transform.yield
  }
}
