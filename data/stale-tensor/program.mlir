// Counts to 3 in the first cell of a tensor, and prints that cell after each write.
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %pad = arith.constant 0 : i32
  %one = arith.constant dense<1> : vector<1xi32>
  %start = arith.constant dense<0> : tensor<4xi32>
  %end = scf.for %i = %c0 to %c3 step %c1 iter_args(%t = %start) -> tensor<4xi32> {
    %v = vector.transfer_read %t[%c0], %pad {in_bounds = [true]} : tensor<4xi32>, vector<1xi32>
    %w = arith.addi %v, %one : vector<1xi32>
    %u = vector.transfer_write %w, %t[%c0] {in_bounds = [true]} : vector<1xi32>, tensor<4xi32>
    %go = scf.for %j = %c0 to %c1 step %c1 iter_args(%p = %u) -> tensor<4xi32> {
      scf.yield %p : tensor<4xi32>
    }
    %side = scf.for %j = %c0 to %c1 step %c1 iter_args(%p = %u) -> tensor<4xi32> {
      scf.yield %p : tensor<4xi32>
    }
    %seen = tensor.extract %side[%c0] : tensor<4xi32>
    vector.print %seen : i32
    scf.yield %go : tensor<4xi32>
  }
  %x = tensor.extract %end[%c0] : tensor<4xi32>
  vector.print %x : i32
  return
}
