// The negative of a matrix product, written as a linalg.generic.
func.func private @printMemrefF32(tensor<*xf32>)

func.func @main() {
  %left = arith.constant dense<[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]> : tensor<2x3xf32>
  %right = arith.constant dense<[[1.0, 0.0], [0.0, 1.0], [1.0, 1.0]]> : tensor<3x2xf32>
  %zeros = arith.constant dense<0.0> : tensor<2x2xf32>
  %minus = linalg.generic {
      indexing_maps = [affine_map<(r, c, k) -> (r, k)>, affine_map<(r, c, k) -> (k, c)>, affine_map<(r, c, k) -> (r, c)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%left, %right : tensor<2x3xf32>, tensor<3x2xf32>) outs(%zeros : tensor<2x2xf32>) {
  ^bb0(%l: f32, %r: f32, %sofar: f32):
    %term = arith.mulf %l, %r : f32
    %flipped = arith.negf %term : f32
    %next = arith.addf %sofar, %flipped : f32
    linalg.yield %next : f32
  } -> tensor<2x2xf32>
  %shown = tensor.cast %minus : tensor<2x2xf32> to tensor<*xf32>
  call @printMemrefF32(%shown) : (tensor<*xf32>) -> ()
  return
}
