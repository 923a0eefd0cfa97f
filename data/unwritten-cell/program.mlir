// Fills three cells, and prints four.
func.func @main() {
  %cells = memref.alloc() : memref<4xi32>
  %six = arith.constant 6 : i32
  affine.for %k = 0 to 3 {
    affine.store %six, %cells[%k] : memref<4xi32>
  }
  affine.for %k = 0 to 4 {
    %x = affine.load %cells[%k] : memref<4xi32>
    vector.print %x : i32
  }
  memref.dealloc %cells : memref<4xi32>
  return
}
