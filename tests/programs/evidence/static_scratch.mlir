// A zero-filled scratch becomes a zero-initialised global: the second call is wrong.
// -----// IR Dump Before Rewrite (rewrite) //----- //
module {
func.func @f(%x: memref<8x16xf32>, %y: memref<16xf32>) {
  %t = memref.alloca() : memref<16xf32>
  %z = arith.constant 0.0 : f32
  affine.for %j = 0 to 16 {
    affine.store %z, %t[%j] : memref<16xf32>
  }
  affine.for %i = 0 to 8 {
    affine.for %j = 0 to 16 {
      %v = affine.load %x[%i, %j] : memref<8x16xf32>
      %s = affine.load %t[%j] : memref<16xf32>
      %r = arith.addf %s, %v : f32
      affine.store %r, %t[%j] : memref<16xf32>
    }
  }
  affine.for %j = 0 to 16 {
    %s = affine.load %t[%j] : memref<16xf32>
    affine.store %s, %y[%j] : memref<16xf32>
  }
  return
}
}
// -----// IR Dump After Rewrite (rewrite) //----- //
module {
memref.global "private" @acc : memref<16xf32> = dense<0.0>
func.func @f(%x: memref<8x16xf32>, %y: memref<16xf32>) {
  %t = memref.get_global @acc : memref<16xf32>
  affine.for %i = 0 to 8 {
    affine.for %j = 0 to 16 {
      %v = affine.load %x[%i, %j] : memref<8x16xf32>
      %s = affine.load %t[%j] : memref<16xf32>
      %r = arith.addf %s, %v : f32
      affine.store %r, %t[%j] : memref<16xf32>
    }
  }
  affine.for %j = 0 to 16 {
    %s = affine.load %t[%j] : memref<16xf32>
    affine.store %s, %y[%j] : memref<16xf32>
  }
  return
}
}
