// The branch for one value of a scalar loses its guard against NaN.
// -----// IR Dump Before Canonicalizer (canonicalize) //----- //
func.func @f(%a: memref<64xf32>, %c: memref<64xf32>, %policy: i32) {
  %h = arith.constant 0.5 : f32
  %z = arith.constant 0.0 : f32
  %two = arith.constant 2 : i32
  %omit = arith.cmpi eq, %policy, %two : i32
  affine.for %i = 0 to 64 {
    %x = affine.load %a[%i] : memref<64xf32>
    %y = arith.mulf %x, %h : f32
    %n = arith.cmpf uno, %x, %x : f32
    %k = arith.andi %n, %omit : i1
    %r = arith.select %k, %z, %y : f32
    affine.store %r, %c[%i] : memref<64xf32>
  }
  return
}

// -----// IR Dump After Canonicalizer (canonicalize) //----- //
func.func @f(%a: memref<64xf32>, %c: memref<64xf32>, %policy: i32) {
  %h = arith.constant 0.5 : f32
  %z = arith.constant 0.0 : f32
  %two = arith.constant 2 : i32
  %omit = arith.cmpi eq, %policy, %two : i32
  scf.if %omit {
     affine.for %i = 0 to 64 {
       %x = affine.load %a[%i] : memref<64xf32>
       %y = arith.mulf %x, %h : f32
       %n = arith.cmpf one, %x, %x : f32
       %r = arith.select %n, %z, %y : f32
       affine.store %r, %c[%i] : memref<64xf32>
     }
  } else {
     affine.for %i = 0 to 64 {
       %x = affine.load %a[%i] : memref<64xf32>
       %y = arith.mulf %x, %h : f32
       affine.store %y, %c[%i] : memref<64xf32>
     }
  }
  return
}
