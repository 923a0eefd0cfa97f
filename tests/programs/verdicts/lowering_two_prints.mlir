func.func private @printMemrefI32(tensor<*xi32>)
func.func @main() {
  %k = arith.constant 1 : index
  %nine = arith.constant 9 : i32
  %old = arith.constant dense<[1, 2, 3]> : tensor<3xi32>
  %new = tensor.insert %nine into %old[%k] : tensor<3xi32>
  %u = tensor.cast %old : tensor<3xi32> to tensor<*xi32>
  call @printMemrefI32(%u) : (tensor<*xi32>) -> ()
  %v = tensor.cast %new : tensor<3xi32> to tensor<*xi32>
  call @printMemrefI32(%v) : (tensor<*xi32>) -> ()
  call @printMemrefI32(%v) : (tensor<*xi32>) -> ()
  return
}
