#S = #sparse_tensor.encoding<{ map = (k) -> (k : compressed) }>
func.func @main() {
  %i = arith.constant 2 : index
  %given = arith.constant dense<[5.0, 0.0, 2.0]> : tensor<3xf64>
  %sparse = sparse_tensor.convert %given : tensor<3xf64> to tensor<3xf64, #S>
  %dense = sparse_tensor.convert %sparse : tensor<3xf64, #S> to tensor<3xf64>
  %x = tensor.extract %dense[%i] : tensor<3xf64>
  vector.print %x : f64
  bufferization.dealloc_tensor %sparse : tensor<3xf64, #S>
  bufferization.dealloc_tensor %dense : tensor<3xf64>
  return
}
