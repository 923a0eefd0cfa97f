// DEFINE: %{compile} = mlir-opt %s --affine-scalrep
// RUN: %{compile} | mlir-runner -e f
func.func @f(%a: memref<4xf32>, %o: memref<4xf32>) {
  %w = arith.constant dense<4.0> : vector<4xf32>
  %n = affine.vector_load %a[0] : memref<4xf32>, vector<2xf32>
  affine.vector_store %w, %o[0] : memref<4xf32>, vector<4xf32>
  affine.vector_store %n, %o[0] : memref<4xf32>, vector<2xf32>
  return
}
