// The dequantized copy of int8 weights is made on the first call only.
// -----// IR Dump Before Rewrite (rewrite) //----- //
module {
func.func @f(%x: memref<8xf32>, %w: memref<8x8xi8>, %y: memref<8xf32>) {
  affine.for %i = 0 to 8 {
    %z = arith.constant 0.0 : f32
    %s = affine.for %j = 0 to 8 iter_args(%a = %z) -> f32 {
      %u = affine.load %x[%j] : memref<8xf32>
      %q = affine.load %w[%j, %i] : memref<8x8xi8>
      %v = arith.sitofp %q : i8 to f32
      %p = arith.mulf %u, %v : f32
      %r = arith.addf %a, %p : f32
      affine.yield %r : f32
    }
    affine.store %s, %y[%i] : memref<8xf32>
  }
  return
}
}
// -----// IR Dump After Rewrite (rewrite) //----- //
module {
memref.global "private" @packed : memref<8x8xf32> = dense<0.0>
memref.global "private" @ready : memref<i1> = dense<false>
func.func @f(%x: memref<8xf32>, %w: memref<8x8xi8>, %y: memref<8xf32>) {
  %t = memref.get_global @packed : memref<8x8xf32>
  %g = memref.get_global @ready : memref<i1>
  %done = memref.load %g[] : memref<i1>
  scf.if %done {
  } else {
    affine.for %i = 0 to 8 {
      affine.for %j = 0 to 8 {
        %q = affine.load %w[%j, %i] : memref<8x8xi8>
      %v = arith.sitofp %q : i8 to f32
        affine.store %v, %t[%i, %j] : memref<8x8xf32>
      }
    }
    %true = arith.constant true
    memref.store %true, %g[] : memref<i1>
  }
  affine.for %i = 0 to 8 {
    %z = arith.constant 0.0 : f32
    %s = affine.for %j = 0 to 8 iter_args(%a = %z) -> f32 {
      %u = affine.load %x[%j] : memref<8xf32>
      %v = affine.load %t[%i, %j] : memref<8x8xf32>
      %p = arith.mulf %u, %v : f32
      %r = arith.addf %a, %p : f32
      affine.yield %r : f32
    }
    affine.store %s, %y[%i] : memref<8xf32>
  }
  return
}
}
