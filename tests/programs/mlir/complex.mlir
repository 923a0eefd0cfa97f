func.func private @printMemrefC32(memref<*xcomplex<f32>>) attributes {llvm.emit_c_interface}
func.func private @rtclock() -> f64
func.func @main() {
  %t = call @rtclock() : () -> f64
  %z = complex.constant [1.5 : f32, -2.0 : f32] : complex<f32>
  %square = complex.mul %z, %z : complex<f32>
  %m = memref.alloca() : memref<complex<f32>>
  memref.store %square, %m[] : memref<complex<f32>>
  %u = memref.cast %m : memref<complex<f32>> to memref<*xcomplex<f32>>
  call @printMemrefC32(%u) : (memref<*xcomplex<f32>>) -> ()
  vector.print %t : f64
  return
}
