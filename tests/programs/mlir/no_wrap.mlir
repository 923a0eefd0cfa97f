func.func @grow(%a: memref<8xi8>, %o: memref<8xi32>) {
  %two = arith.constant 2 : i8
  affine.for %i = 0 to 8 {
    %x = affine.load %a[%i] : memref<8xi8>
    %y = arith.muli %x, %two overflow<nsw> : i8
    %w = arith.extsi %y : i8 to i32
    affine.store %w, %o[%i] : memref<8xi32>
  }
  return
}
