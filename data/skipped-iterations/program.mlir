// Adds 3 to a sum in each of 3 × 3 iterations.
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %three = arith.constant 3 : i32
  %zero = arith.constant 0 : i32
  %sum = memref.alloca() : memref<i32>
  memref.store %zero, %sum[] : memref<i32>
  scf.for %r = %c0 to %c3 step %c1 {
    scf.for %c = %c0 to %c3 step %c1 {
      %s = memref.load %sum[] : memref<i32>
      %n = arith.addi %s, %three : i32
      memref.store %n, %sum[] : memref<i32>
    }
  }
  %s = memref.load %sum[] : memref<i32>
  vector.print %s : i32
  return
}
