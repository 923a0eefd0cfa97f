// Pads a signal with -1 on both sides, then doubles every cell.
#each = affine_map<(k) -> (k)>
func.func private @printMemrefI32(tensor<*xi32>)

func.func @main() {
  %signal = arith.constant dense<[4, 5, 6]> : tensor<3xi32>
  %edge = arith.constant -1 : i32
  %framed = tensor.pad %signal low[1] high[2] {
  ^bb0(%k: index):
    tensor.yield %edge : i32
  } : tensor<3xi32> to tensor<6xi32>
  %room = tensor.empty() : tensor<6xi32>
  %twice = linalg.generic {indexing_maps = [#each, #each], iterator_types = ["parallel"]}
      ins(%framed : tensor<6xi32>) outs(%room : tensor<6xi32>) {
  ^bb0(%x: i32, %unused: i32):
    %y = arith.addi %x, %x : i32
    linalg.yield %y : i32
  } -> tensor<6xi32>
  %shown = tensor.cast %twice : tensor<6xi32> to tensor<*xi32>
  call @printMemrefI32(%shown) : (tensor<*xi32>) -> ()
  return
}
