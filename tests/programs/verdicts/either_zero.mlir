func.func @main() {
  %one = arith.constant 1.0 : f32
  %p = arith.constant 0.0 : f32
  %n = arith.constant -0.0 : f32
  %m = arith.maxnumf %p, %n : f32
  %q = arith.divf %one, %m : f32
  vector.print %q : f32
  %m2 = arith.maxnumf %n, %p : f32
  %q2 = arith.divf %one, %m2 : f32
  vector.print %q2 : f32
  return
}
