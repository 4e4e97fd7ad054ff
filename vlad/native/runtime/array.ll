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

define internal i64 @vlad.array.has_blas(ptr %context) nounwind {
  %place = getelementptr i64, ptr %context, i64 $BLAS
  %address = load i64, ptr %place
  %found = icmp ne i64 %address, 0
  %answer = zext i1 %found to i64
  ret i64 %answer
}

; With its own threads, BLAS rounds differently for each number of them. So it runs on one, and fork.ll shares
; out the rows. The job's words are: first row, end, unused, a, b, c, k, n.
define internal i64 @vlad.array.gemm(ptr %context, ptr %heap, i64 %a, i64 %b, i64 %m, i64 %k, i64 %n) nounwind {
start:
  %job = alloca [8 x i64]
  %size = mul i64 %m, %n
  %c = call i64 @vlad.array.alloc(ptr %context, ptr %heap, i64 %size)
  %failed = icmp eq i64 %c, 0
  br i1 %failed, label %done, label %prepare
prepare:
  %with.1 = insertvalue [8 x i64] zeroinitializer, i64 %m, 1
  %with.3 = insertvalue [8 x i64] %with.1, i64 %a, 3
  %with.4 = insertvalue [8 x i64] %with.3, i64 %b, 4
  %with.5 = insertvalue [8 x i64] %with.4, i64 %c, 5
  %with.6 = insertvalue [8 x i64] %with.5, i64 %k, 6
  %with.7 = insertvalue [8 x i64] %with.6, i64 %n, 7
  store [8 x i64] %with.7, ptr %job
  %products = mul i64 %size, %k
  %cycles = lshr i64 %products, 3
  %work = uitofp i64 %cycles to double
  ; BLAS packs all of b again for each chunk, so a chunk has at least 128 rows.
  %most = lshr i64 %m, 7
  %chunks = call i64 @vlad.fork.chunks(ptr %context, i64 %most, double %work, i64 0)
  %several = icmp ugt i64 %chunks, 1
  br i1 %several, label %fork, label %whole
whole:
  %never = call i1 @vlad.array.gemm.rows(ptr %context, ptr %heap, i64 0, ptr %job)
  br label %done
fork:
  %nor = call i1 @vlad.fork(ptr %context, ptr %heap, i64 0, ptr @vlad.array.gemm.rows, ptr %job, ptr %job, i64 8, i64 0, i64 0, i64 %chunks)
  br label %done
done:
  ret i64 %c
}

define internal i1 @vlad.array.gemm.rows(ptr %context, ptr %heap, i64 %depth, ptr %job) nounwind {
  %words = load [8 x i64], ptr %job
  %first = extractvalue [8 x i64] %words, 0
  %end = extractvalue [8 x i64] %words, 1
  %a = extractvalue [8 x i64] %words, 3
  %b = extractvalue [8 x i64] %words, 4
  %c = extractvalue [8 x i64] %words, 5
  %k = extractvalue [8 x i64] %words, 6
  %n = extractvalue [8 x i64] %words, 7
  %m = sub i64 %end, %first
  %a.elements = call ptr @vlad.array.elements(ptr %heap, i64 %a)
  %b.elements = call ptr @vlad.array.elements(ptr %heap, i64 %b)
  %c.elements = call ptr @vlad.array.elements(ptr %heap, i64 %c)
  %a.offset = mul i64 %first, %k
  %c.offset = mul i64 %first, %n
  %a.rows = getelementptr double, ptr %a.elements, i64 %a.offset
  %c.rows = getelementptr double, ptr %c.elements, i64 %c.offset
  %place = getelementptr i64, ptr %context, i64 $BLAS
  %dgemm = load ptr, ptr %place
  ; 101 is row-major, and 111 not transposed.
  call void %dgemm(i32 101, i32 111, i32 111, i64 %m, i64 %n, i64 %k, double 1.0, ptr %a.rows, i64 %k, ptr %b.elements, i64 %n, double 0.0, ptr %c.rows, i64 %n)
  ret i1 false
}

; Adds the amount of each lane in the mask %lanes to that lane's element.
define internal void @vlad.array.scatter(ptr %elements, ptr %indices, ptr %amounts, i64 %lanes) nounwind {
start:
  br label %each
each:
  %left = phi i64 [%lanes, %start], [%rest, %add]
  %more = icmp ne i64 %left, 0
  br i1 %more, label %add, label %done
add:
  %lane = call i64 @llvm.cttz.i64(i64 %left, i1 true)
  %index.place = getelementptr i64, ptr %indices, i64 %lane
  %amount.place = getelementptr double, ptr %amounts, i64 %lane
  %index = load i64, ptr %index.place
  %amount = load double, ptr %amount.place
  %place = getelementptr double, ptr %elements, i64 %index
  %old = load double, ptr %place
  %new = fadd double %old, %amount
  store double %new, ptr %place
  %lower = sub i64 %left, 1
  %rest = and i64 %left, %lower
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
