; Calls any routine of vlad/primitives/routines.py. Each argument of Fortran's is an address, so one call serves all.
;
; The plan is a constant: the routine's place in the library's table, the count of its arguments, and four reals for
; each: its role, the array that it reads, and the places in %numbers of its number and of its step. %numbers starts with
; 0, the work, and the length of all the workspace. The result has what the routine wrote, one part after another.
; Like any routine that makes an array, it fails by leaving the heap's top past the limit.
define internal i64 @vlad.foreign(ptr %context, ptr %heap, i64 %plan.ref, i64 %numbers.ref, i64 %size, i64 %a, i64 %b, i64 %c) noinline nounwind {
start:
  %addresses = alloca [$MOST_ARGUMENTS x i64]
  %steps = alloca [$MOST_ARGUMENTS x i64]
  %ints = alloca [$MOST_ARGUMENTS x i32]
  %job = alloca [8 x i64]
  %plan = call ptr @vlad.array.elements(ptr %heap, i64 %plan.ref)
  %numbers = call ptr @vlad.array.elements(ptr %heap, i64 %numbers.ref)
  %routine = call i64 @vlad.foreign.whole(ptr %plan, i64 0)
  %count = call i64 @vlad.foreign.whole(ptr %plan, i64 1)
  %work.place = getelementptr double, ptr %numbers, i64 1
  %work = load double, ptr %work.place
  %table = call ptr @vlad.foreign.table(ptr %context, ptr %heap, double %work)
  %refused = icmp eq ptr %table, null
  br i1 %refused, label %fail, label %allocate
allocate:
  %scratch = call i64 @vlad.foreign.whole(ptr %numbers, i64 2)
  %total = add i64 %size, %scratch
  %result = call i64 @vlad.array.alloc(ptr %context, ptr %heap, i64 %total)
  %elements = call ptr @vlad.array.elements(ptr %heap, i64 %result)
  %full = icmp eq i64 %result, 0
  br i1 %full, label %fail, label %each
each:
  %i = phi i64 [0, %allocate], [%next, %placed]
  %kept = phi i64 [0, %allocate], [%kept.next, %placed]
  %spare = phi i64 [%size, %allocate], [%spare.next, %placed]
  %share = phi i64 [-1, %allocate], [%share.next, %placed]
  %shared = phi i64 [1, %allocate], [%shared.next, %placed]
  %more = icmp ult i64 %i, %count
  br i1 %more, label %argument, label %run
argument:
  %entry = getelementptr [4 x double], ptr %plan, i64 %i, i64 2
  %role = call i64 @vlad.foreign.whole(ptr %entry, i64 0)
  %which = call i64 @vlad.foreign.whole(ptr %entry, i64 1)
  %number.index = call i64 @vlad.foreign.whole(ptr %entry, i64 2)
  %step.index = call i64 @vlad.foreign.whole(ptr %entry, i64 3)
  %n = call i64 @vlad.foreign.whole(ptr %numbers, i64 %number.index)
  %step = call i64 @vlad.foreign.whole(ptr %numbers, i64 %step.index)
  %step.place = getelementptr i64, ptr %steps, i64 %i
  store i64 %step, ptr %step.place
  %as.int = getelementptr i32, ptr %ints, i64 %i
  %narrow = trunc i64 %n to i32
  store i32 %narrow, ptr %as.int
  %as.real = getelementptr double, ptr %numbers, i64 %number.index
  %reads.a = icmp eq i64 %which, 0
  %reads.b = icmp eq i64 %which, 1
  %b.or.c = select i1 %reads.b, i64 %b, i64 %c
  %array = select i1 %reads.a, i64 %a, i64 %b.or.c
  %as.read = call ptr @vlad.array.elements(ptr %heap, i64 %array)
  %as.kept = getelementptr double, ptr %elements, i64 %kept
  %as.spare = getelementptr double, ptr %elements, i64 %spare
  %bytes = shl i64 %n, $WORD_SHIFT
  switch i64 %role, label %int [ i64 $ROLE_REAL, label %real
                                 i64 $ROLE_IN, label %in
                                 i64 $ROLE_INOUT, label %inout
                                 i64 $ROLE_SPOILT, label %spoilt
                                 i64 $ROLE_OUT, label %out
                                 i64 $ROLE_INTS, label %out
                                 i64 $ROLE_WORK, label %workspace ]
int:
  br label %placed
real:
  br label %placed
in:
  br label %placed
inout:
  call void @llvm.memcpy.p0.p0.i64(ptr %as.kept, ptr %as.read, i64 %bytes, i1 false)
  br label %out
out:
  br label %placed
spoilt:
  call void @llvm.memcpy.p0.p0.i64(ptr %as.spare, ptr %as.read, i64 %bytes, i1 false)
  br label %workspace
workspace:
  br label %placed
placed:
  %address = phi ptr [%as.int, %int], [%as.real, %real], [%as.read, %in], [%as.kept, %out], [%as.spare, %workspace]
  %more.kept = phi i64 [0, %int], [0, %real], [0, %in], [%n, %out], [0, %workspace]
  %more.spare = phi i64 [0, %int], [0, %real], [0, %in], [0, %out], [%n, %workspace]
  %address.place = getelementptr ptr, ptr %addresses, i64 %i
  store ptr %address, ptr %address.place
  %kept.next = add i64 %kept, %more.kept
  %spare.next = add i64 %spare, %more.spare
  %is.share = icmp eq i64 %role, $ROLE_SHARE
  %share.next = select i1 %is.share, i64 %i, i64 %share
  %shared.next = select i1 %is.share, i64 %n, i64 %shared
  %next = add i64 %i, 1
  br label %each
run:
  %function.place = getelementptr [1 x i64], ptr %table, i64 %routine, i64 2
  %function = load i64, ptr %function.place
  %addresses.word = ptrtoint ptr %addresses to i64
  %steps.word = ptrtoint ptr %steps to i64
  %with.1 = insertvalue [8 x i64] zeroinitializer, i64 %shared, 1
  %setter.place = getelementptr i64, ptr %table, i64 1
  %setter = load i64, ptr %setter.place
  %with.2 = insertvalue [8 x i64] %with.1, i64 %setter, 2
  %with.3 = insertvalue [8 x i64] %with.2, i64 %function, 3
  %with.4 = insertvalue [8 x i64] %with.3, i64 %count, 4
  %with.5 = insertvalue [8 x i64] %with.4, i64 %addresses.word, 5
  %with.6 = insertvalue [8 x i64] %with.5, i64 %steps.word, 6
  %with.7 = insertvalue [8 x i64] %with.6, i64 %share, 7
  store [8 x i64] %with.7, ptr %job
  %cycles = fmul double %work, 0.125
  ; BLAS packs the other operand again for each chunk, so a chunk has at least 128 rows.
  %most = lshr i64 %shared, 7
  %chunks = call i64 @vlad.fork.chunks(ptr %context, i64 %most, double %cycles, i64 0)
  %several = icmp ugt i64 %chunks, 1
  br i1 %several, label %fork, label %whole
whole:
  %stopped = call i1 @vlad.foreign.chunk(ptr %context, ptr %heap, i64 0, ptr %job)
  br i1 %stopped, label %fail, label %finish
fork:
  %one.stopped = call i1 @vlad.fork(ptr %context, ptr %heap, i64 0, ptr @vlad.foreign.chunk, ptr %job, ptr %job, i64 8, i64 0, i64 0, i64 %chunks)
  br i1 %one.stopped, label %fail, label %finish
finish:
  call void @vlad.foreign.widen(ptr %plan, ptr %numbers, ptr %addresses, i64 %count)
  %trimmed = call i64 @vlad.array.trim(ptr %context, ptr %heap, i64 %result, i64 %size)
  %size.bytes = shl i64 %size, $WORD_SHIFT
  %first = add i64 %result, $WORD
  %top = add i64 %first, %size.bytes
  store i64 %top, ptr %context
  ret i64 %trimmed
fail:
  %limit.place = getelementptr i64, ptr %context, i64 $HEAP_LIMIT
  %limit = load i64, ptr %limit.place
  %past = add i64 %limit, $WORD
  store i64 %past, ptr %context
  ret i64 0
}

