; Routines that make arrays. If the heap runs out, each gives null and leaves the heap's top past the limit, which
; the caller checks.

; Unless the array is short, its elements start a cache line, so that no SIMD vector straddles two lines.
define internal i64 @vlad.array.alloc(ptr %context, ptr %heap, i64 %size) alwaysinline nounwind {
start:
  %top = load i64, ptr %context
  %limit.place = getelementptr i64, ptr %context, i64 $HEAP_LIMIT
  %limit = load i64, ptr %limit.place
  %long = icmp ugt i64 %size, 7
  %padding = select i1 %long, i64 $LAST_WORD_OF_LINE, i64 0
  %array = or i64 %top, %padding
  %bytes = shl i64 %size, $WORD_SHIFT
  %elements = add i64 %array, $WORD
  %end = add i64 %elements, %bytes
  %full = icmp ugt i64 %end, %limit
  br i1 %full, label %exhausted, label %made, !prof !0
made:
  store i64 %end, ptr %context
  %place = getelementptr i8, ptr %heap, i64 %array
  %header = or i64 %size, $ARRAY
  store i64 %header, ptr %place
  ret i64 %array
exhausted:
  %past = add i64 %limit, $WORD
  store i64 %past, ptr %context
  ret i64 0
}

define internal ptr @vlad.array.elements(ptr %heap, i64 %array) alwaysinline nounwind {
  %place = getelementptr i8, ptr %heap, i64 %array
  %elements = getelementptr i8, ptr %place, i64 $WORD
  ret ptr %elements
}

; 0 for null, whose header reads as 0.
define internal i64 @vlad.array.size(ptr %context, ptr %heap, i64 %array) nounwind {
  %header = call i64 @vlad.header(ptr %context, ptr %heap, i64 %array)
  %mask = sub i64 $ARRAY, 1
  %size = and i64 %header, %mask
  ret i64 %size
}

define internal i64 @vlad.array.zeros(ptr %context, ptr %heap, i64 %size) nounwind {
start:
  %array = call i64 @vlad.array.alloc(ptr %context, ptr %heap, i64 %size)
  %failed = icmp eq i64 %array, 0
  %count = select i1 %failed, i64 0, i64 %size
  %bytes = shl i64 %count, $WORD_SHIFT
  %elements = call ptr @vlad.array.elements(ptr %heap, i64 %array)
  br i1 $NEGATIVE_ZEROS, label %each, label %positive
positive:
  call void @llvm.memset.p0.i64(ptr %elements, i8 0, i64 %bytes, i1 false)
  ret i64 %array
each:
  %index = phi i64 [0, %start], [%next, %negative]
  %more = icmp ult i64 %index, %count
  br i1 %more, label %negative, label %done
negative:
  %place = getelementptr double, ptr %elements, i64 %index
  store double -0.0, ptr %place
  %next = add i64 %index, 1
  br label %each
done:
  ret i64 %array
}

define internal i64 @vlad.array.instantiate(ptr %context, ptr %heap, i64 %array, i64 %size) nounwind {
start:
  %header = call i64 @vlad.header(ptr %context, ptr %heap, i64 %array)
  %is.array = icmp uge i64 %header, $ARRAY
  br i1 %is.array, label %keep, label %write
keep:
  ret i64 %array
write:
  %null = icmp eq i64 %array, 0
  br i1 %null, label %clear, label %force
clear:
  %zeros = call i64 @vlad.array.zeros(ptr %context, ptr %heap, i64 %size)
  ret i64 %zeros
force:
  %written = call i64 @vlad.lazy.force(ptr %context, ptr %heap, i64 %array)
  ret i64 %written
}

