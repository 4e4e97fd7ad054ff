; Calls compiled code on another stack, which costs far less than a thread or swapcontext. It is never optimised.
; The alloca of unknown size makes LLVM find this frame without the stack pointer.
define hidden i32 @vlad_host_on_stack(ptr %context, ptr %heap, ptr %entry, ptr %top) "frame-pointer"="all" {
  %own = call ptr @llvm.stacksave.p0()
  %address = ptrtoint ptr %top to i64
  %odd = and i64 %address, 1
  %size = add i64 %odd, 16
  %pad = alloca i8, i64 %size
  store volatile i8 0, ptr %pad
  call void @llvm.stackrestore.p0(ptr %top)
  %failed = call i32 %entry(ptr %context, ptr %heap)
  call void @llvm.stackrestore.p0(ptr %own)
  ret i32 %failed
}
