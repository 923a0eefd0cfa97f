func.func @share(%a: memref<6xi32>, %o: memref<6xi32>) {
  %zero = arith.constant 0 : i32
  %all = arith.constant 1000 : i32
  affine.for %i = 0 to 6 {
    %x = affine.load %a[%i] : memref<6xi32>
    %ok = arith.cmpi sgt, %x, %zero : i32
    cf.assert %ok, "a share is positive"
    %q = arith.divsi %all, %x : i32
    affine.store %q, %o[%i] : memref<6xi32>
  }
  return
}
