; A builtin function of CPython that runs compiled code: trampoline(descriptor, workspace, leaves). The call
; descriptor describes the code, and the workspace header the memory that it runs in. abi.py names the words of
; both, and the statuses that this gives. Only CPython's stable ABI is used.
declare ptr @PyBytes_AsString(ptr)
declare ptr @PyLong_AsVoidPtr(ptr)
declare ptr @PyLong_FromLong(i64)
declare i64 @PyTuple_Size(ptr)
declare ptr @PyTuple_GetItem(ptr, i64)
declare ptr @PyObject_Type(ptr)
declare void @Py_DecRef(ptr)
declare double @PyFloat_AsDouble(ptr)
declare ptr @PyErr_Occurred()
declare void @PyErr_Clear()
declare i32 @PyObject_GetBuffer(ptr, ptr, i32)
declare void @PyBuffer_Release(ptr)
declare ptr @PyEval_SaveThread()
declare void @PyEval_RestoreThread(ptr)

define ptr @vlad.trampoline(ptr %self, ptr %arguments, i64 %count) nounwind {
start:
  %descriptor.object = load ptr, ptr %arguments
  %workspace.place = getelementptr ptr, ptr %arguments, i64 1
  %workspace.object = load ptr, ptr %workspace.place
  %leaves.place = getelementptr ptr, ptr %arguments, i64 2
  %leaves = load ptr, ptr %leaves.place
  %descriptor = call ptr @PyBytes_AsString(ptr %descriptor.object)
  %workspace = call ptr @PyLong_AsVoidPtr(ptr %workspace.object)
  %context = load ptr, ptr %workspace
  %heap.place = getelementptr i64, ptr %workspace, i64 $WORKSPACE_HEAP
  %heap = load ptr, ptr %heap.place
  %top = load i64, ptr %context
  %marshalled = call i64 @vlad.trampoline.marshal(ptr %context, ptr %heap, ptr %descriptor, ptr %leaves)
  %fit = icmp eq i64 %marshalled, $STATUS_DONE
  br i1 %fit, label %run, label %done
run:
  %ran = call i64 @vlad.trampoline.run(ptr %context, ptr %heap, ptr %descriptor, ptr %workspace)
  br label %done
done:
  %status = phi i64 [%marshalled, %start], [%ran, %run]
  store i64 %top, ptr %context
  %result = call ptr @PyLong_FromLong(i64 %status)
  ret ptr %result
}

