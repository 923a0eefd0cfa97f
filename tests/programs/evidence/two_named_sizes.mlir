// The path for 3 rows and 4 columns is one turn short.
// -----// IR Dump Before Canonicalizer (canonicalize) //----- //
func.func @f(%a: memref<?x?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %z = arith.constant 0.0 : f32
  %m = memref.dim %a, %c0 : memref<?x?xf32>
  %n = memref.dim %a, %c1 : memref<?x?xf32>
  scf.for %i = %c0 to %m step %c1 {
    %s = scf.for %j = %c0 to %n step %c1 iter_args(%acc = %z) -> (f32) {
      %x = memref.load %a[%i, %j] : memref<?x?xf32>
      %t = arith.addf %acc, %x : f32
      scf.yield %t : f32
    }
    memref.store %s, %a[%i, %c0] : memref<?x?xf32>
  }
  return
}

// -----// IR Dump After Canonicalizer (canonicalize) //----- //
func.func @f(%a: memref<?x?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %z = arith.constant 0.0 : f32
  %m = memref.dim %a, %c0 : memref<?x?xf32>
  %n = memref.dim %a, %c1 : memref<?x?xf32>
  %c4 = arith.constant 4 : index
  %c3 = arith.constant 3 : index
  %is3 = arith.cmpi eq, %m, %c3 : index
  %is4 = arith.cmpi eq, %n, %c4 : index
  %affine = arith.andi %is3, %is4 : i1
  scf.if %affine {
  scf.for %i = %c0 to %m step %c1 {
    %s = scf.for %j = %c0 to %c3 step %c1 iter_args(%acc = %z) -> (f32) {
      %x = memref.load %a[%i, %j] : memref<?x?xf32>
      %t = arith.addf %acc, %x : f32
      scf.yield %t : f32
    }
    memref.store %s, %a[%i, %c0] : memref<?x?xf32>
  }
  } else {
  scf.for %i = %c0 to %m step %c1 {
    %s = scf.for %j = %c0 to %n step %c1 iter_args(%acc = %z) -> (f32) {
      %x = memref.load %a[%i, %j] : memref<?x?xf32>
      %t = arith.addf %acc, %x : f32
      scf.yield %t : f32
    }
    memref.store %s, %a[%i, %c0] : memref<?x?xf32>
  }
  }
  return
}
