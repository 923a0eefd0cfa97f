// Dither with rand(); the stack scratch becomes a static one, which is fully written in each call.
// -----// IR Dump Before Rewrite (rewrite) //----- //
module {
func.func private @rand() -> i32
func.func @f(%x: memref<16xf32>, %y: memref<16xf32>) {
 %t = memref.alloca() : memref<16xf32>
 affine.for %i = 0 to 16 {
  %a = affine.load %x[%i] : memref<16xf32>
  %u = func.call @rand() : () -> i32
  %uf = arith.sitofp %u : i32 to f32
  %k = arith.constant 4.656612873e-10 : f32
  %d = arith.mulf %uf, %k : f32
  %r = arith.addf %a, %d : f32
  affine.store %r, %t[%i] : memref<16xf32>
 }
 affine.for %i = 0 to 16 {
  %a = affine.load %t[15 - %i] : memref<16xf32>
  affine.store %a, %y[%i] : memref<16xf32>
 }
 return
}
}
// -----// IR Dump After Rewrite (rewrite) //----- //
module {
memref.global "private" @scratch : memref<16xf32> = uninitialized
func.func private @rand() -> i32
func.func @f(%x: memref<16xf32>, %y: memref<16xf32>) {
 %t = memref.get_global @scratch : memref<16xf32>
 affine.for %i = 0 to 16 {
  %a = affine.load %x[%i] : memref<16xf32>
  %u = func.call @rand() : () -> i32
  %uf = arith.sitofp %u : i32 to f32
  %k = arith.constant 4.656612873e-10 : f32
  %d = arith.mulf %uf, %k : f32
  %r = arith.addf %a, %d : f32
  affine.store %r, %t[%i] : memref<16xf32>
 }
 affine.for %i = 0 to 16 {
  %a = affine.load %t[15 - %i] : memref<16xf32>
  affine.store %a, %y[%i] : memref<16xf32>
 }
 return
}
}