; Puts the leaves in the exchange words.
define internal i64 @vlad.trampoline.marshal(ptr %context, ptr %heap, ptr %descriptor, ptr %leaves) nounwind {
start:
  %borrowed.list.place = getelementptr i64, ptr %context, i64 $BORROWED
  %borrowed.list = load ptr, ptr %borrowed.list.place
  store i64 0, ptr %borrowed.list
  %types.place = getelementptr i64, ptr %descriptor, i64 $DESCRIPTOR_TYPES
  %types = load [4 x ptr], ptr %types.place
  %wanted.place = getelementptr i64, ptr %descriptor, i64 $DESCRIPTOR_LEAF_COUNT
  %wanted = load i64, ptr %wanted.place
  %exchange = getelementptr i64, ptr %context, i64 $EXCHANGE
  %count = call i64 @PyTuple_Size(ptr %leaves)
  %long.place = getelementptr i64, ptr %descriptor, i64 $DESCRIPTOR_LONG
  %long = load i64, ptr %long.place
  %last.rank = getelementptr i64, ptr %wanted.place, i64 %wanted
  %first.axes = getelementptr i64, ptr %last.rank, i64 1
  %as.many = icmp eq i64 %count, %wanted
  br i1 %as.many, label %next, label %mismatch
next:
  %index = phi i64 [0, %start], [%following, %convert], [%following, %ref], [%following, %axis]
  %word = phi ptr [%exchange, %start], [%second, %convert], [%second, %ref], [%length.place, %axis]
  %axes = phi ptr [%first.axes, %start], [%axes, %convert], [%axes, %ref], [%expected.place, %axis]
  %more = icmp ult i64 %index, %count
  br i1 %more, label %leaf, label %done
leaf:
  %following = add i64 %index, 1
  %second = getelementptr i64, ptr %word, i64 1
  %rank.place = getelementptr i64, ptr %wanted.place, i64 %following
  %rank = load i64, ptr %rank.place
  %object = call ptr @PyTuple_GetItem(ptr %leaves, i64 %index)
  %type = call ptr @PyObject_Type(ptr %object)
  call void @Py_DecRef(ptr %type)
  switch i64 %rank, label %array [i64 0, label %real i64 $MARSHALLED, label %ref]
ref:
  %given = call ptr @PyLong_AsVoidPtr(ptr %object)
  store ptr %given, ptr %word
  br label %next
real:
  %float = extractvalue [4 x ptr] %types, 0
  %int = extractvalue [4 x ptr] %types, 1
  %float64 = extractvalue [4 x ptr] %types, 2
  %is.float = icmp eq ptr %type, %float
  %is.int = icmp eq ptr %type, %int
  %is.float64 = icmp eq ptr %type, %float64
  %is.plain = or i1 %is.float, %is.int
  %is.real = or i1 %is.plain, %is.float64
  br i1 %is.real, label %convert, label %mismatch
convert:
  %x = call double (ptr) @PyFloat_AsDouble(ptr %object)
  store double %x, ptr %word
  %error = call ptr @PyErr_Occurred()
  %raised = icmp ne ptr %error, null
  ; From 2^53 on an int may have been rounded, and the slow path finds out.
  %magnitude = call double @llvm.fabs.f64(double %x)
  %vast = fcmp oge double %magnitude, 0x4340000000000000
  %doubtful = and i1 %is.int, %vast
  %refused = or i1 %raised, %doubtful
  br i1 %refused, label %mismatch, label %next
array:
  %ndarray = extractvalue [4 x ptr] %types, 3
  %is.array = icmp eq ptr %type, %ndarray
  br i1 %is.array, label %lend, label %mismatch
lend:
  %lent = call i64 @vlad.trampoline.array(ptr %context, ptr %heap, ptr %object, i64 %rank, ptr %word)
  %after.lengths = getelementptr i64, ptr %second, i64 %rank
  switch i64 %lent, label %mismatch [i64 $STATUS_DONE, label %axis i64 $STATUS_FAILED, label %full]
axis:
  %length.place = phi ptr [%second, %lend], [%next.length, %compare]
  %expected.place = phi ptr [%axes, %lend], [%next.expected, %compare]
  %compared = icmp eq ptr %length.place, %after.lengths
  br i1 %compared, label %next, label %compare
compare:
  %length = load i64, ptr %length.place
  %expected = load i64, ptr %expected.place
  %next.length = getelementptr i64, ptr %length.place, i64 1
  %next.expected = getelementptr i64, ptr %expected.place, i64 1
  %cut = call i64 @llvm.umin.i64(i64 %length, i64 %long)
  %alike = icmp eq i64 %cut, %expected
  br i1 %alike, label %axis, label %mismatch
full:
  ret i64 $STATUS_FAILED
mismatch:
  call void @PyErr_Clear()
  ret i64 $STATUS_MISMATCH
done:
  ret i64 $STATUS_DONE
}

