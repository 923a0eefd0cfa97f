// Prints four points of a line with a negative slope.
func.func @main() {
  %from = arith.constant 0 : index
  %to = arith.constant 4 : index
  %by = arith.constant 1 : index
  %slope = arith.constant -5 : index
  scf.for %k = %from to %to step %by {
    %height = arith.muli %k, %slope : index
    %shown = arith.index_cast %height : index to i32
    vector.print %shown : i32
  }
  return
}
