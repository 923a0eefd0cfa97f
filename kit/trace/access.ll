; Loads and stores. One copy is added to runtime.ll for each width: $W bytes, of type $T.

; Most loads are sound, of one whole and present cell, with no log and no parallel loop.
define { i64, i32 } @load$W(i64 %handle, i64 %offset, i1 %axes, i64 %site, i32 %steer) {
  %slot = call ptr @slot(i64 %handle)
  %current = call i64 @field(ptr %slot, i64 0)
  %size = call i64 @field(ptr %slot, i64 4)
  %shift = call i64 @field(ptr %slot, i64 5)
  %depth = load i64, ptr @depth
  %capacity = load i64, ptr @capacity
  %stale = xor i64 %current, %handle
  %finer = xor i64 %shift, $SHIFT
  %skew = urem i64 %offset, $W
  %steered = zext i32 %steer to i64
  %a = or i64 %stale, %finer
  %b = or i64 %depth, %capacity
  %c = or i64 %skew, %steered
  %ab = or i64 %a, %b
  %odd = or i64 %ab, %c
  %usual = icmp eq i64 %odd, 0
  %within = icmp ult i64 %offset, %size
  %inside = and i1 %within, %axes
  %plain = and i1 %usual, %inside
  br i1 %plain, label %look, label %general
look:
  %state_at = call ptr @byte(ptr %slot, i64 2, i64 %offset)
  %states = load $T, ptr %state_at, align 1
  %low = $LOW $T %states to i8
  %spread = $WIDEN i8 %low to $T
  %same = mul $T %spread, $ONES
  %uniform = icmp eq $T %same, %states
  %state = zext i8 %low to i32
  ; The first read of a block's initial contents is left to the general case, which notes it.
  %noted = call i64 @field(ptr %slot, i64 7)
  %is_noted = trunc i64 %noted to i1
  %needed = select i1 %is_noted, i32 1, i32 3
  %has = and i32 %state, %needed
  %ready = icmp eq i32 %has, %needed
  %quick = and i1 %uniform, %ready
  br i1 %quick, label %read, label %general
read:
  call i64 @advance(i64 %site)
  %cells = call ptr @byte(ptr %slot, i64 3, i64 0)
  %number = lshr i64 %offset, $SHIFT
  %cell = getelementptr %Cell, ptr %cells, i64 %number
  %reads = load i32, ptr %cell
  %more = add i32 %reads, 1
  store i32 %more, ptr %cell
  %rounding_at = getelementptr %Cell, ptr %cell, i64 0, i32 4
  %rounding = load <2 x double>, ptr %rounding_at, align 8
  store <2 x double> %rounding, ptr @rounding
  %data_at = call ptr @byte(ptr %slot, i64 1, i64 %offset)
  %narrow = load $T, ptr %data_at, align 1
  %bits = $TO64 $T %narrow to i64
  %travels = and i32 %state, 60
  %half = insertvalue { i64, i32 } poison, i64 %bits, 0
  %pair = insertvalue { i64, i32 } %half, i32 %travels, 1
  ret { i64, i32 } %pair
general:
  %any = tail call { i64, i32 } @any_load$W(i64 %handle, i64 %offset, i1 %axes, i64 %site, i32 %steer)
  ret { i64, i32 } %any
}

