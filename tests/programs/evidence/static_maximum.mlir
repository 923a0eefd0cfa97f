// The scratch of an abs-max becomes a global that is never reset.
// -----// IR Dump Before Rewrite (rewrite) //----- //
module {
func.func @f(%x: memref<64xf32>, %y: memref<64xf32>) {
  %t = memref.alloca() : memref<1xf32>
  %z = arith.constant 0.0 : f32
  affine.store %z, %t[0] : memref<1xf32>
  affine.for %i = 0 to 64 {
    %v = affine.load %x[%i] : memref<64xf32>
    %a = math.absf %v : f32
    %s = affine.load %t[0] : memref<1xf32>
    %r = arith.maximumf %s, %a : f32
    affine.store %r, %t[0] : memref<1xf32>
  }
  affine.for %i = 0 to 64 {
    %v = affine.load %x[%i] : memref<64xf32>
    %s = affine.load %t[0] : memref<1xf32>
    %r = arith.divf %v, %s : f32
    affine.store %r, %y[%i] : memref<64xf32>
  }
  return
}
}
// -----// IR Dump After Rewrite (rewrite) //----- //
module {
memref.global "private" @amax : memref<1xf32> = dense<0.0>
func.func @f(%x: memref<64xf32>, %y: memref<64xf32>) {
  %t = memref.get_global @amax : memref<1xf32>
  affine.for %i = 0 to 64 {
    %v = affine.load %x[%i] : memref<64xf32>
    %a = math.absf %v : f32
    %s = affine.load %t[0] : memref<1xf32>
    %r = arith.maximumf %s, %a : f32
    affine.store %r, %t[0] : memref<1xf32>
  }
  affine.for %i = 0 to 64 {
    %v = affine.load %x[%i] : memref<64xf32>
    %s = affine.load %t[0] : memref<1xf32>
    %r = arith.divf %v, %s : f32
    affine.store %r, %y[%i] : memref<64xf32>
  }
  return
}
}
