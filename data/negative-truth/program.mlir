// Casts true to an integer, which is 1.
func.func @main() {
  %i = arith.constant 0 : index
  %t = "tosa.const"() {values = dense<true> : tensor<3xi1>} : () -> tensor<3xi1>
  %n = tosa.cast %t : (tensor<3xi1>) -> tensor<3xi32>
  %x = tensor.extract %n[%i] : tensor<3xi32>
  vector.print %x : i32
  return
}
