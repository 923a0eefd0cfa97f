func.func @main() {
  %h = arith.constant 0.5 : f32
  %b = arith.fptosi %h : f32 to i1
  vector.print %b : i1
  return
}
