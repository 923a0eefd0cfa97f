// The fixed part of the harness, which harness.py puts into the lowered module.
//
// Each set of inputs has a file: its exit status, the times at which the call began and ended,
// its guarded arrays, and then the records that the run appends.
// A record is a tag, a rank, the sizes, the strides, and the bytes that they span.
// What a run prints in any other way goes to standard output or error. A mark ends each set there.

llvm.func @fork() -> i32
llvm.func @waitpid(i32, !llvm.ptr, i32) -> i32
llvm.func @mmap(!llvm.ptr, i64, i32, i32, i32, i64) -> !llvm.ptr
llvm.func @write(i32, !llvm.ptr, i64) -> i64
llvm.func @pwrite(i32, !llvm.ptr, i64, i64) -> i64
llvm.func @raise(i32) -> i32
llvm.func @_exit(i32)
llvm.func @fflush(!llvm.ptr) -> i32
llvm.func @timespec_get(!llvm.ptr, i32) -> i32
llvm.func @strlen(!llvm.ptr) -> i64
llvm.mlir.global internal constant @kit_end("\00end\00")
llvm.mlir.global internal @kit_file(0 : i32) : i32

// Calls the entry function on the arrays in a file.
llvm.func @kit_call_on(%file: i32, %length: i64) {
  %current = llvm.mlir.addressof @kit_file : !llvm.ptr
  llvm.store %file, %current : i32, !llvm.ptr
  %anywhere = llvm.mlir.zero : !llvm.ptr
  %read_write = llvm.mlir.constant(3 : i32) : i32
  %shared = llvm.mlir.constant(1 : i32) : i32
  %start = llvm.mlir.constant(0 : i64) : i64
  %arrays = llvm.call @mmap(%anywhere, %length, %read_write, %shared, %file, %start)
      : (!llvm.ptr, i64, i32, i32, i32, i64) -> !llvm.ptr
  llvm.call @kit_call(%arrays) : (!llvm.ptr) -> ()
  llvm.return
}

// Runs one set in a process of its own, so that it has fresh globals and may die alone.
// Unless %earlier is 0, that process first runs the set in that file.
llvm.func @kit_set(%earlier: i32, %file: i32, %length: i64) {
  %none = llvm.mlir.constant(0 : i32) : i32
  %start = llvm.mlir.constant(0 : i64) : i64
  %pid = llvm.call @fork() : () -> i32
  %in_child = llvm.icmp "eq" %pid, %none : i32
  llvm.cond_br %in_child, ^child, ^parent
^child:
  %is_first = llvm.icmp "eq" %earlier, %none : i32
  llvm.cond_br %is_first, ^call, ^call_before
^call_before:
  llvm.call @kit_call_on(%earlier, %length) : (i32, i64) -> ()
  llvm.br ^call
^call:
  llvm.call @kit_call_on(%file, %length) : (i32, i64) -> ()
  %every_stream = llvm.mlir.zero : !llvm.ptr
  %flushed = llvm.call @fflush(%every_stream) : (!llvm.ptr) -> i32
  llvm.call @_exit(%none) : (i32) -> ()
  llvm.unreachable
^parent:
  %four = llvm.mlir.constant(4 : i64) : i64
  %status = llvm.alloca %four x i8 {alignment = 4} : (i64) -> !llvm.ptr
  %ended = llvm.call @waitpid(%pid, %status, %none) : (i32, !llvm.ptr, i32) -> i32
  %wrote = llvm.call @pwrite(%file, %status, %four, %start) : (i32, !llvm.ptr, i64, i64) -> i64
  %stdout = llvm.mlir.constant(1 : i32) : i32
  %end = llvm.mlir.addressof @kit_end : !llvm.ptr
  %five = llvm.mlir.constant(5 : i64) : i64
  %marked = llvm.call @write(%stdout, %end, %five) : (i32, !llvm.ptr, i64) -> i64
  %stderr = llvm.mlir.constant(2 : i32) : i32
  %marked_too = llvm.call @write(%stderr, %end, %five) : (i32, !llvm.ptr, i64) -> i64
  llvm.return
}

llvm.mlir.global internal @kit_ticks(0 : i64) : i64
llvm.func @kit_tick() -> i64 {
  %ticks = llvm.mlir.addressof @kit_ticks : !llvm.ptr
  %one = llvm.mlir.constant(1 : i64) : i64
  %before = llvm.atomicrmw add %ticks, %one monotonic : !llvm.ptr, i64
  llvm.return %before : i64
}

