#S = #sparse_tensor.encoding<{ map = (k) -> (k : compressed) }>
func.func @main() {
  %d = arith.constant dense<[5, 0, 2]> : tensor<3xi64>
  %z = arith.constant dense<0> : tensor<i64>
  %v = sparse_tensor.convert %d : tensor<3xi64> to tensor<3xi64, #S>
  %r = linalg.generic {indexing_maps = [affine_map<(k) -> (k)>, affine_map<(k) -> ()>], iterator_types = ["reduction"]}
      ins(%v : tensor<3xi64, #S>) outs(%z : tensor<i64>) {
  ^bb0(%e: i64, %s: i64):
    %n = arith.addi %e, %s : i64
    linalg.yield %n : i64
  } -> tensor<i64>
  %x = tensor.extract %r[] : tensor<i64>
  vector.print %x : i64
  return
}
