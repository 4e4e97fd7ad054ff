; The deep sum of two records, or with %fill the reals of the second in the structure of the first.
; It loops down the last ref, so a list takes no stack. Out of heap or stack, it gives null and leaves the
; top past the limit, which the caller checks.

define internal i64 @vlad.combine(ptr %context, ptr %heap, i64 %first, i64 %second, i1 %fill) nounwind {
  call void @vlad.recall.nothing(ptr %context)
  %result = call i64 @vlad.combine.from(ptr %context, ptr %heap, i64 %first, i64 %second, i1 %fill)
  ret i64 %result
}

define internal i64 @vlad.combine.from(ptr %context, ptr %heap, i64 %first, i64 %second, i1 %fill) noinline nounwind {
start:
  %answer = alloca i64
  %heap.limit = getelementptr i64, ptr %context, i64 1
  %stack.limit = getelementptr i64, ptr %context, i64 2
  %limit = load i64, ptr %heap.limit
  %lowest = load ptr, ptr %stack.limit
  %deep = icmp ult ptr %answer, %lowest
  br label %record
record:
  %place = phi ptr [%answer, %start], [%ref.place, %ref]
  %a = phi i64 [%first, %start], [%a.ref, %ref]
  %given = phi i64 [%second, %start], [%b.ref, %ref]
  %a.null = icmp eq i64 %a, 0
  %lone = select i1 %fill, i64 0, i64 %given
  store i64 %lone, ptr %place
  br i1 %a.null, label %done, label %compare
compare:
  ; Only the residuals of two backpropagators can differ in layout. The second then counts as zero.
  %a.record = getelementptr i8, ptr %heap, i64 %a
  %given.record = getelementptr i8, ptr %heap, i64 %given
  %header = call i64 @vlad.header(ptr %context, ptr %heap, i64 %a)
  %given.header = call i64 @vlad.header(ptr %context, ptr %heap, i64 %given)
  %is.array = icmp uge i64 %header, $ARRAY
  %is.pending = call i1 @vlad.pending.is(ptr %heap, i64 %a, i64 %header)
  %is.cells = or i1 %is.array, %is.pending
  br i1 %is.cells, label %array, label %layouts
array:
  %whole = call i64 @vlad.array.combine(ptr %context, ptr %heap, i64 %a, i64 %given, i1 %fill)
  store i64 %whole, ptr %place
  br label %done
layouts:
  %difference = xor i64 %header, %given.header
  %unlike = and i64 %difference, 4611687117939015679
  %alike = icmp eq i64 %unlike, 0
  %b.record = select i1 %alike, ptr %given.record, ptr %heap
  %copy = or i1 %alike, %fill
  store i64 %a, ptr %place
  br i1 %copy, label %look.up, label %done
look.up:
  %new = load i64, ptr %context
  %before = call i64 @vlad.recall(ptr %context, i64 %a, i64 %given, i64 %new)
  store i64 %before, ptr %place
  %shared = icmp ne i64 %before, 0
  br i1 %shared, label %done, label %reserve
reserve:
  %full = icmp ugt i64 %new, %limit
  %stop = or i1 %full, %deep
  br i1 %stop, label %exhausted, label %allocate
exhausted:
  %past = add i64 %limit, 8
  store i64 %past, ptr %context
  ret i64 0
allocate:
  %reals = and i64 %header, 1048575
  %upper = lshr i64 %header, 20
  %refs = and i64 %upper, 1048575
  %ints = lshr i64 %header, 40
  %last = add i64 %reals, %refs
  %fields = add i64 %last, %ints
  %field.bytes = shl i64 %fields, 3
  %bytes = add i64 %field.bytes, 8
  %top = add i64 %new, %bytes
  store i64 %top, ptr %context
  store i64 %new, ptr %place
  %new.record = getelementptr i8, ptr %heap, i64 %new
  call void @llvm.memcpy.p0.p0.i64(ptr %new.record, ptr %a.record, i64 %bytes, i1 false)
  br label %field
field:
  %previous = phi i64 [0, %allocate], [%index, %real], [%index, %inner]
  %index = add i64 %previous, 1
  %ref.place = getelementptr i64, ptr %new.record, i64 %index
  %b.place = getelementptr i64, ptr %b.record, i64 %index
  %is.real = icmp ule i64 %index, %reals
  br i1 %is.real, label %real, label %after.reals
real:
  %x = load double, ptr %ref.place
  %y = load double, ptr %b.place
  %sum = fadd double %x, %y
  %z = select i1 %fill, double %y, double %sum
  store double %z, ptr %ref.place
  br label %field
after.reals:
  %is.ref = icmp ule i64 %index, %last
  br i1 %is.ref, label %ref, label %done
ref:
  %a.ref = load i64, ptr %ref.place
  %b.ref = load i64, ptr %b.place
  %is.last = icmp eq i64 %index, %last
  br i1 %is.last, label %record, label %inner
inner:
  %combined = call i64 @vlad.combine.from(ptr %context, ptr %heap, i64 %a.ref, i64 %b.ref, i1 %fill)
  store i64 %combined, ptr %ref.place
  br label %field
done:
  %result = load i64, ptr %answer
  ret i64 %result
}
