// A matrix product of 4 × 6 by 6 × 4.
memref.global "private" constant @left : memref<4x6xi32> = dense<[[1, 2, 3, 4, 5, 6], [7, 8, 9, 10, 11, 12], [-1, 0, 2, 0, -3, 1], [2, 2, 1, 1, 0, 5]]>
memref.global "private" constant @right : memref<6x4xi32> = dense<[[1, 0, 0, 2], [0, 1, 1, 0], [1, 0, 1, -1], [0, 1, 0, 3], [1, 0, 1, 0], [2, -2, 0, 1]]>
memref.global "private" @product : memref<4x4xi32> = dense<0>
func.func private @printMemrefI32(memref<*xi32>)

func.func @main() {
  %left = memref.get_global @left : memref<4x6xi32>
  %right = memref.get_global @right : memref<6x4xi32>
  %product = memref.get_global @product : memref<4x4xi32>
  affine.for %r = 0 to 4 {
    affine.for %c = 0 to 4 {
      affine.for %k = 0 to 6 {
        %x = affine.load %left[%r, %k] : memref<4x6xi32>
        %y = affine.load %right[%k, %c] : memref<6x4xi32>
        %sofar = affine.load %product[%r, %c] : memref<4x4xi32>
        %term = arith.muli %x, %y : i32
        %next = arith.addi %sofar, %term : i32
        affine.store %next, %product[%r, %c] : memref<4x4xi32>
      }
    }
  }
  %shown = memref.cast %product : memref<4x4xi32> to memref<*xi32>
  call @printMemrefI32(%shown) : (memref<*xi32>) -> ()
  return
}
