// Counts how many windows of two cells cover each cell.
memref.global "private" @counts : memref<6xi32> = dense<0>
func.func private @printMemrefI32(memref<*xi32>)

func.func @main() {
  %counts = memref.get_global @counts : memref<6xi32>
  %ones = arith.constant dense<1> : vector<2xi32>
  affine.for %k = 0 to 5 {
    %old = affine.vector_load %counts[%k] : memref<6xi32>, vector<2xi32>
    %new = arith.addi %old, %ones : vector<2xi32>
    affine.vector_store %new, %counts[%k] : memref<6xi32>, vector<2xi32>
  }
  %shown = memref.cast %counts : memref<6xi32> to memref<*xi32>
  call @printMemrefI32(%shown) : (memref<*xi32>) -> ()
  return
}