; Writes the ref and the lengths of a contiguous array of doubles. The caller keeps it alive.
define internal i64 @vlad.trampoline.array(ptr %context, ptr %heap, ptr %object, i64 %rank, ptr %word) nounwind {
start:
  %view = alloca [10 x i64]
  ; 60 is PyBUF_C_CONTIGUOUS with PyBUF_FORMAT.
  %refusal = call i32 @PyObject_GetBuffer(ptr %object, ptr %view, i32 60)
  %given = icmp eq i32 %refusal, 0
  br i1 %given, label %inspect, label %refused
refused:
  ret i64 $STATUS_MISMATCH
inspect:
  %buffer = load {ptr, ptr, i64, i64, i32, i32, ptr, ptr}, ptr %view
  %elements = extractvalue {ptr, ptr, i64, i64, i32, i32, ptr, ptr} %buffer, 0
  %bytes = extractvalue {ptr, ptr, i64, i64, i32, i32, ptr, ptr} %buffer, 2
  %axes = extractvalue {ptr, ptr, i64, i64, i32, i32, ptr, ptr} %buffer, 5
  %format = extractvalue {ptr, ptr, i64, i64, i32, i32, ptr, ptr} %buffer, 6
  %shape = extractvalue {ptr, ptr, i64, i64, i32, i32, ptr, ptr} %buffer, 7
  ; NumPy starts a format with "d" only for aligned doubles in the machine's own byte order.
  %letter = load i8, ptr %format
  %doubles = icmp eq i8 %letter, 100
  %own.rank = sext i32 %axes to i64
  %same.rank = icmp eq i64 %own.rank, %rank
  %fits = and i1 %doubles, %same.rank
  br i1 %fits, label %place, label %release
place:
  %lengths = getelementptr i64, ptr %word, i64 1
  %shape.bytes = shl i64 %rank, $WORD_SHIFT
  call void @llvm.memcpy.p0.p0.i64(ptr %lengths, ptr %shape, i64 %shape.bytes, i1 false)
  %ref = call i64 @vlad.trampoline.borrow(ptr %context, ptr %heap, ptr %elements, i64 %bytes)
  store i64 %ref, ptr %word
  %full = icmp eq i64 %ref, 0
  %placed = zext i1 %full to i64
  br label %release
release:
  %status = phi i64 [$STATUS_MISMATCH, %inspect], [%placed, %place]
  call void @PyBuffer_Release(ptr %view)
  ret i64 %status
}

; A ref to these elements where they lie, which is safe since compiled code never updates an array that it was given.
; They are copied if they are few, if the list of borrowed arrays is full, or if it has a view of another size
; that starts at the same place. It gives null if the heap runs out.
define internal i64 @vlad.trampoline.borrow(ptr %context, ptr %heap, ptr %elements, i64 %bytes) nounwind {
start:
  %size = lshr i64 %bytes, $WORD_SHIFT
  %large = icmp uge i64 %bytes, $LEAST_BORROWED
  br i1 %large, label %look.up, label %copy
look.up:
  %address = ptrtoint ptr %elements to i64
  %base = ptrtoint ptr %heap to i64
  %offset = sub i64 %address, %base
  %ref = sub i64 %offset, $WORD
  %header = or i64 %size, $ARRAY
  %listed = call i64 @vlad.header.borrowed(ptr %context, i64 %ref)
  %same = icmp eq i64 %listed, %header
  br i1 %same, label %borrowed, label %new
new:
  %borrowed.list.place = getelementptr i64, ptr %context, i64 $BORROWED
  %borrowed.list = load ptr, ptr %borrowed.list.place
  %count = load i64, ptr %borrowed.list
  %room = icmp ult i64 %count, $MOST_BORROWED
  %unlisted = icmp eq i64 %listed, 0
  %may = and i1 %room, %unlisted
  br i1 %may, label %list, label %copy
list:
  %index = add i64 %count, 1
  %header.place = getelementptr [2 x i64], ptr %borrowed.list, i64 %index
  %ref.place = getelementptr i64, ptr %header.place, i64 -1
  store i64 %ref, ptr %ref.place
  store i64 %header, ptr %header.place
  store i64 %index, ptr %borrowed.list
  br label %borrowed
borrowed:
  ret i64 %ref
copy:
  %own = call i64 @vlad.array.alloc(ptr %context, ptr %heap, i64 %size)
  %full = icmp eq i64 %own, 0
  br i1 %full, label %exhausted, label %fill
fill:
  %to = call ptr @vlad.array.elements(ptr %heap, i64 %own)
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %elements, i64 %bytes, i1 false)
  ret i64 %own
