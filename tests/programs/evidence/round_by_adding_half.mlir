// math.round is expanded to trunc(x + copysign(0.5, x)), wrong at 0.49999997.
// -----// IR Dump Before Rewrite (rewrite) //----- //
func.func @f(%a: memref<64xf32>, %c: memref<64xi8>) {
  affine.for %i = 0 to 64 {
    %x = affine.load %a[%i] : memref<64xf32>
    %lo = arith.constant -127.0 : f32
    %hi = arith.constant 127.0 : f32
    %a1 = arith.maxnumf %x, %lo : f32
    %v = arith.minnumf %a1, %hi : f32
    %r = math.round %v : f32
    %o = arith.fptosi %r : f32 to i8
    affine.store %o, %c[%i] : memref<64xi8>
  }
  return
}
// -----// IR Dump After Rewrite (rewrite) //----- //
func.func @f(%a: memref<64xf32>, %c: memref<64xi8>) {
  affine.for %i = 0 to 64 {
    %x = affine.load %a[%i] : memref<64xf32>
    %lo = arith.constant -127.0 : f32
    %hi = arith.constant 127.0 : f32
    %a1 = arith.maxnumf %x, %lo : f32
    %v = arith.minnumf %a1, %hi : f32
    %h = arith.constant 0.5 : f32
    %s = math.copysign %h, %v : f32
    %r = arith.addf %v, %s : f32
    %o = arith.fptosi %r : f32 to i8
    affine.store %o, %c[%i] : memref<64xi8>
  }
  return
}
