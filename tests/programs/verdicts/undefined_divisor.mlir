func.func @f(%a: i32, %n: i32) -> (i32, i32) {
  %k = arith.constant 32 : i32
  %seven = arith.constant 7 : i32
  %far = arith.addi %n, %k : i32
  %d = arith.shrui %seven, %far : i32
  %q = arith.divui %a, %d : i32
  return %a, %q : i32, i32
}
