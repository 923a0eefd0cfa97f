// RUN: mlir-opt %s --transform-interpreter
// Each cell is one more than the cell above it and to its right.
func.func @slide(%grid: memref<3x4xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %one = arith.constant 1 : i32
  scf.for %above = %c0 to %c2 step %c1 {
    scf.for %column = %c0 to %c3 step %c1 {
      %row = arith.addi %above, %c1 : index
      %right = arith.addi %column, %c1 : index
      %old = memref.load %grid[%above, %right] : memref<3x4xi32>
      %new = arith.addi %old, %one : i32
      memref.store %new, %grid[%row, %column] : memref<3x4xi32>
    }
  } {rows}
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %rows = transform.structured.match attributes {rows} in %root : (!transform.any_op) -> !transform.any_op
    transform.loop.unroll_and_jam %rows {factor = 2} : !transform.any_op
    transform.yield
  }
}
