; The IR's operations on an array that may be lazy (see lazy_array.ll). A short array costs less to write out.

define internal i64 @vlad.lazy.test(ptr %context, ptr %heap, i64 %ref) nounwind {
  %header = call i64 @vlad.header(ptr %context, ptr %heap, i64 %ref)
  %is.lazy = call i1 @vlad.lazy.is(ptr %heap, i64 %ref, i64 %header)
  %answer = zext i1 %is.lazy to i64
  ret i64 %answer
}

define internal i64 @vlad.lazy.write_out(ptr %context, ptr %heap, i64 %ref) nounwind {
start:
  %header = call i64 @vlad.header(ptr %context, ptr %heap, i64 %ref)
  %is.lazy = call i1 @vlad.lazy.is(ptr %heap, i64 %ref, i64 %header)
  br i1 %is.lazy, label %force, label %keep
force:
  %array = call i64 @vlad.lazy.force(ptr %context, ptr %heap, i64 %ref)
  ret i64 %array
keep:
  ret i64 %ref
}

define internal i64 @vlad.lazy.instantiate(ptr %context, ptr %heap, i64 %ref, i64 %size) nounwind {
start:
  %short = icmp ule i64 %size, $LONGEST_EAGER
  br i1 %short, label %eagerly, label %long
eagerly:
  %array = call i64 @vlad.array.instantiate(ptr %context, ptr %heap, i64 %ref, i64 %size)
  ret i64 %array
long:
  %null = icmp eq i64 %ref, 0
  br i1 %null, label %zeros, label %keep
zeros:
  %lazy = call i64 @vlad.lazy.over(ptr %context, ptr %heap, i64 0, i64 %size)
  ret i64 %lazy
keep:
  ret i64 %ref
}

define internal i64 @vlad.lazy.clone(ptr %context, ptr %heap, i64 %ref) noinline nounwind {
start:
  %header = call i64 @vlad.header(ptr %context, ptr %heap, i64 %ref)
  %size = sub i64 %header, $ARRAY
  %long = icmp sgt i64 %size, $LONGEST_EAGER
  br i1 %long, label %cover, label %copy
cover:
  %lazy = call i64 @vlad.lazy.over(ptr %context, ptr %heap, i64 %ref, i64 %size)
  ret i64 %lazy
copy:
  %clone = call i64 @vlad.array.clone(ptr %context, ptr %heap, i64 %ref)
  ret i64 %clone
}

define internal double @vlad.lazy.load(ptr %context, ptr %heap, i64 %ref, i64 %index, i64 %size) nounwind {
start:
  %header = call i64 @vlad.header(ptr %context, ptr %heap, i64 %ref)
  %is.written = icmp uge i64 %header, $ARRAY
  br i1 %is.written, label %written, label %lazy
written:
  %elements = call ptr @vlad.array.elements(ptr %heap, i64 %ref)
  %element = getelementptr double, ptr %elements, i64 %index
  br label %read
lazy:
  %number = lshr i64 %index, 3
  %offset = and i64 %index, 7
  %page = call ptr @vlad.lazy.page(ptr %heap, i64 %ref, i64 %number)
  %within = getelementptr double, ptr %page, i64 %offset
  br label %read
read:
  %place = phi ptr [%element, %written], [%within, %lazy]
  %x = load double, ptr %place
  ret double %x
}

; The array is the caller's own, so it is in the heap.
define internal i64 @vlad.lazy.update(ptr %context, ptr %heap, i64 %ref, i64 %index, i64 %size, double %x, i1 %adding) nounwind {
start:
  %header = call i64 @vlad.lazy.get(ptr %heap, i64 %ref, i64 0)
  %is.written = icmp uge i64 %header, $ARRAY
  br i1 %is.written, label %write, label %lazy
lazy:
  %number = lshr i64 %index, 3
  %new = call i64 @vlad.lazy.writable(ptr %context, ptr %heap, i64 %ref, i64 %number)
  %new.header = call i64 @vlad.lazy.get(ptr %heap, i64 %new, i64 0)
  %forced = icmp uge i64 %new.header, $ARRAY
  %offset = and i64 %index, 7
  %new.index = select i1 %forced, i64 %index, i64 %offset
  %exhausted = icmp eq i64 %new, 0
  br i1 %exhausted, label %failed, label %write
write:
  %array = phi i64 [%ref, %start], [%new, %lazy]
  %at = phi i64 [%index, %start], [%new.index, %lazy]
  %elements = call ptr @vlad.array.elements(ptr %heap, i64 %array)
  %place = getelementptr double, ptr %elements, i64 %at
  %old = load double, ptr %place
  %sum = fadd double %old, %x
  %value = select i1 %adding, double %sum, double %x
  store double %value, ptr %place
  ret i64 %array
failed:
  ret i64 0
}

; The array with this page open and less credit, or written out if the credit is spent. To open another page takes a
; new box, since an old one may not point at a newer tree.
define internal i64 @vlad.lazy.writable(ptr %context, ptr %heap, i64 %lazy, i64 %number) noinline nounwind {
start:
  %credit = call i64 @vlad.lazy.get(ptr %heap, i64 %lazy, i64 $LAZY_CREDIT)
  %spent = icmp eq i64 %credit, 0
  br i1 %spent, label %force, label %look
force:
  %array = call i64 @vlad.lazy.force(ptr %context, ptr %heap, i64 %lazy)
  ret i64 %array
look:
  %open = call i64 @vlad.lazy.get(ptr %heap, i64 %lazy, i64 $LAZY_OPEN)
  %is.open = icmp eq i64 %open, %number
  br i1 %is.open, label %charge, label %turn
turn:
  %opened = call i64 @vlad.lazy.opened(ptr %context, ptr %heap, i64 %lazy, i64 %number)
  br label %charge
charge:
  %new = phi i64 [%lazy, %look], [%opened, %turn]
  %less = sub i64 %credit, 1
  call void @vlad.lazy.set(ptr %heap, i64 %new, i64 $LAZY_CREDIT, i64 %less)
  ret i64 %new
}
