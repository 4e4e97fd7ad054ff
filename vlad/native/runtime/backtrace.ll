; As an error unwinds, each function pushes the number of the trace of the call that failed in it. Trace 0 is
; empty, so it is not counted. Once the buffer is full, its last word takes the pushes that no longer fit.
define internal void @vlad.backtrace.push(ptr %context, i64 %trace) noinline cold nounwind {
  %counter = getelementptr i64, ptr %context, i64 $TRACE_COUNT
  %count = load i64, ptr %counter
  %room = icmp ult i64 %count, $LAST_TRACE
  %wanted = icmp ne i64 %trace, 0
  %counted = and i1 %room, %wanted
  %step = zext i1 %counted to i64
  %more = add i64 %count, %step
  store i64 %more, ptr %counter
  %index = add i64 %count, $TRACES
  %place = getelementptr i64, ptr %context, i64 %index
  store i64 %trace, ptr %place
  ret void
}
