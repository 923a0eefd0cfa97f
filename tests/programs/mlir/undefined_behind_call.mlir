func.func private @set(%t: tensor<3xi64>, %x: i64) -> tensor<3xi64> {
  %i = arith.constant 2 : index
  %r = tensor.insert %x into %t[%i] : tensor<3xi64>
  return %r : tensor<3xi64>
}
func.func private @main() {
  %i = arith.constant 2 : index
  %five = arith.constant 5 : i64
  %blank = tensor.empty() : tensor<3xi64>
  %set = call @set(%blank, %five) : (tensor<3xi64>, i64) -> tensor<3xi64>
  %new = tensor.extract %set[%i] : tensor<3xi64>
  %old = tensor.extract %blank[%i] : tensor<3xi64>
  vector.print %new : i64
  vector.print %old : i64
  return
}
