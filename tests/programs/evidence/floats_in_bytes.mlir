// x / 255 becomes x * (1/255); the result is stored in a view of a byte buffer.
// -----// IR Dump Before Rewrite (rewrite) //----- //
module {
func.func @f(%x: memref<16xf32>, %msg: memref<64xi8>) {
 %c0 = arith.constant 0 : index
 %v = memref.view %msg[%c0][] : memref<64xi8> to memref<16xf32>
 affine.for %i = 0 to 16 {
  %a = affine.load %x[%i] : memref<16xf32>
  %k = arith.constant 255.0 : f32
  %r = arith.divf %a, %k : f32
  affine.store %r, %v[%i] : memref<16xf32>
 }
 return
}
}
// -----// IR Dump After Rewrite (rewrite) //----- //
module {
func.func @f(%x: memref<16xf32>, %msg: memref<64xi8>) {
 %c0 = arith.constant 0 : index
 %v = memref.view %msg[%c0][] : memref<64xi8> to memref<16xf32>
 affine.for %i = 0 to 16 {
  %a = affine.load %x[%i] : memref<16xf32>
  %k = arith.constant 0.003921568859 : f32
  %r = arith.mulf %a, %k : f32
  affine.store %r, %v[%i] : memref<16xf32>
 }
 return
}
}
