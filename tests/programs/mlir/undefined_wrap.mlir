func.func @main() {
  %big = arith.constant 100 : i8
  %sum = arith.addi %big, %big overflow<nsw> : i8
  vector.print %sum : i8
  return
}
