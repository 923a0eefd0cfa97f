// Sets a flag inside a loop that has no iterations.
memref.global "private" @flags : memref<2xi32> = dense<0>
func.func private @printMemrefI32(memref<*xi32>)

func.func @flag_if_visited(%flags: memref<2xi32>) {
  %seen = arith.constant 1 : i32
  affine.for %k = 6 to 6 {
    affine.store %seen, %flags[1] : memref<2xi32>
  }
  return
}

func.func @main() {
  %flags = memref.get_global @flags : memref<2xi32>
  call @flag_if_visited(%flags) : (memref<2xi32>) -> ()
  %shown = memref.cast %flags : memref<2xi32> to memref<*xi32>
  call @printMemrefI32(%shown) : (memref<*xi32>) -> ()
  return
}
