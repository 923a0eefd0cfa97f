func.func @f(%m: memref<8xi1>, %o: memref<8xi8>) {
  %c0 = arith.constant 0 : index
  %v = vector.load %m[%c0] : memref<8xi1>, vector<8xi1>
  %e = arith.extui %v : vector<8xi1> to vector<8xi8>
  vector.store %e, %o[%c0] : memref<8xi8>, vector<8xi8>
  return
}
