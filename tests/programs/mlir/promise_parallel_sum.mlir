module attributes {transform.with_named_sequence} {
  func.func @total(%a: tensor<8xi32>, %sum: tensor<i32>) -> tensor<i32> {
    %r = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> ()>], iterator_types = ["parallel"]}
        ins(%a : tensor<8xi32>) outs(%sum : tensor<i32>) {
    ^bb0(%x: i32, %s: i32):
      %n = arith.addi %x, %s : i32
      linalg.yield %n : i32
    } -> tensor<i32>
    return %r : tensor<i32>
  }
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.generic"]} in %root : (!transform.any_op) -> !transform.any_op
    %r:2 = transform.structured.tile_using_forall %op num_threads [2] : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
