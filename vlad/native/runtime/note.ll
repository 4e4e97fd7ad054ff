; Adds a call's trace to those that an error has passed through. Trace 0 is empty, and the last place is
; scratch for those that no longer fit.
define internal void @vlad.note(ptr %context, i64 %trace) noinline cold nounwind {
  %counter = getelementptr i64, ptr %context, i64 $TRACE_COUNT
  %count = load i64, ptr %counter
  %room = icmp ult i64 %count, 9999
  %wanted = icmp ne i64 %trace, 0
  %kept = and i1 %room, %wanted
  %step = zext i1 %kept to i64
  %more = add i64 %count, %step
  store i64 %more, ptr %counter
  %index = add i64 %count, $TRACES
  %place = getelementptr i64, ptr %context, i64 %index
  store i64 %trace, ptr %place
  ret void
}
