// RUN: mlir-opt %s --affine-super-vectorize="virtual-vector-size=4"
func.func @scale(%A: memref<4x10xf32>, %s: memref<4xf32>, %B: memref<4x10xf32>) {
  affine.for %i = 0 to 4 {
    affine.for %j = 0 to 10 {
      %a = affine.load %A[%i, %j] : memref<4x10xf32>
      %b = affine.load %s[%i] : memref<4xf32>
      %p = arith.mulf %a, %b : f32
      affine.store %p, %B[%i, %j] : memref<4x10xf32>
    }
  }
  return
}
