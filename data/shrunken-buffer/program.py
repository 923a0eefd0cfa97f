"""Patches every third cell of a line, then copies the whole line."""

MODULE = """\
memref.global "private" @line : memref<9xi32> = dense<[10, 11, 12, 13, 14, 15, 16, 17, 18]>
func.func private @printMemrefI32(memref<*xi32>)

func.func @patch_and_copy(%line: memref<9xi32>, %copy: memref<9xi32>) {
  %base = arith.constant 100 : i32
  affine.for %k = 0 to 3 {
    %n = arith.index_cast %k : index to i32
    %tag = arith.addi %base, %n : i32
    affine.store %tag, %line[%k * 3] : memref<9xi32>
  }
  affine.for %k = 0 to 9 {
    %x = affine.load %line[%k] : memref<9xi32>
    affine.store %x, %copy[%k] : memref<9xi32>
  }
  return
}

func.func @main() {
  %line = memref.get_global @line : memref<9xi32>
  %copy = memref.alloc() : memref<9xi32>
  call @patch_and_copy(%line, %copy) : (memref<9xi32>, memref<9xi32>) -> ()
  %shown = memref.cast %copy : memref<9xi32> to memref<*xi32>
  call @printMemrefI32(%shown) : (memref<*xi32>) -> ()
  return
}
"""


def program():
    return MODULE


def passes(release):
    maximal = "maximal" if int(release.split(".")[0]) >= 21 else "fusion-maximal"
    return f'--affine-loop-fusion="mode=producer {maximal}"'


def reference():
    return {"print#1": [100, 11, 12, 101, 14, 15, 102, 17, 18]}
