func.func @corner(%a: tensor<?x?xi32>, %b: tensor<?xi32>) -> (tensor<2x5xi32>, tensor<?x3xi32>) {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %s = tensor.extract_slice %a[1, 2] [2, 5] [1, 1] : tensor<?x?xi32> to tensor<2x5xi32>
  %n = tensor.dim %b, %c0 : tensor<?xi32>
  %rows = arith.divui %n, %c3 : index
  %e = tensor.expand_shape %b [[0, 1]] output_shape [%rows, 3] : tensor<?xi32> into tensor<?x3xi32>
  return %s, %e : tensor<2x5xi32>, tensor<?x3xi32>
}