define { i64, i32 } @any_load$W(i64 %handle, i64 %offset, i1 %axes, i64 %site, i32 %steer) noinline {
entry:
  %stamp = call i64 @advance(i64 %site)
  %trouble = call i32 @check(i64 %handle, i64 %offset, i64 $W, i1 %axes, i64 %site, i32 %steer, i32 16)
  %lost = icmp uge i32 %trouble, 128
  br i1 %lost, label %done, label %read
read:
  %slot = call ptr @slot(i64 %handle)
  %data_at = call ptr @byte(ptr %slot, i64 1, i64 %offset)
  %narrow = load $T, ptr %data_at, align 1
  %state_at = call ptr @byte(ptr %slot, i64 2, i64 %offset)
  %states = load $T, ptr %state_at, align 1
  %cell = call ptr @touch(i64 %handle, i64 %offset, i64 $W, i1 false, i64 %stamp)
  %wrote = call i64 @field(ptr %cell, i64 1)
  %written_at = lshr i64 %wrote, 24
  %rounding_at = getelementptr %Cell, ptr %cell, i64 0, i32 4
  %rounding = load <2 x double>, ptr %rounding_at, align 8
  store <2 x double> %rounding, ptr @rounding
  %low = $LOW $T %states to i8
  %spread = $WIDEN i8 %low to $T
  %same = mul $T %spread, $ONES
  %uniform = icmp eq $T %same, %states
  %first = zext i8 %low to i32
  %present = trunc i8 %low to i1
  %whole = and i1 %uniform, %present
  br i1 %whole, label %known, label %mixed
mixed:
  %merged = call i32 @merge(ptr %state_at, i64 $W, i64 %site, i64 %handle, i64 %offset, i32 %steer)
  br label %known
known:
  %found = phi i32 [ %first, %read ], [ %merged, %mixed ]
  %origin = and i32 %found, 3
  %initial = icmp eq i32 %origin, 1
  %as_number = zext i1 %initial to i64
  %initial_at = getelementptr %Slot, ptr %slot, i64 0, i32 7
  %so_far = load i64, ptr %initial_at
  %read_initial = or i64 %so_far, %as_number
  store i64 %read_initial, ptr %initial_at
  %wide = $TO64 $T %narrow to i64
  br label %done
done:
  %bits = phi i64 [ 0, %entry ], [ %wide, %known ]
  %own = phi i32 [ 0, %entry ], [ %found, %known ]
  %link = phi i64 [ 0, %entry ], [ %written_at, %known ]
  %sound = icmp eq i32 %trouble, 0
  %spoiled = or i32 %trouble, 4
  %extra = select i1 %sound, i32 %steer, i32 %spoiled
  %state = or i32 %own, %extra
  call void @log(i64 %site, i32 %state, i64 %handle, i64 %offset, i64 %link, i64 %bits)
  %travels = and i32 %state, 60
  %half = insertvalue { i64, i32 } poison, i64 %bits, 0
  %pair = insertvalue { i64, i32 } %half, i32 %travels, 1
  ret { i64, i32 } %pair
}

define void @store$W(i64 %handle, i64 %offset, i1 %axes, i64 %site, i32 %steer, i64 %bits, i32 %travels, i64 %flow, <2 x double> %rounding) {
  %stamp = call i64 @advance(i64 %site)
  %trouble = call i32 @check(i64 %handle, i64 %offset, i64 $W, i1 %axes, i64 %site, i32 %steer, i32 24)
  %state = or i32 %travels, 3
  %logged = or i32 %state, %trouble
  call void @log(i64 %site, i32 %logged, i64 %handle, i64 %offset, i64 %flow, i64 %bits)
  %sound = icmp eq i32 %trouble, 0
  br i1 %sound, label %write, label %done
write:
  %slot = call ptr @slot(i64 %handle)
  %data_at = call ptr @byte(ptr %slot, i64 1, i64 %offset)
  %state_at = call ptr @byte(ptr %slot, i64 2, i64 %offset)
  %narrow = $FROM64 i64 %bits to $T
  store $T %narrow, ptr %data_at, align 1
  %low = trunc i32 %state to i8
  call void @llvm.memset.p0.i64(ptr %state_at, i8 %low, i64 $W, i1 false)
  %cell = call ptr @touch(i64 %handle, i64 %offset, i64 $W, i1 true, i64 %stamp)
  %rounding_at = getelementptr %Cell, ptr %cell, i64 0, i32 4
  store <2 x double> %rounding, ptr %rounding_at, align 8
  br label %done
done:
  ret void
}
