; Runs a parallel loop in chunks, on threads. How it is cut depends on its sizes alone, and the chunks are
; added up in order, so the result is the same on any number of threads.
;
; A job holds the arguments of the loop's function, a word each: the first iteration, the end, an estimate of the
; work, the reals that the loop reduces, the arrays that any iteration may add to, and then the rest. Each chunk
; gets a copy of the job, with neutral elements for those reals. Each but the first gets zeros of its own for those arrays.
declare i32 @pthread_attr_init(ptr)
declare i32 @pthread_attr_setstacksize(ptr, i64)
declare i32 @pthread_attr_destroy(ptr)
declare i32 @pthread_create(ptr, ptr, ptr, ptr)
declare i32 @pthread_join(i64, ptr)

; How many chunks to make: a power of two, small enough that each has far more work than starting a thread, or
; than clearing its private arrays. The first cut gains the most, so it is made for less.
define internal i64 @vlad.fork.chunks(ptr %context, i64 %count, double %work, i64 %private) alwaysinline nounwind {
  %place = getelementptr i64, ptr %context, i64 $THREADS
  %threads = load i64, ptr %place
  %nested = icmp eq i64 %threads, 0
  %most = select i1 %nested, i64 1, i64 $MOST_CHUNKS
  %clearing = mul i64 %private, 256
  %least = add i64 %clearing, $LEAST_CHUNK_WORK
  %least.real = sitofp i64 %least to double
  %share = fdiv double %work, %least.real
  %few = fcmp olt double %share, 1.0e+3
  %bounded = select i1 %few, double %share, double 1.0e+3
  %many = fptosi double %bounded to i64
  %words = sitofp i64 %private to double
  %least.for.two = call double @llvm.fmuladd.f64(double %words, double 16.0, double ${LEAST_CHUNK_WORK}.0)
  %half = fmul double %work, 0.5
  %halves = fcmp oge double %half, %least.for.two
  %fewest = select i1 %halves, i64 2, i64 1
  %by.work = call i64 @llvm.smax.i64(i64 %many, i64 %fewest)
  %by.count = call i64 @llvm.smin.i64(i64 %most, i64 %count)
  %allowed = call i64 @llvm.smin.i64(i64 %by.count, i64 %by.work)
  %positive = or i64 %allowed, 1
  %zeros = call i64 @llvm.ctlz.i64(i64 %positive, i1 false)
  %chunks = lshr i64 -9223372036854775808, %zeros
  ret i64 %chunks
}

; The state that the threads share: next chunk, chunks, jobs, words of a job, task, heap, depth, failed.
; The last has bit 0 set by a numerical failure that an attempt will catch, and bit 1 by any other.
define internal ptr @vlad.fork.worker(ptr %context) nounwind {
start:
  %shared.place = getelementptr i64, ptr %context, i64 $WORKERS
  %shared = load ptr, ptr %shared.place
  %stack = call ptr @llvm.stacksave.p0()
  %lowest = getelementptr i8, ptr %stack, i64 -$WORKER_STACK_ROOM
  %stack.limit = getelementptr i64, ptr %context, i64 $STACK_LIMIT
  store ptr %lowest, ptr %stack.limit
  %chunks.place = getelementptr i64, ptr %shared, i64 1
  %jobs.place = getelementptr i64, ptr %shared, i64 2
  %words.place = getelementptr i64, ptr %shared, i64 3
  %task.place = getelementptr i64, ptr %shared, i64 4
  %heap.place = getelementptr i64, ptr %shared, i64 5
  %depth.place = getelementptr i64, ptr %shared, i64 6
  %failed.place = getelementptr i64, ptr %shared, i64 7
  %chunks = load i64, ptr %chunks.place
  %jobs = load ptr, ptr %jobs.place
  %words = load i64, ptr %words.place
  %task = load ptr, ptr %task.place
  %heap = load ptr, ptr %heap.place
  %depth = load i64, ptr %depth.place
  %base = load i64, ptr %context
  br label %next
next:
  store i64 %base, ptr %context
  %chunk = atomicrmw add ptr %shared, i64 1 monotonic
  %more = icmp ult i64 %chunk, %chunks
  br i1 %more, label %run, label %done
run:
  %offset = mul i64 %chunk, %words
  %job = getelementptr i64, ptr %jobs, i64 %offset
  %failed = call i1 %task(ptr %context, ptr %heap, i64 %depth, ptr %job)
  br i1 %failed, label %stop, label %next
stop:
  %trap.place = getelementptr i64, ptr %context, i64 $TRAP
  %trap = load i64, ptr %trap.place
  %numerical = icmp eq i64 %trap, $TRAP_NUMERICAL
  %how = select i1 %numerical, i64 1, i64 2
  %before = atomicrmw or ptr %failed.place, i64 %how monotonic
  store atomic i64 %chunks, ptr %shared monotonic, align 8
  br label %done
done:
  ret ptr null
}

