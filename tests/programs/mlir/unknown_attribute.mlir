func.func @f(%a: f64) -> f32 {
  %r = arith.truncf %a upward : f64 to f32
  return %r : f32
}
