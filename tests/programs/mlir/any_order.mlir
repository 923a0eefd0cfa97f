func.func @tickets(%ticket: memref<4x4xi32>, %last: memref<i32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %one = arith.constant 1 : i32
  scf.parallel (%i, %j) = (%c0, %c0) to (%c4, %c4) step (%c1, %c1) {
    %old = memref.atomic_rmw addi %one, %last[] : (i32, memref<i32>) -> i32
    memref.store %old, %ticket[%i, %j] : memref<4x4xi32>
  }
  return
}
