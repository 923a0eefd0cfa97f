func.func @main() {
  %i = arith.constant 2 : index
  %five = arith.constant 5 : i64
  %blank = tensor.empty() : tensor<3xi64>
  %set = tensor.insert %five into %blank[%i] : tensor<3xi64>
  %new = tensor.extract %set[%i] : tensor<3xi64>
  %old = tensor.extract %blank[%i] : tensor<3xi64>
  vector.print %new : i64
  vector.print %old : i64
  return
}
