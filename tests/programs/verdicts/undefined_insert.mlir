func.func @main() {
  %v = arith.constant dense<[1, 2]> : vector<2xi32>
  %x = arith.constant 7 : i32
  %r = vector.insert %x, %v[-1] : i32 into vector<2xi32>
  vector.print %r : vector<2xi32>
  return
}
