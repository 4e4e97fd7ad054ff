; 1 if the second boxed value has the shape of the first, else 0. () fits any discrete value, and the
; residuals of a backpropagator are not compared. ir/heap_layout.py describes tags and boxed values.
; If the stack runs out, it leaves the heap's top past the limit, which the caller checks.
define internal i64 @vlad.conforms(ptr %context, ptr %heap, i64 %tag.1, i64 %ref.1, i64 %tag.2, i64 %ref.2) nounwind {
  call void @vlad.memo.clear(ptr %context)
  %result = call i64 @vlad.conforms.from(ptr %context, ptr %heap, i64 %tag.1, i64 %ref.1, i64 %tag.2, i64 %ref.2)
  ret i64 %result
}

define internal i64 @vlad.conforms.from(ptr %context, ptr %heap, i64 %tag.1, i64 %ref.1, i64 %tag.2, i64 %ref.2) noinline nounwind {
start:
  %here = call ptr @llvm.stacksave.p0()
  %stack.limit = getelementptr i64, ptr %context, i64 $STACK_LIMIT
  %lowest = load ptr, ptr %stack.limit
  %deep = icmp ult ptr %here, %lowest
  br i1 %deep, label %exhausted, label %value
exhausted:
  %heap.limit = getelementptr i64, ptr %context, i64 $HEAP_LIMIT
  %limit = load i64, ptr %heap.limit
  %past = add i64 %limit, $WORD
  store i64 %past, ptr %context
  ret i64 0
value:
  %a.tag = phi i64 [%tag.1, %start], [%a.part.tag, %part]
  %a = phi i64 [%ref.1, %start], [%a.part, %part]
  %b.tag = phi i64 [%tag.2, %start], [%b.part.tag, %part]
  %b = phi i64 [%ref.2, %start], [%b.part, %part]
  %same.tag = icmp eq i64 %a.tag, %b.tag
  br i1 %same.tag, label %same.kind, label %other.kind
other.kind:
  %discrete = icmp ult i64 %a.tag, $FIRST_CONTINUOUS_TAG
  %empty = icmp eq i64 %b.tag, $NIL_TAG
  %fits = and i1 %discrete, %empty
  %verdict = zext i1 %fits to i64
  ret i64 %verdict
same.kind:
  %tape = icmp eq i64 %a.tag, $TAPE_TAG
  %identical = icmp eq i64 %a, %b
  %trivial = or i1 %tape, %identical
  br i1 %trivial, label %yes, label %look.up
look.up:
  ; A pair of boxes that was met before did agree, or the walk would have ended there.
  %before = call i64 @vlad.memo.look_up(ptr %context, i64 %a, i64 %b, i64 1)
  %shared = icmp ne i64 %before, 0
  br i1 %shared, label %yes, label %parts
parts:
  %a.box = getelementptr i8, ptr %heap, i64 %a
  %b.box = getelementptr i8, ptr %heap, i64 %b
  %header = load i64, ptr %a.box
  %count = lshr i64 %header, $INTS_SHIFT
  br label %part
part:
  %previous = phi i64 [0, %parts], [%index, %inner]
  %index = add i64 %previous, 1
  %ref.index = add i64 %index, %count
  %tag.index = add i64 %ref.index, %count
  %a.ref.place = getelementptr i64, ptr %a.box, i64 %ref.index
  %b.ref.place = getelementptr i64, ptr %b.box, i64 %ref.index
  %a.tag.place = getelementptr i64, ptr %a.box, i64 %tag.index
  %b.tag.place = getelementptr i64, ptr %b.box, i64 %tag.index
  %a.part = load i64, ptr %a.ref.place
  %b.part = load i64, ptr %b.ref.place
  %a.part.tag = load i64, ptr %a.tag.place
  %b.part.tag = load i64, ptr %b.tag.place
  %is.last = icmp uge i64 %index, %count
  br i1 %is.last, label %value, label %inner
inner:
  %agrees = call i64 @vlad.conforms.from(ptr %context, ptr %heap, i64 %a.part.tag, i64 %a.part, i64 %b.part.tag, i64 %b.part)
  %go.on = icmp ne i64 %agrees, 0
  br i1 %go.on, label %part, label %no
yes:
  ret i64 1
no:
  ret i64 0
}
