func.func @main() {
  %i = arith.constant 1 : index
  %v = "tosa.const"() {values = dense<3> : tensor<4xi32>} : () -> tensor<4xi32>
  %by = "tosa.const"() {values = dense<35> : tensor<4xi32>} : () -> tensor<4xi32>
  %r = tosa.logical_left_shift %v, %by : (tensor<4xi32>, tensor<4xi32>) -> tensor<4xi32>
  %x = tensor.extract %r[%i] : tensor<4xi32>
  vector.print %x : i32
  return
}
