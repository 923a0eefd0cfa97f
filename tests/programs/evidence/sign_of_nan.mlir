// Right: (-a)*b becomes -(a*b), before a sign is taken.
// -----// IR Dump Before Rewrite (rewrite) //----- //
module {
func.func @f(%x: memref<32xf32>, %g: memref<32xf32>, %y: memref<32xf32>) {
  %one = arith.constant 1.0 : f32
  %m = arith.constant -0.5 : f32
  %h = arith.constant 0.5 : f32
  affine.for %i = 0 to 32 {
    %v = affine.load %x[%i] : memref<32xf32>
    %u = affine.load %g[%i] : memref<32xf32>
    %n = arith.negf %v : f32
    %s = arith.mulf %n, %u : f32
    %r = math.copysign %one, %s : f32
    affine.store %r, %y[%i] : memref<32xf32>
  }
  return
}
}
// -----// IR Dump After Rewrite (rewrite) //----- //
module {
func.func @f(%x: memref<32xf32>, %g: memref<32xf32>, %y: memref<32xf32>) {
  %one = arith.constant 1.0 : f32
  %m = arith.constant -0.5 : f32
  %h = arith.constant 0.5 : f32
  affine.for %i = 0 to 32 {
    %v = affine.load %x[%i] : memref<32xf32>
    %u = affine.load %g[%i] : memref<32xf32>
    %n = arith.mulf %v, %u : f32
    %s = arith.negf %n : f32
    %r = math.copysign %one, %s : f32
    affine.store %r, %y[%i] : memref<32xf32>
  }
  return
}
}
