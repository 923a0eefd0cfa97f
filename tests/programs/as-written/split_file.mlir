// Two programs in one lit test.
// RUN: mlir-opt %s -split-input-file -canonicalize | FileCheck %s
// CHECK-LABEL: func @a
func.func @a(%x: i32) -> i32 { %z = arith.constant 0 : i32
 %r = arith.addi %x, %z : i32
 return %r : i32 }
// -----
func.func @b(%x: i32) -> i32 { %r = arith.subi %x, %x : i32
 return %r : i32 }
