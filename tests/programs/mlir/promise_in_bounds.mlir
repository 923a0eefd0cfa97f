func.func @tail(%a: memref<2x6xi32>) -> vector<4xi32> {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %pad = arith.constant 0 : i32
  %v = vector.transfer_read %a[%c0, %c4], %pad {in_bounds = [true]} : memref<2x6xi32>, vector<4xi32>
  return %v : vector<4xi32>
}
