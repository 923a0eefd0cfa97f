// Reduces over no axis, so each lane is just added to its accumulator.
func.func @main() {
  %v = arith.constant dense<[[1, 2], [3, 4]]> : vector<2x2xi32>
  %acc = arith.constant dense<[[10, 20], [30, 40]]> : vector<2x2xi32>
  %two = arith.constant 2 : index
  %all = vector.create_mask %two, %two : vector<2x2xi1>
  %r = vector.mask %all { vector.multi_reduction <add>, %v, %acc [] : vector<2x2xi32> to vector<2x2xi32> } : vector<2x2xi1> -> vector<2x2xi32>
  vector.print %r : vector<2x2xi32>
  return
}
