func.func @shift(%a: memref<8xf32>, %o: memref<8xf32>) {
  %zero = arith.constant 0.0 : f32
  affine.for %i = 0 to 8 {
    %x = affine.load %a[%i] : memref<8xf32>
    %y = arith.mulf %x, %zero fastmath<nnan, nsz> : f32
    %z = arith.addf %y, %x fastmath<fast> : f32
    affine.store %y, %a[%i] : memref<8xf32>
    affine.store %z, %o[%i] : memref<8xf32>
  }
  return
}
