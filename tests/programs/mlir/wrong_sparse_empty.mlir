#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>
func.func @product(%a: tensor<3x4xf32>, %b: tensor<4x2xf32>) -> tensor<3x2xf32> {
  %sa = sparse_tensor.convert %a : tensor<3x4xf32> to tensor<3x4xf32, #CSR>
  %sb = sparse_tensor.convert %b : tensor<4x2xf32> to tensor<4x2xf32, #CSR>
  %new = tensor.empty() : tensor<3x2xf32, #CSR>
  %p = linalg.matmul ins(%sa, %sb : tensor<3x4xf32, #CSR>, tensor<4x2xf32, #CSR>) outs(%new : tensor<3x2xf32, #CSR>) -> tensor<3x2xf32, #CSR>
  %d = sparse_tensor.convert %p : tensor<3x2xf32, #CSR> to tensor<3x2xf32>
  return %d : tensor<3x2xf32>
}