define internal i64 @vlad.foreign.whole(ptr %reals, i64 %index) nounwind {
  %place = getelementptr double, ptr %reals, i64 %index
  %x = load double, ptr %place
  %n = fptosi double %x to i64
  %some = freeze i64 %n
  ret i64 %some
}

; The library's table, or null. The host is asked if there is none yet, or if the work is more than the table allows.
define internal ptr @vlad.foreign.table(ptr %context, ptr %heap, double %work) nounwind {
start:
  %place = getelementptr i64, ptr %context, i64 $LIBRARY
  %table = load ptr, ptr %place
  %none = icmp eq ptr %table, null
  br i1 %none, label %ask, label %weigh
weigh:
  %most = load double, ptr %table
  %long = fcmp ogt double %work, %most
  br i1 %long, label %ask, label %ready
ready:
  ret ptr %table
ask:
  %host.place = getelementptr i64, ptr %context, i64 $HOST
  %host = load ptr, ptr %host.place
  %status = call i32 %host(i64 $LIBRARY_SITE, ptr %context, ptr %heap)
  %given = load ptr, ptr %place
  %granted = icmp eq i32 %status, 0
  %answer = select i1 %granted, ptr %given, ptr null
  ret ptr %answer
}

; Gives whether it was interrupted. The job's words are: first, end, the setter of threads, the function, the count of its
; arguments, their addresses, their steps, and which is the share. Each spare argument is 1, the length of a letter.
define internal i1 @vlad.foreign.chunk(ptr %context, ptr %heap, i64 %depth, ptr %job) nounwind {
start:
  %own = alloca [$MOST_ARGUMENTS x i64]
  %length.place = alloca i32
  %words = load [8 x i64], ptr %job
  %first = extractvalue [8 x i64] %words, 0
  %end = extractvalue [8 x i64] %words, 1
  %function.word = extractvalue [8 x i64] %words, 3
  %count = extractvalue [8 x i64] %words, 4
  %addresses.word = extractvalue [8 x i64] %words, 5
  %steps.word = extractvalue [8 x i64] %words, 6
  %share = extractvalue [8 x i64] %words, 7
  %function = inttoptr i64 %function.word to ptr
  %addresses = inttoptr i64 %addresses.word to ptr
  %steps = inttoptr i64 %steps.word to ptr
  %length = sub i64 %end, %first
  %narrow = trunc i64 %length to i32
  store i32 %narrow, ptr %length.place
  %flag.place = getelementptr i64, ptr %context, i64 $INTERRUPTED
  %flag = load volatile i64, ptr %flag.place
  %interrupted = icmp ne i64 %flag, 0
  br i1 %interrupted, label %done, label %each
each:
  %i = phi i64 [0, %start], [%next, %chosen]
  %is.given = icmp ult i64 %i, %count
  br i1 %is.given, label %given, label %chosen
given:
  %address.place = getelementptr ptr, ptr %addresses, i64 %i
  %step.place = getelementptr i64, ptr %steps, i64 %i
  %address = load ptr, ptr %address.place
  %step = load i64, ptr %step.place
  %skipped = mul i64 %step, %first
  %moved = getelementptr double, ptr %address, i64 %skipped
  %is.share = icmp eq i64 %i, %share
  %either = select i1 %is.share, ptr %length.place, ptr %moved
  br label %chosen
chosen:
  %argument = phi ptr [%either, %given], [inttoptr (i64 1 to ptr), %each]
  %own.place = getelementptr ptr, ptr %own, i64 %i
  store ptr %argument, ptr %own.place
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, $MOST_ARGUMENTS
  br i1 %more, label %each, label %ready
ready:
  %setter.word = extractvalue [8 x i64] %words, 2
  %setter = inttoptr i64 %setter.word to ptr
  %is.held = icmp eq i64 %setter.word, 0
  br i1 %is.held, label %call, label %hold
hold:
  call void %setter(i32 1)
  br label %call
call:
  %all = load [$MOST_ARGUMENTS x ptr], ptr %own
  ; LLVM passes an array as so many separate arguments.
  call void %function([$MOST_ARGUMENTS x ptr] %all)
  br label %done
done:
  ret i1 %interrupted
}

