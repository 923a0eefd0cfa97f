// RUN: mlir-opt %s --affine-loop-fusion --affine-scalrep
func.func @f(%A: memref<4x6xf32>, %C: memref<4x6xf32>) {
  %T = memref.alloc() : memref<4x6xf32>
  affine.for %i = 0 to 4 {
    affine.for %j = 0 to 6 {
      %a = affine.load %A[%i, %j] : memref<4x6xf32>
      %s = arith.mulf %a, %a : f32
      affine.store %s, %T[%i, %j] : memref<4x6xf32>
    }
  }
  affine.for %i = 0 to 4 {
    affine.for %j = 0 to 6 {
      %a = affine.load %T[%i, %j] : memref<4x6xf32>
      %s = arith.addf %a, %a : f32
      affine.store %s, %C[%i, %j] : memref<4x6xf32>
    }
  }
  memref.dealloc %T : memref<4x6xf32>
  return
}
