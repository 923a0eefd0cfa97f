func.func @f(%a: memref<8xi32>, %at: memref<8xindex>, %o: memref<8xi32>) {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  %zero = arith.constant 0 : i32
  %v = vector.load %a[%c0] : memref<8xi32>, vector<8xi32>
  affine.for %i = 0 to 8 {
    %k = affine.load %at[%i] : memref<8xindex>
    %x = vector.extract %v[%k] : i32 from vector<8xi32>
    %ok = arith.cmpi ult, %k, %c8 : index
    %y = arith.select %ok, %x, %zero : i32
    affine.store %y, %o[%i] : memref<8xi32>
  }
  return
}
