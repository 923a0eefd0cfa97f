// Squares five numbers in one loop, and adds 1 to them in another.
memref.global "private" constant @roots : memref<5xi32> = dense<[2, 3, 4, 5, 6]>
func.func private @printMemrefI32(memref<*xi32>)

func.func @main() {
  %roots = memref.get_global @roots : memref<5xi32>
  %squares = memref.alloc() : memref<5xi32>
  %result = memref.alloc() : memref<5xi32>
  %one = arith.constant 1 : i32
  affine.for %k = 0 to 5 {
    %x = affine.load %roots[%k] : memref<5xi32>
    %y = arith.muli %x, %x : i32
    affine.store %y, %squares[%k] : memref<5xi32>
  }
  affine.for %k = 0 to 5 {
    %y = affine.load %squares[%k] : memref<5xi32>
    %z = arith.addi %y, %one : i32
    affine.store %z, %result[%k] : memref<5xi32>
  }
  %shown = memref.cast %result : memref<5xi32> to memref<*xi32>
  call @printMemrefI32(%shown) : (memref<*xi32>) -> ()
  return
}