; Null is its own copy, and that of a lazy array is lazy.
define internal i64 @vlad.array.clone(ptr %context, ptr %heap, i64 %array) noinline nounwind {
start:
  %header = call i64 @vlad.header(ptr %context, ptr %heap, i64 %array)
  %is.array = icmp uge i64 %header, $ARRAY
  br i1 %is.array, label %allocate, label %unwritten
unwritten:
  %null = icmp eq i64 %array, 0
  br i1 %null, label %keep, label %lazy
lazy:
  %copy.of.lazy = call i64 @vlad.lazy.copy(ptr %context, ptr %heap, i64 %array)
  ret i64 %copy.of.lazy
allocate:
  %size = sub i64 %header, $ARRAY
  %new = call i64 @vlad.array.alloc(ptr %context, ptr %heap, i64 %size)
  %failed = icmp eq i64 %new, 0
  br i1 %failed, label %done, label %copy
copy:
  %from = call ptr @vlad.array.elements(ptr %heap, i64 %array)
  %to = call ptr @vlad.array.elements(ptr %heap, i64 %new)
  %bytes = shl i64 %size, $WORD_SHIFT
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 %bytes, i1 false)
  br label %done
done:
  ret i64 %new
keep:
  ret i64 %array
}

; Adds b to a, in place, unless the heap had no room for b.
define internal void @vlad.array.add(ptr %context, ptr %heap, i64 %a, i64 %b) noinline nounwind {
start:
  %to = call ptr @vlad.array.elements(ptr %heap, i64 %a)
  %from = call ptr @vlad.array.elements(ptr %heap, i64 %b)
  %size = call i64 @vlad.array.size(ptr %context, ptr %heap, i64 %b)
  br label %each
each:
  %index = phi i64 [0, %start], [%following, %add]
  %more = icmp ult i64 %index, %size
  br i1 %more, label %add, label %done
add:
  %x.place = getelementptr double, ptr %to, i64 %index
  %y.place = getelementptr double, ptr %from, i64 %index
  %x = load double, ptr %x.place
  %y = load double, ptr %y.place
  %total = fadd double %x, %y
  store double %total, ptr %x.place
  %following = add i64 %index, 1
  br label %each
done:
  ret void
}

; A copy that has each element once for each lane.
define internal i64 @vlad.array.widened(ptr %context, ptr %heap, i64 %array, i64 %lanes) noinline nounwind {
start:
  %null = icmp eq i64 %array, 0
  br i1 %null, label %none, label %allocate
allocate:
  %narrow = call i64 @vlad.lazy.write_out(ptr %context, ptr %heap, i64 %array)
  %size = call i64 @vlad.array.size(ptr %context, ptr %heap, i64 %narrow)
  %count = mul i64 %size, %lanes
  %wide = call i64 @vlad.array.alloc(ptr %context, ptr %heap, i64 %count)
  %from = call ptr @vlad.array.elements(ptr %heap, i64 %narrow)
  %to = call ptr @vlad.array.elements(ptr %heap, i64 %wide)
  %shift = call i64 @llvm.cttz.i64(i64 %lanes, i1 true)
  %failed = icmp eq i64 %wide, 0
  br i1 %failed, label %none, label %each
each:
  %index = phi i64 [0, %allocate], [%following, %copy]
  %more = icmp ult i64 %index, %count
  br i1 %more, label %copy, label %done
copy:
  %element = lshr i64 %index, %shift
  %x.place = getelementptr double, ptr %from, i64 %element
  %place = getelementptr double, ptr %to, i64 %index
  %x = load double, ptr %x.place
  %pair = insertelement <2 x double> poison, double %x, i64 0
  %both = insertelement <2 x double> %pair, double %x, i64 1
  store <2 x double> %both, ptr %place, align 8
  %following = add i64 %index, 2
  br label %each
done:
  ret i64 %wide
none:
  ret i64 0
}

; The same array, cut down to its first %size elements.
define internal i64 @vlad.array.trim(ptr %context, ptr %heap, i64 %array, i64 %size) nounwind {
  %place = getelementptr i8, ptr %heap, i64 %array
  %header = or i64 %size, $ARRAY
  store i64 %header, ptr %place
  ret i64 %array
}
