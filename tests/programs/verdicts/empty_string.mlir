memref.global "private" @g : memref<4xi32> = dense<0>
func.func @main() -> i32 {
  %m = memref.get_global @g : memref<4xi32>
  %w = arith.constant dense<4> : vector<4xi32>
  %n = arith.constant dense<9> : vector<2xi32>
  affine.vector_store %w, %m[0] : memref<4xi32>, vector<4xi32>
  affine.vector_store %n, %m[0] : memref<4xi32>, vector<2xi32>
  %c3 = arith.constant 3 : index
  %x = memref.load %m[%c3] : memref<4xi32>
  %four = arith.constant 4 : i32
  %ok = arith.cmpi eq, %x, %four : i32
  scf.if %ok {
    vector.print str "PASS\n"
  } else {
    vector.print str "FAIL\n"
  }
  %z = arith.constant 0 : i32
  return %z : i32
}
