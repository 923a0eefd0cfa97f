// The branch for the sixth opcode overflows.
// -----// IR Dump Before Canonicalizer (canonicalize) //----- //
func.func @f(%a: memref<32xi32>, %b: memref<32xi32>, %c: memref<32xi32>, %op: i32) {
  %c1 = arith.constant 1 : i32
  %l1 = arith.constant 1 : i64
  %k = arith.index_cast %op : i32 to index
  scf.index_switch %k
  case 0 {
    affine.for %i = 0 to 32 {
      %x = affine.load %a[%i] : memref<32xi32>
      %y = affine.load %b[%i] : memref<32xi32>
      %v = arith.maxsi %x, %y : i32
      affine.store %v, %c[%i] : memref<32xi32>
    }
    scf.yield
  }
  case 1 {
    affine.for %i = 0 to 32 {
      %x = affine.load %a[%i] : memref<32xi32>
      %y = affine.load %b[%i] : memref<32xi32>
      %v = arith.minsi %x, %y : i32
      affine.store %v, %c[%i] : memref<32xi32>
    }
    scf.yield
  }
  case 2 {
    affine.for %i = 0 to 32 {
      %x = affine.load %a[%i] : memref<32xi32>
      %y = affine.load %b[%i] : memref<32xi32>
      %v = arith.andi %x, %y : i32
      affine.store %v, %c[%i] : memref<32xi32>
    }
    scf.yield
  }
  case 3 {
    affine.for %i = 0 to 32 {
      %x = affine.load %a[%i] : memref<32xi32>
      %y = affine.load %b[%i] : memref<32xi32>
      %v = arith.ori %x, %y : i32
      affine.store %v, %c[%i] : memref<32xi32>
    }
    scf.yield
  }
  case 4 {
    affine.for %i = 0 to 32 {
      %x = affine.load %a[%i] : memref<32xi32>
      %y = affine.load %b[%i] : memref<32xi32>
      %v = arith.xori %x, %y : i32
      affine.store %v, %c[%i] : memref<32xi32>
    }
    scf.yield
  }
  case 5 {
    affine.for %i = 0 to 32 {
      %x = affine.load %a[%i] : memref<32xi32>
      %y = affine.load %b[%i] : memref<32xi32>
      %p = arith.extsi %x : i32 to i64
      %q = arith.extsi %y : i32 to i64
      %s = arith.addi %p, %q : i64
      %h = arith.shrsi %s, %l1 : i64
      %v = arith.trunci %h : i64 to i32
      affine.store %v, %c[%i] : memref<32xi32>
    }
    scf.yield
  }
  default {
    scf.yield
  }
  return
}

// -----// IR Dump After Canonicalizer (canonicalize) //----- //
func.func @f(%a: memref<32xi32>, %b: memref<32xi32>, %c: memref<32xi32>, %op: i32) {
  %c1 = arith.constant 1 : i32
  %l1 = arith.constant 1 : i64
  %k = arith.index_cast %op : i32 to index
  scf.index_switch %k
  case 0 {
    affine.for %i = 0 to 32 {
      %x = affine.load %a[%i] : memref<32xi32>
      %y = affine.load %b[%i] : memref<32xi32>
      %v = arith.maxsi %x, %y : i32
      affine.store %v, %c[%i] : memref<32xi32>
    }
    scf.yield
  }
  case 1 {
    affine.for %i = 0 to 32 {
      %x = affine.load %a[%i] : memref<32xi32>
      %y = affine.load %b[%i] : memref<32xi32>
      %v = arith.minsi %x, %y : i32
      affine.store %v, %c[%i] : memref<32xi32>
    }
    scf.yield
  }
  case 2 {
    affine.for %i = 0 to 32 {
      %x = affine.load %a[%i] : memref<32xi32>
      %y = affine.load %b[%i] : memref<32xi32>
      %v = arith.andi %x, %y : i32
      affine.store %v, %c[%i] : memref<32xi32>
    }
    scf.yield
  }
  case 3 {
    affine.for %i = 0 to 32 {
      %x = affine.load %a[%i] : memref<32xi32>
      %y = affine.load %b[%i] : memref<32xi32>
      %v = arith.ori %x, %y : i32
      affine.store %v, %c[%i] : memref<32xi32>
    }
    scf.yield
  }
  case 4 {
    affine.for %i = 0 to 32 {
      %x = affine.load %a[%i] : memref<32xi32>
      %y = affine.load %b[%i] : memref<32xi32>
      %v = arith.xori %x, %y : i32
      affine.store %v, %c[%i] : memref<32xi32>
    }
    scf.yield
  }
  case 5 {
    affine.for %i = 0 to 32 {
      %x = affine.load %a[%i] : memref<32xi32>
      %y = affine.load %b[%i] : memref<32xi32>
      %s = arith.addi %x, %y : i32
      %v = arith.shrsi %s, %c1 : i32
      affine.store %v, %c[%i] : memref<32xi32>
    }
    scf.yield
  }
  default {
    scf.yield
  }
  return
}