; Makes reals of the integers that the routine wrote, from the last, since each takes the room of two.
define internal void @vlad.foreign.widen(ptr %plan, ptr %numbers, ptr %addresses, i64 %count) nounwind {
start:
  br label %each
each:
  %i = phi i64 [0, %start], [%next, %element]
  %more = icmp ult i64 %i, %count
  br i1 %more, label %argument, label %done
argument:
  %next = add i64 %i, 1
  %entry = getelementptr [4 x double], ptr %plan, i64 %i, i64 2
  %role = call i64 @vlad.foreign.whole(ptr %entry, i64 0)
  %number.index = call i64 @vlad.foreign.whole(ptr %entry, i64 2)
  %n = call i64 @vlad.foreign.whole(ptr %numbers, i64 %number.index)
  %are.ints = icmp eq i64 %role, $ROLE_INTS
  %length = select i1 %are.ints, i64 %n, i64 0
  %address.place = getelementptr ptr, ptr %addresses, i64 %i
  %address = load ptr, ptr %address.place
  br label %element
element:
  %left = phi i64 [%length, %argument], [%k, %convert]
  %some = icmp sgt i64 %left, 0
  br i1 %some, label %convert, label %each
convert:
  %k = sub i64 %left, 1
  %from = getelementptr i32, ptr %address, i64 %k
  %to = getelementptr double, ptr %address, i64 %k
  %int = load i32, ptr %from
  %x = sitofp i32 %int to double
  store double %x, ptr %to
  br label %element
done:
  ret void
}
