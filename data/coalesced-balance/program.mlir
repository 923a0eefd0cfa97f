// RUN: mlir-opt %s --transform-interpreter
// Each year adds three payments, all fixed by the balance at the start of that year.
func.func @save(%start: i32, %history: memref<2x3xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %end = scf.for %year = %c0 to %c2 step %c1 iter_args(%opening = %start) -> i32 {
    %closing = scf.for %term = %c0 to %c3 step %c1 iter_args(%balance = %opening) -> i32 {
      %paid = arith.addi %balance, %opening : i32
      memref.store %paid, %history[%year, %term] : memref<2x3xi32>
      scf.yield %paid : i32
    }
    scf.yield %closing : i32
  } {years}
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %years = transform.structured.match attributes {years} in %root : (!transform.any_op) -> !transform.op<"scf.for">
    %one = transform.loop.coalesce %years : (!transform.op<"scf.for">) -> !transform.op<"scf.for">
    transform.yield
  }
}
