func.func @g(%a: f32, %b: f32) -> f32 {
  %m = arith.maximumf %a, %b : f32
  return %m : f32
}
func.func @main() {
  %p = arith.constant 0.0 : f32
  %n = arith.constant -0.0 : f32
  %m = call @g(%p, %n) : (f32, f32) -> f32
  vector.print %m : f32
  return
}
