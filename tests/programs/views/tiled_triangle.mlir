// RUN: mlir-opt %s --affine-loop-tile="tile-size=8"
func.func @syrk(%A: memref<32x32xf32>, %C: memref<32x32xf32>) {
  affine.for %i = 0 to 32 {
    affine.for %j = 0 to 32 {
      affine.for %k = 0 to 32 {
        affine.if affine_set<(i, j) : (i - j >= 0)>(%i, %j) {
          %a = affine.load %A[%i, %k] : memref<32x32xf32>
          %b = affine.load %A[%j, %k] : memref<32x32xf32>
          %c = affine.load %C[%i, %j] : memref<32x32xf32>
          %p = arith.mulf %a, %b : f32
          %s = arith.addf %c, %p : f32
          affine.store %s, %C[%i, %j] : memref<32x32xf32>
        }
      }
    }
  }
  return
}
