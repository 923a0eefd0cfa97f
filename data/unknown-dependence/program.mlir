// DEFINE: %{tile} = mlir-opt %s --affine-loop-tile=tile-size=2
// RUN: %{tile} | mlir-runner -e shift
// Copies each cell down and to the left, in a plane that is chosen by a product.
func.func @shift(%planes: memref<2x3x4xi32>, %choice: memref<2xi1>) {
  %first = affine.load %choice[0] : memref<2xi1>
  %second = affine.load %choice[1] : memref<2xi1>
  %a = arith.index_castui %first : i1 to index
  %b = arith.index_castui %second : i1 to index
  affine.for %i = 0 to 2 {
    affine.for %j = 0 to 3 {
      %cell = affine.load %planes[symbol(%a) * symbol(%b), %i, %j + 1] : memref<2x3x4xi32>
      affine.store %cell, %planes[symbol(%a) * symbol(%b), %i + 1, %j] : memref<2x3x4xi32>
    }
  }
  return
}
