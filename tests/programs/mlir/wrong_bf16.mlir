func.func private @printMemrefBF16(memref<*xbf16>) attributes {llvm.emit_c_interface}
memref.global "private" @g : memref<4xbf16> = dense<0.0>
func.func @main() {
  %m = memref.get_global @g : memref<4xbf16>
  %w = arith.constant dense<4.0> : vector<4xbf16>
  %n = arith.constant dense<9.0> : vector<2xbf16>
  affine.vector_store %w, %m[0] : memref<4xbf16>, vector<4xbf16>
  affine.vector_store %n, %m[0] : memref<4xbf16>, vector<2xbf16>
  %u = memref.cast %m : memref<4xbf16> to memref<*xbf16>
  call @printMemrefBF16(%u) : (memref<*xbf16>) -> ()
  return
}