; Gives whether a chunk failed. Otherwise the job has the totals. A real that starts as -inf is a maximum.
define internal i1 @vlad.fork(ptr %context, ptr %heap, i64 %depth, ptr %task, ptr %job, ptr %neutral, i64 %words, i64 %reals, i64 %arrays, i64 %chunks) noinline nounwind {
start:
  %mark = load i64, ptr %context
  %all.words = mul i64 %words, %chunks
  %jobs = alloca i64, i64 %all.words
  %first.array = add i64 %reals, $FIRST_TOTAL
  %after.arrays = add i64 %first.array, %arrays
  %count.place = getelementptr i64, ptr %job, i64 1
  %count = load i64, ptr %count.place
  ; Long chunks end on a whole number of vectors.
  %length = udiv i64 %count, %chunks
  %long = icmp uge i64 %length, 16
  %grain = select i1 %long, i64 -16, i64 -1
  %bytes = shl i64 %words, $WORD_SHIFT
  %real.bytes = shl i64 %reals, $WORD_SHIFT
  br label %cut
cut:
  %chunk = phi i64 [0, %start], [%next.chunk, %copied]
  %from = phi i64 [0, %start], [%to, %copied]
  %next.chunk = add i64 %chunk, 1
  %scaled = mul i64 %count, %next.chunk
  %even = udiv i64 %scaled, %chunks
  %rounded = and i64 %even, %grain
  %last = icmp eq i64 %next.chunk, %chunks
  %to = select i1 %last, i64 %count, i64 %rounded
  %offset = mul i64 %chunk, %words
  %own = getelementptr i64, ptr %jobs, i64 %offset
  call void @llvm.memcpy.p0.p0.i64(ptr %own, ptr %job, i64 %bytes, i1 false)
  store i64 %from, ptr %own
  %to.place = getelementptr i64, ptr %own, i64 1
  store i64 %to, ptr %to.place
  %own.reals = getelementptr i64, ptr %own, i64 $FIRST_TOTAL
  call void @llvm.memcpy.p0.p0.i64(ptr %own.reals, ptr %neutral, i64 %real.bytes, i1 false)
  %is.first = icmp eq i64 %chunk, 0
  br i1 %is.first, label %copied, label %clear
clear:
  %word = phi i64 [%first.array, %cut], [%next.word, %clear.one]
  %to.clear = icmp ult i64 %word, %after.arrays
  br i1 %to.clear, label %clear.one, label %copied
clear.one:
  %array.place = getelementptr i64, ptr %own, i64 %word
  %array = load i64, ptr %array.place
  %size = call i64 @vlad.array.size(ptr %context, ptr %heap, i64 %array)
  %zeros = call i64 @vlad.array.zeros(ptr %context, ptr %heap, i64 %size)
  store i64 %zeros, ptr %array.place
  %next.word = add i64 %word, 1
  br label %clear
copied:
  br i1 %last, label %run, label %cut
run:
  %failed = call i1 @vlad.fork.run(ptr %context, ptr %heap, i64 %depth, ptr %task, ptr %jobs, i64 %words, i64 %chunks)
  br i1 %failed, label %done, label %gather
gather:
  %each = phi i64 [0, %run], [%next.each, %gathered]
  %each.offset = mul i64 %each, %words
  %finished = getelementptr i64, ptr %jobs, i64 %each.offset
  br label %field
field:
  %previous = phi i64 [$BEFORE_TOTALS, %gather], [%index, %real], [%index, %whole.array]
  %index = add i64 %previous, 1
  %total.place = getelementptr i64, ptr %job, i64 %index
  %finished.place = getelementptr i64, ptr %finished, i64 %index
  %is.real = icmp ult i64 %index, %first.array
  br i1 %is.real, label %real, label %after.reals
real:
  %which = sub i64 %index, $FIRST_TOTAL
  %neutral.place = getelementptr double, ptr %neutral, i64 %which
  %unit = load double, ptr %neutral.place
  %is.maximum = fcmp olt double %unit, 0.0
  %x = load double, ptr %total.place
  %y = load double, ptr %finished.place
  %sum = fadd double %x, %y
  %maximum = call double @llvm.maximum.f64(double %x, double %y)
  %z = select i1 %is.maximum, double %maximum, double %sum
  store double %z, ptr %total.place
  br label %field
after.reals:
  %is.array = icmp ult i64 %index, %after.arrays
  %is.later = icmp ne i64 %each, 0
  %is.private = and i1 %is.array, %is.later
  br i1 %is.private, label %whole.array, label %gathered
whole.array:
  %a = load i64, ptr %total.place
  %b = load i64, ptr %finished.place
  call void @vlad.array.add(ptr %context, ptr %heap, i64 %a, i64 %b)
  br label %field
gathered:
  %next.each = add i64 %each, 1
  %more = icmp ult i64 %next.each, %chunks
  br i1 %more, label %gather, label %done
done:
  store i64 %mark, ptr %context
  ret i1 %failed
}

