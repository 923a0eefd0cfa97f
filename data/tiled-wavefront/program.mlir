// Each cell is the sum of the cell above it and the one to the right of that.
memref.global "private" @grid : memref<3x5xi32> = dense<[[1, 2, 3, 4, 5], [0, 0, 0, 0, 6], [0, 0, 0, 0, 7]]>
func.func private @printMemrefI32(memref<*xi32>)

func.func @pair_sums(%grid: memref<3x5xi32>) {
  affine.for %r = 1 to 3 {
    affine.for %c = 0 to 4 {
      %above = affine.load %grid[%r - 1, %c] : memref<3x5xi32>
      %right = affine.load %grid[%r - 1, %c + 1] : memref<3x5xi32>
      %sum = arith.addi %above, %right : i32
      affine.store %sum, %grid[%r, %c] : memref<3x5xi32>
    }
  }
  return
}

func.func @main() {
  %grid = memref.get_global @grid : memref<3x5xi32>
  call @pair_sums(%grid) : (memref<3x5xi32>) -> ()
  %shown = memref.cast %grid : memref<3x5xi32> to memref<*xi32>
  call @printMemrefI32(%shown) : (memref<*xi32>) -> ()
  return
}