// The real print functions would die on memory that cannot be read, so this does too.
llvm.func @kit_write(%from: !llvm.ptr, %count: i64) {
  %current = llvm.mlir.addressof @kit_file : !llvm.ptr
  %file = llvm.load %current : !llvm.ptr -> i32
  %wrote = llvm.call @write(%file, %from, %count) : (i32, !llvm.ptr, i64) -> i64
  %whole = llvm.icmp "eq" %wrote, %count : i64
  llvm.cond_br %whole, ^done, ^failed
^failed: // If even a readable byte cannot be written, the disk is full, and the program not at fault.
  %one = llvm.mlir.constant(1 : i64) : i64
  %retried = llvm.call @write(%file, %current, %one) : (i32, !llvm.ptr, i64) -> i64
  %room = llvm.icmp "eq" %retried, %one : i64
  llvm.cond_br %room, ^die, ^full
^full:
  %ex_ioerr = llvm.mlir.constant(74 : i32) : i32
  llvm.call @_exit(%ex_ioerr) : (i32) -> ()
  llvm.unreachable
^die:
  %segmentation_fault = llvm.mlir.constant(11 : i32) : i32
  %raised = llvm.call @raise(%segmentation_fault) : (i32) -> i32
  llvm.br ^done
^done:
  llvm.return
}

// A memref's descriptor is two pointers, an offset, the sizes and the strides.
llvm.func @kit_memref(%tag: i64, %width: i64, %rank: i64, %descriptor: !llvm.ptr) {
  %zero = llvm.mlir.constant(0 : i64) : i64
  %one = llvm.mlir.constant(1 : i64) : i64
  %pair = llvm.mlir.constant(16 : i64) : i64
  %head = llvm.alloca %one x !llvm.array<2 x i64> : (i64) -> !llvm.ptr
  %rank_at = llvm.getelementptr %head[1] : (!llvm.ptr) -> !llvm.ptr, i64
  llvm.store %tag, %head : i64, !llvm.ptr
  llvm.store %rank, %rank_at : i64, !llvm.ptr
  llvm.call @kit_write(%head, %pair) : (!llvm.ptr, i64) -> ()
  %sizes = llvm.getelementptr %descriptor[3] : (!llvm.ptr) -> !llvm.ptr, i64
  %layout_bytes = llvm.mul %rank, %pair : i64
  llvm.call @kit_write(%sizes, %layout_bytes) : (!llvm.ptr, i64) -> ()
  %offset_at = llvm.getelementptr %descriptor[2] : (!llvm.ptr) -> !llvm.ptr, i64
  %offset = llvm.load %offset_at : !llvm.ptr -> i64
  llvm.br ^next(%zero, %offset, %one : i64, i64, i64)
^next(%axis: i64, %lowest: i64, %span: i64):
  %more = llvm.icmp "slt" %axis, %rank : i64
  llvm.cond_br %more, ^measure, ^dump
^measure:
  %size_at = llvm.getelementptr %sizes[%axis] : (!llvm.ptr, i64) -> !llvm.ptr, i64
  %stride_at = llvm.getelementptr %size_at[%rank] : (!llvm.ptr, i64) -> !llvm.ptr, i64
  %size = llvm.load %size_at : !llvm.ptr -> i64
  %stride = llvm.load %stride_at : !llvm.ptr -> i64
  %last = llvm.sub %size, %one : i64
  %reach = llvm.mul %last, %stride : i64
  %down = llvm.intr.smin(%reach, %zero) : (i64, i64) -> i64
  %up = llvm.intr.smax(%reach, %zero) : (i64, i64) -> i64
  %distance = llvm.sub %up, %down : i64
  %lower = llvm.add %lowest, %down : i64
  %wider = llvm.add %span, %distance : i64
  %following = llvm.add %axis, %one : i64
  %empty = llvm.icmp "sle" %size, %zero : i64
  llvm.cond_br %empty, ^done, ^next(%following, %lower, %wider : i64, i64, i64)
^dump:
  %data_at = llvm.getelementptr %descriptor[1] : (!llvm.ptr) -> !llvm.ptr, i64
  %data = llvm.load %data_at : !llvm.ptr -> !llvm.ptr
  %skipped = llvm.mul %lowest, %width : i64
  %first = llvm.getelementptr %data[%skipped] : (!llvm.ptr, i64) -> !llvm.ptr, i8
  %bytes = llvm.mul %span, %width : i64
  llvm.call @kit_write(%first, %bytes) : (!llvm.ptr, i64) -> ()
  llvm.br ^done
^done:
  llvm.return
}
