func.func @main() {
  %m = memref.alloc() : memref<4xi32>
  %p = memref.extract_aligned_pointer_as_index %m : memref<4xi32> -> index
  %seven = arith.constant 7 : i32
  vector.print %p : index
  vector.print %seven : i32
  memref.dealloc %m : memref<4xi32>
  return
}
