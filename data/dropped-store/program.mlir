// Stores four lanes, then two lanes over the first half of them.
memref.global "private" @lanes : memref<6xi32> = dense<0>
func.func private @printMemrefI32(memref<*xi32>)

func.func @wide_then_narrow(%lanes: memref<6xi32>) {
  %wide = arith.constant dense<4> : vector<4xi32>
  %narrow = arith.constant dense<9> : vector<2xi32>
  affine.vector_store %wide, %lanes[0] : memref<6xi32>, vector<4xi32>
  affine.vector_store %narrow, %lanes[0] : memref<6xi32>, vector<2xi32>
  return
}

func.func @main() {
  %lanes = memref.get_global @lanes : memref<6xi32>
  call @wide_then_narrow(%lanes) : (memref<6xi32>) -> ()
  %shown = memref.cast %lanes : memref<6xi32> to memref<*xi32>
  call @printMemrefI32(%shown) : (memref<*xi32>) -> ()
  return
}