; Each worker has a context, and its share of what is left of the heap. The first is this thread.
define internal i1 @vlad.fork.run(ptr %context, ptr %heap, i64 %depth, ptr %task, ptr %jobs, i64 %words, i64 %chunks) nounwind {
start:
  %shared = alloca {i64, i64, ptr, i64, ptr, ptr, i64, i64}
  %attributes = alloca [32 x i64]
  %handles = alloca [$MOST_CHUNKS x i64]
  %s.1 = insertvalue {i64, i64, ptr, i64, ptr, ptr, i64, i64} zeroinitializer, i64 %chunks, 1
  %s.2 = insertvalue {i64, i64, ptr, i64, ptr, ptr, i64, i64} %s.1, ptr %jobs, 2
  %s.3 = insertvalue {i64, i64, ptr, i64, ptr, ptr, i64, i64} %s.2, i64 %words, 3
  %s.4 = insertvalue {i64, i64, ptr, i64, ptr, ptr, i64, i64} %s.3, ptr %task, 4
  %s.5 = insertvalue {i64, i64, ptr, i64, ptr, ptr, i64, i64} %s.4, ptr %heap, 5
  %s.6 = insertvalue {i64, i64, ptr, i64, ptr, ptr, i64, i64} %s.5, i64 %depth, 6
  store {i64, i64, ptr, i64, ptr, ptr, i64, i64} %s.6, ptr %shared
  %limit.place = getelementptr i64, ptr %context, i64 $HEAP_LIMIT
  %threads.place = getelementptr i64, ptr %context, i64 $THREADS
  %workers.place = getelementptr i64, ptr %context, i64 $WORKERS
  %stride.place = getelementptr i64, ptr %context, i64 $CONTEXT_BYTES
  %trap.place = getelementptr i64, ptr %context, i64 $TRAP
  %library.place = getelementptr i64, ptr %context, i64 $LIBRARY
  %library = load i64, ptr %library.place
  %top = load i64, ptr %context
  %limit = load i64, ptr %limit.place
  %allowed = load i64, ptr %threads.place
  %workers = load ptr, ptr %workers.place
  %stride = load i64, ptr %stride.place
  %pending = load i64, ptr %trap.place
  %threads = call i64 @llvm.smin.i64(i64 %allowed, i64 %chunks)
  %left = sub i64 %limit, %top
  %uneven = sdiv i64 %left, %threads
  %share = and i64 %uneven, -$CACHE_LINE
  %slack = add i64 %share, $HEAP_SLACK
  %span = shl i64 %slack, 1
  %ignored.1 = call i32 @pthread_attr_init(ptr %attributes)
  %ignored.2 = call i32 @pthread_attr_setstacksize(ptr %attributes, i64 $WORKER_STACK_BYTES)
  %full = icmp slt i64 %left, 0
  br i1 %full, label %failure, label %prepare
prepare:
  %above = phi i64 [%threads, %start], [%worker, %launch], [%worker, %refused]
  %worker = sub i64 %above, 1
  %own.offset = mul i64 %worker, %stride
  %own = getelementptr i8, ptr %workers, i64 %own.offset
  %skipped = mul i64 %worker, %span
  %base = add i64 %top, %skipped
  %own.limit = add i64 %base, %share
  %own.limit.place = getelementptr i64, ptr %own, i64 $HEAP_LIMIT
  %own.shared.place = getelementptr i64, ptr %own, i64 $WORKERS
  %own.due.place = getelementptr i64, ptr %own, i64 $NEXT_COLLECTION
  %own.trap.place = getelementptr i64, ptr %own, i64 $TRAP
  %own.library.place = getelementptr i64, ptr %own, i64 $LIBRARY
  store i64 %library, ptr %own.library.place
  store i64 %base, ptr %own
  store i64 %pending, ptr %own.trap.place
  store i64 %own.limit, ptr %own.limit.place
  store ptr %shared, ptr %own.shared.place
  store i64 0, ptr %own.due.place
  %is.first = icmp eq i64 %worker, 0
  br i1 %is.first, label %work, label %launch
launch:
  %handle = getelementptr i64, ptr %handles, i64 %worker
  %status = call i32 @pthread_create(ptr %handle, ptr %attributes, ptr @vlad.fork.worker, ptr %own)
  %started = icmp eq i32 %status, 0
  br i1 %started, label %prepare, label %refused
refused:
  store i64 0, ptr %handle
  br label %prepare
work:
  %ignored.3 = call ptr @vlad.fork.worker(ptr %own)
  br label %wait
wait:
  %before = phi i64 [0, %work], [%other, %look], [%other, %join]
  %other = add i64 %before, 1
  %more = icmp ult i64 %other, %threads
  br i1 %more, label %look, label %finish
look:
  %other.place = getelementptr i64, ptr %handles, i64 %other
  %thread = load i64, ptr %other.place
  %running = icmp ne i64 %thread, 0
  br i1 %running, label %join, label %wait
join:
  %ignored.4 = call i32 @pthread_join(i64 %thread, ptr null)
  br label %wait
finish:
  %ignored.5 = call i32 @pthread_attr_destroy(ptr %attributes)
  %failed.place = getelementptr i64, ptr %shared, i64 7
  %flag = load i64, ptr %failed.place
  %failed = icmp ne i64 %flag, 0
  ; Every chunk before one that failed has run. So if all failures are numerical, the first in order is.
  %numerical = icmp eq i64 %flag, 1
  %found = select i1 %numerical, i64 $TRAP_NUMERICAL, i64 $TRAP_WORKER
  br i1 %failed, label %failure, label %success
failure:
  %trap = phi i64 [$TRAP_WORKER, %start], [%found, %finish]
  store i64 %trap, ptr %trap.place
  ret i1 true
success:
  ret i1 false
}
