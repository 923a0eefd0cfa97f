func.func @f(%a: tensor<1x4x3xf32>, %b: tensor<1x4x3xf32>) -> (tensor<1x4xi32>, tensor<1x1x3xf32>) {
  %s = tosa.add %a, %b : (tensor<1x4x3xf32>, tensor<1x4x3xf32>) -> tensor<1x4x3xf32>
  %g = tosa.sigmoid %s : (tensor<1x4x3xf32>) -> tensor<1x4x3xf32>
  %i = tosa.argmax %s {axis = 2 : i32} : (tensor<1x4x3xf32>) -> tensor<1x4xi32>
  %r = tosa.reduce_sum %g {axis = 1 : i32} : (tensor<1x4x3xf32>) -> tensor<1x1x3xf32>
  return %i, %r : tensor<1x4xi32>, tensor<1x1x3xf32>
}
