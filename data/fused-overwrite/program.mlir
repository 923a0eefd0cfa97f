// Subtracts the first time from every time, through a scratch buffer.
memref.global "private" @times : memref<5xi32> = dense<[30, 32, 35, 39, 44]>
func.func private @printMemrefI32(memref<*xi32>)

func.func @start_at_zero(%times: memref<5xi32>) {
  %shifted = memref.alloc() : memref<5xi32>
  affine.for %k = 0 to 5 {
    %origin = affine.load %times[0] : memref<5xi32>
    %t = affine.load %times[%k] : memref<5xi32>
    %d = arith.subi %t, %origin : i32
    affine.store %d, %shifted[%k] : memref<5xi32>
  }
  affine.for %k = 0 to 5 {
    %d = affine.load %shifted[%k] : memref<5xi32>
    affine.store %d, %times[%k] : memref<5xi32>
  }
  memref.dealloc %shifted : memref<5xi32>
  return
}

func.func @main() {
  %times = memref.get_global @times : memref<5xi32>
  call @start_at_zero(%times) : (memref<5xi32>) -> ()
  %shown = memref.cast %times : memref<5xi32> to memref<*xi32>
  call @printMemrefI32(%shown) : (memref<*xi32>) -> ()
  return
}
