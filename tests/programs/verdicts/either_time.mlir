func.func private @rtclock() -> f64
func.func @main() {
  %t0 = call @rtclock() : () -> f64
  %k = arith.constant 7 : i32
  vector.print %k : i32
  %t1 = call @rtclock() : () -> f64
  %d = arith.subf %t1, %t0 : f64
  vector.print %d : f64
  return
}
