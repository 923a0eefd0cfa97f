// f32 to bf16 loses its NaN guard: CUDA's NaN 0x7FFFFFFF becomes -0.
// -----// IR Dump Before Rewrite (rewrite) //----- //
func.func @f(%a: memref<64xf32>, %c: memref<64xi16>) {
  affine.for %i = 0 to 64 {
    %x = affine.load %a[%i] : memref<64xf32>
    %c16 = arith.constant 16 : i32
    %one = arith.constant 1 : i32
    %k = arith.constant 32767 : i32
    %u = arith.bitcast %x : f32 to i32
    %hi = arith.shrui %u, %c16 : i32
    %odd = arith.andi %hi, %one : i32
    %bias = arith.addi %k, %odd : i32
    %s = arith.addi %u, %bias : i32
    %r = arith.shrui %s, %c16 : i32
    %t = arith.trunci %r : i32 to i16
    %q = arith.constant 32704 : i16
    %nan = arith.cmpf uno, %x, %x : f32
    %o = arith.select %nan, %q, %t : i16
    affine.store %o, %c[%i] : memref<64xi16>
  }
  return
}
// -----// IR Dump After Rewrite (rewrite) //----- //
func.func @f(%a: memref<64xf32>, %c: memref<64xi16>) {
  affine.for %i = 0 to 64 {
    %x = affine.load %a[%i] : memref<64xf32>
    %c16 = arith.constant 16 : i32
    %one = arith.constant 1 : i32
    %k = arith.constant 32767 : i32
    %u = arith.bitcast %x : f32 to i32
    %hi = arith.shrui %u, %c16 : i32
    %odd = arith.andi %hi, %one : i32
    %bias = arith.addi %k, %odd : i32
    %s = arith.addi %u, %bias : i32
    %r = arith.shrui %s, %c16 : i32
    %o = arith.trunci %r : i32 to i16
    affine.store %o, %c[%i] : memref<64xi16>
  }
  return
}
