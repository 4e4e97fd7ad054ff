; The header of a box or an array. A borrowed array lies outside the heap and has no header word, so its
; header is looked up in the list of borrowed arrays, which trampoline.ll fills. That list is a count, and then
; a ref and a header for each array.
define internal i64 @vlad.header(ptr %context, ptr %heap, i64 %ref) nounwind {
start:
  %top = load i64, ptr %context
  %inside = icmp ult i64 %ref, %top
  br i1 %inside, label %own, label %outside, !prof !{!"branch_weights", i32 1000, i32 1}
outside:
  %listed = call i64 @vlad.header.borrowed(ptr %context, i64 %ref)
  %unlisted = icmp eq i64 %listed, 0
  br i1 %unlisted, label %own, label %borrowed
borrowed:
  ret i64 %listed
own:
  %place = getelementptr i8, ptr %heap, i64 %ref
  %header = load i64, ptr %place
  ret i64 %header
}

; 0 if the ref is not in the list.
define internal i64 @vlad.header.borrowed(ptr %context, i64 %ref) noinline nounwind {
start:
  %list.place = getelementptr i64, ptr %context, i64 $BORROWED
  %list = load ptr, ptr %list.place
  %lacking = icmp eq ptr %list, null
  br i1 %lacking, label %none, label %search
search:
  %count = load i64, ptr %list
  br label %next
next:
  %done = phi i64 [0, %search], [%index, %look]
  %more = icmp ult i64 %done, %count
  br i1 %more, label %look, label %none
look:
  %index = add i64 %done, 1
  %header.place = getelementptr [2 x i64], ptr %list, i64 %index
  %ref.place = getelementptr i64, ptr %header.place, i64 -1
  %listed = load i64, ptr %ref.place
  %same = icmp eq i64 %listed, %ref
  br i1 %same, label %found, label %next
found:
  %header = load i64, ptr %header.place
  ret i64 %header
none:
  ret i64 0
}
