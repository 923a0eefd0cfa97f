// Counts the lanes that are on in a mask of 5, whose length is far more than 5.
func.func @lanes(%length: index) -> i32 {
  %m = vector.create_mask %length : vector<5xi1>
  %w = arith.extui %m : vector<5xi1> to vector<5xi32>
  %n = vector.reduction <add>, %w : vector<5xi32> into i32
  return %n : i32
}
func.func @main() {
  %big = arith.constant 4294967298 : index
  %n = call @lanes(%big) : (index) -> i32
  vector.print %n : i32
  return
}
