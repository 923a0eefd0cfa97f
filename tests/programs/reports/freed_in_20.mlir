// RUN: mlir-opt-20 %s --affine-data-copy-generate="generate-dma=false fast-mem-space=0" --affine-loop-fusion
memref.global "private" constant @sides : memref<6xi32> = dense<[3, 4, 5, 6, 7, 8]>
func.func private @printMemrefI32(memref<*xi32>)

func.func @main() {
  %sides = memref.get_global @sides : memref<6xi32>
  %areas = memref.alloc() : memref<6xi32>
  affine.for %k = 0 to 6 {
    %s = affine.load %sides[%k] : memref<6xi32>
    %a = arith.muli %s, %s : i32
    affine.store %a, %areas[%k] : memref<6xi32>
  }
  %doubled = memref.alloc() : memref<6xi32>
  affine.for %k = 0 to 6 {
    %a = affine.load %areas[%k] : memref<6xi32>
    %d = arith.addi %a, %a : i32
    affine.store %d, %doubled[%k] : memref<6xi32>
  }
  %shown = memref.cast %doubled : memref<6xi32> to memref<*xi32>
  call @printMemrefI32(%shown) : (memref<*xi32>) -> ()
  return
}
