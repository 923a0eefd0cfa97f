// Adds up each value times its position, with the sum split in three.
module attributes {transform.with_named_sequence} {
  func.func @moment(%v: tensor<6xi64>) -> tensor<i64> {
    %zero = arith.constant dense<0> : tensor<i64>
    %m = linalg.generic {indexing_maps = [affine_map<(p) -> (p)>, affine_map<(p) -> ()>], iterator_types = ["reduction"]}
        ins(%v : tensor<6xi64>) outs(%zero : tensor<i64>) {
    ^bb0(%x: i64, %sum: i64):
      %p = linalg.index 0 : index
      %w = arith.index_cast %p : index to i64
      %t = arith.muli %w, %x : i64
      %n = arith.addi %t, %sum : i64
      linalg.yield %n : i64
    } -> tensor<i64>
    return %m : tensor<i64>
  }
  func.func @main() {
    %v = arith.constant dense<[1, 2, 3, 4, 5, 6]> : tensor<6xi64>
    %m = call @moment(%v) : (tensor<6xi64>) -> tensor<i64>
    %x = tensor.extract %m[] : tensor<i64>
    vector.print %x : i64
    return
  }
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %g = transform.structured.match ops{["linalg.generic"]} in %root : (!transform.any_op) -> !transform.any_op
    %r:4 = transform.structured.split_reduction %g {split_factor = 3, insert_split_dimension = 0} : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}
