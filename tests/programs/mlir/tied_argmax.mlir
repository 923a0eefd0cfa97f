module attributes {transform.with_named_sequence} {
  func.func @argmax(%a: tensor<3x4xi32>, %top: tensor<i32>, %at: tensor<index>) -> (tensor<i32>, tensor<index>) {
    %r:2 = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> ()>, affine_map<(i, j) -> ()>], iterator_types = ["reduction", "reduction"]}
        ins(%a : tensor<3x4xi32>) outs(%top, %at : tensor<i32>, tensor<index>) {
    ^bb0(%x: i32, %best: i32, %where: index):
      %i = linalg.index 0 : index
      %more = arith.cmpi sgt, %x, %best : i32
      %new = arith.select %more, %x, %best : i32
      %row = arith.select %more, %i, %where : index
      linalg.yield %new, %row : i32, index
    } -> (tensor<i32>, tensor<index>)
    return %r#0, %r#1 : tensor<i32>, tensor<index>
  }
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.generic"]} in %root : (!transform.any_op) -> !transform.any_op
    %r = transform.structured.interchange %op iterator_interchange = [1, 0] : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
