func.func @main() {
  %m = memref.alloca() : memref<i32>
  %six = arith.constant 6 : i32
  %three = arith.constant 3 : i32
  memref.store %six, %m[] : memref<i32>
  %old = memref.atomic_rmw andi %three, %m[] : (i32, memref<i32>) -> i32
  %new = memref.load %m[] : memref<i32>
  vector.print %new : i32
  return
}
