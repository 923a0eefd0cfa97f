// The path for values below 65,536 goes through a signed i16.
// -----// IR Dump Before Canonicalizer (canonicalize) //----- //
func.func @f(%a: memref<64xi32>, %c: memref<64xf32>) {

  affine.for %i = 0 to 64 {
    %x = affine.load %a[%i] : memref<64xi32>
    %f = arith.sitofp %x : i32 to f32
    affine.store %f, %c[%i] : memref<64xf32>
  }
  return
}

// -----// IR Dump After Canonicalizer (canonicalize) //----- //
func.func @f(%a: memref<64xi32>, %c: memref<64xf32>) {

  %z = arith.constant 0 : i32
  %lim = arith.constant 65536 : i32
  %m = affine.for %i = 0 to 64 iter_args(%acc = %z) -> (i32) {
    %x = affine.load %a[%i] : memref<64xi32>
    %t = arith.maxui %acc, %x : i32
    affine.yield %t : i32
  }
  %fits = arith.cmpi ult, %m, %lim : i32
  scf.if %fits {
  affine.for %i = 0 to 64 {
    %x = affine.load %a[%i] : memref<64xi32>
    %h = arith.trunci %x : i32 to i16
    %f = arith.sitofp %h : i16 to f32
    affine.store %f, %c[%i] : memref<64xf32>
  }
  } else {
  affine.for %i = 0 to 64 {
    %x = affine.load %a[%i] : memref<64xi32>
    %f = arith.sitofp %x : i32 to f32
    affine.store %f, %c[%i] : memref<64xf32>
  }
  }
  return
}
