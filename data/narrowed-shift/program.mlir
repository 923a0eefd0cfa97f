// Shifts 1000 right by at most 40 places.
func.func @scaled(%n: i64) -> i64 {
  %cap = arith.constant 40 : i64
  %k = arith.constant 1000 : i64
  %by = arith.minui %n, %cap : i64
  %r = arith.shrui %k, %by : i64
  return %r : i64
}
func.func @main() {
  %n = arith.constant 33 : i64
  %r = call @scaled(%n) : (i64) -> i64
  vector.print %r : i64
  return
}