exhausted:
  %fault.place = getelementptr i64, ptr %context, i64 $TRAP
  store i64 $TRAP_MEMORY, ptr %fault.place
  ret i64 0
}

; Code that may take long runs without the GIL. The workspace's count of runs is odd meanwhile, which tells
; watchdog.py that a run is under way.
define internal i64 @vlad.trampoline.run(ptr %context, ptr %heap, ptr %descriptor, ptr %workspace) nounwind {
start:
  %code = load {ptr, i64, ptr, i64, i64}, ptr %descriptor
  %entry = extractvalue {ptr, i64, ptr, i64, i64} %code, $DESCRIPTOR_ENTRY
  %may.run.long = extractvalue {ptr, i64, ptr, i64, i64} %code, $DESCRIPTOR_MAY_RUN_LONG
  %pool = extractvalue {ptr, i64, ptr, i64, i64} %code, $DESCRIPTOR_POOL
  %pool.offset = extractvalue {ptr, i64, ptr, i64, i64} %code, $DESCRIPTOR_POOL_OFFSET
  %pool.bytes = extractvalue {ptr, i64, ptr, i64, i64} %code, $DESCRIPTOR_POOL_BYTES
  %constants = getelementptr i8, ptr %heap, i64 %pool.offset
  call void @llvm.memcpy.p0.p0.i64(ptr %constants, ptr %pool, i64 %pool.bytes, i1 false)
  %due.place = getelementptr i64, ptr %context, i64 $NEXT_COLLECTION
  store i64 0, ptr %due.place
  %stack.place = getelementptr i64, ptr %workspace, i64 $WORKSPACE_STACK
  %stack = load ptr, ptr %stack.place
  %brief = icmp eq i64 %may.run.long, 0
  br i1 %brief, label %at.once, label %ask
at.once:
  %outcome = call i64 @vlad.trampoline.enter(ptr %context, ptr %heap, ptr %entry, ptr %stack, i64 0)
  ret i64 %outcome
ask:
  %watched.place = getelementptr i64, ptr %workspace, i64 $WORKSPACE_WATCHED
  %watched = load i64, ptr %watched.place
  %is.watched = icmp ne i64 %watched, 0
  %is.slow.path = icmp eq ptr %stack, null
  %safe = or i1 %is.watched, %is.slow.path
  br i1 %safe, label %release, label %unwatched
unwatched:
  ret i64 $STATUS_UNWATCHED
release:
  %runs.place = getelementptr i64, ptr %workspace, i64 $WORKSPACE_RUNS
  %runs = load i64, ptr %runs.place
  %begun = add i64 %runs, 1
  %ended = add i64 %runs, 2
  store atomic i64 %begun, ptr %runs.place monotonic, align 8
  %thread = call ptr @PyEval_SaveThread()
  %status = call i64 @vlad.trampoline.enter(ptr %context, ptr %heap, ptr %entry, ptr %stack, i64 0)
  store atomic i64 %ended, ptr %runs.place monotonic, align 8
  call void @PyEval_RestoreThread(ptr %thread)
  ret i64 %status
}

; Calls the code on the given stack, if there is one, since nothing says how much is left of the caller's.
define internal i64 @vlad.trampoline.enter(ptr %context, ptr %heap, ptr %entry, ptr %stack, i64 %zero) noinline optnone nounwind {
  ; A size that is not constant makes the frame independent of the stack pointer.
  %unsized = alloca i8, i64 %zero
  %usual = call ptr @llvm.stacksave.p0()
  %stay = icmp eq ptr %stack, null
  %chosen = select i1 %stay, ptr %usual, ptr %stack
  call void @llvm.stackrestore.p0(ptr %chosen)
  %failed = call i32 %entry(ptr %context, ptr %heap)
  call void @llvm.stackrestore.p0(ptr %usual)
  %status = zext i32 %failed to i64
  ret i64 %status
}

; The host of a run on the fast path. It stops the run at its first effect, before that effect has happened.
define i32 @vlad.trampoline.refuse(i64 %site, ptr %context, ptr %heap) nounwind {
  ret i32 1
}
