#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>
func.func @product(%a: tensor<3x4xf32>, %b: tensor<4x6xf32>, %c: tensor<3x6xf32>) -> tensor<3x6xf32> {
  %s = sparse_tensor.convert %a : tensor<3x4xf32> to tensor<3x4xf32, #CSR>
  %p = linalg.matmul ins(%s, %b : tensor<3x4xf32, #CSR>, tensor<4x6xf32>) outs(%c : tensor<3x6xf32>) -> tensor<3x6xf32>
  return %p : tensor<3x6xf32>
}
