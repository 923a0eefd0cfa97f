// Marks every third cell of a row.
memref.global "private" @row : memref<8xi32> = dense<[20, 21, 22, 23, 24, 25, 26, 27]>
func.func private @printMemrefI32(memref<*xi32>)

func.func @mark_every_third(%row: memref<8xi32>) {
  %mark = arith.constant 5 : i32
  affine.for %k = 0 to 3 {
    affine.store %mark, %row[%k * 3] : memref<8xi32>
  }
  return
}

func.func @main() {
  %row = memref.get_global @row : memref<8xi32>
  call @mark_every_third(%row) : (memref<8xi32>) -> ()
  %shown = memref.cast %row : memref<8xi32> to memref<*xi32>
  call @printMemrefI32(%shown) : (memref<*xi32>) -> ()
  return
}
