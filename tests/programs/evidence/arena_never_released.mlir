// malloc becomes a static bump arena, but the dealloc is dropped: the second call aborts.
// -----// IR Dump Before Rewrite (rewrite) //----- //
module {
func.func @f(%x: memref<64xf32>) {
 %c0 = arith.constant 0 : index
 %c1 = arith.constant 1 : index
 %n = arith.constant 64 : index
 %last = arith.constant 63 : index
 %t = memref.alloc() : memref<64xf32>
 scf.for %i = %c0 to %n step %c1 {
  %v = memref.load %x[%i] : memref<64xf32>
  %j = arith.addi %c0, %i : index
  memref.store %v, %t[%j] : memref<64xf32>
 }
 scf.for %i = %c0 to %n step %c1 {
  %k = arith.subi %last, %i : index
  %j = arith.addi %c0, %k : index
  %v = memref.load %t[%j] : memref<64xf32>
  memref.store %v, %x[%i] : memref<64xf32>
 }
 memref.dealloc %t : memref<64xf32>
 return
}
}
// -----// IR Dump After Rewrite (rewrite) //----- //
module {
memref.global "private" @arena : memref<64xf32> = dense<0.0>
memref.global "private" @top : memref<i64> = dense<0>
func.func @f(%x: memref<64xf32>) {
 %c0 = arith.constant 0 : index
 %c1 = arith.constant 1 : index
 %n = arith.constant 64 : index
 %last = arith.constant 63 : index
 %t = memref.get_global @arena : memref<64xf32>
 %g = memref.get_global @top : memref<i64>
 %b64 = memref.load %g[] : memref<i64>
 %b = arith.index_cast %b64 : i64 to index
 %e = arith.addi %b, %n : index
 %ok = arith.cmpi ule, %e, %n : index
 cf.assert %ok, "arena exhausted"
 %e64 = arith.index_cast %e : index to i64
 memref.store %e64, %g[] : memref<i64>
 scf.for %i = %c0 to %n step %c1 {
  %v = memref.load %x[%i] : memref<64xf32>
  %j = arith.addi %b, %i : index
  memref.store %v, %t[%j] : memref<64xf32>
 }
 scf.for %i = %c0 to %n step %c1 {
  %k = arith.subi %last, %i : index
  %j = arith.addi %b, %k : index
  %v = memref.load %t[%j] : memref<64xf32>
  memref.store %v, %x[%i] : memref<64xf32>
 }

 return
}
}
