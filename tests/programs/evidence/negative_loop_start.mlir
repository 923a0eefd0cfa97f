// An unsigned minimum is wrong for a loop that starts below 0.
// -----// IR Dump Before Canonicalizer (canonicalize) //----- //
func.func @f(%a: memref<12xf32>, %c: memref<12xf32>, %lo: index, %hi: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c11 = arith.constant 11 : index
  %c12 = arith.constant 12 : index
  %z = arith.constant 0.0 : f32
  scf.for %i = %c0 to %c12 step %c1 {
    %s = scf.for %d = %lo to %hi step %c1 iter_args(%acc = %z) -> (f32) {
      %p = arith.addi %i, %d : index
      %q = arith.minsi %p, %c11 : index
      %k = arith.maxsi %q, %c0 : index
      %x = memref.load %a[%k] : memref<12xf32>
      %t = arith.addf %acc, %x : f32
      scf.yield %t : f32
    }
    memref.store %s, %c[%i] : memref<12xf32>
  }
  return
}

// -----// IR Dump After Canonicalizer (canonicalize) //----- //
func.func @f(%a: memref<12xf32>, %c: memref<12xf32>, %lo: index, %hi: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c11 = arith.constant 11 : index
  %c12 = arith.constant 12 : index
  %z = arith.constant 0.0 : f32
  scf.for %i = %c0 to %c12 step %c1 {
    %s = scf.for %d = %lo to %hi step %c1 iter_args(%acc = %z) -> (f32) {
      %p = arith.addi %i, %d : index
      %q = arith.minui %p, %c11 : index
      %k = arith.maxsi %q, %c0 : index
      %x = memref.load %a[%k] : memref<12xf32>
      %t = arith.addf %acc, %x : f32
      scf.yield %t : f32
    }
    memref.store %s, %c[%i] : memref<12xf32>
  }
  return
}
