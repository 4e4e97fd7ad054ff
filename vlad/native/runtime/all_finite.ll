; The IR's `all_finite`: whether every real that a box or an array reaches is finite.
;
; It loops on a box's last ref and recurses on the others, so a list takes no stack. If the stack runs out, or a sum
; overflows, it says no, which only makes the program run again with care.

define internal i64 @vlad.all_finite(ptr %context, ptr %heap, i64 %first) nounwind {
  call void @vlad.memo.clear(ptr %context)
  %finite = call i1 @vlad.all_finite.from(ptr %context, ptr %heap, i64 %first)
  %answer = zext i1 %finite to i64
  ret i64 %answer
}

define internal i1 @vlad.all_finite.from(ptr %context, ptr %heap, i64 %first) noinline nounwind {
start:
  %here = alloca i64
  %stack.limit = getelementptr i64, ptr %context, i64 $STACK_LIMIT
  %lowest = load ptr, ptr %stack.limit
  %deep = icmp ult ptr %here, %lowest
  br i1 %deep, label %no, label %box
box:
  %this = phi i64 [%first, %start], [%next, %ref]
  %null = icmp eq i64 %this, 0
  br i1 %null, label %yes, label %look.up
look.up:
  %before = call i64 @vlad.memo.look_up(ptr %context, i64 %this, i64 0, i64 1)
  %seen = icmp ne i64 %before, 0
  br i1 %seen, label %yes, label %measure
measure:
  %header = call i64 @vlad.header(ptr %context, ptr %heap, i64 %this)
  %is.array = icmp uge i64 %header, $ARRAY
  %size = sub i64 %header, $ARRAY
  %own.reals = and i64 %header, $COUNT_MASK
  %upper = lshr i64 %header, $COUNT_BITS
  %own.refs = and i64 %upper, $COUNT_MASK
  %reals = select i1 %is.array, i64 %size, i64 %own.reals
  %refs = select i1 %is.array, i64 0, i64 %own.refs
  %last = add i64 %reals, %refs
  %fields = getelementptr i8, ptr %heap, i64 %this
  br label %vectors
vectors:
  %added = phi i64 [0, %measure], [%ahead, %vector]
  %sums = phi <16 x double> [zeroinitializer, %measure], [%more.sums, %vector]
  %ahead = add i64 %added, 16
  %fits = icmp ule i64 %ahead, %reals
  br i1 %fits, label %vector, label %rest
vector:
  %before.vector = getelementptr double, ptr %fields, i64 %added
  %vector.place = getelementptr double, ptr %before.vector, i64 1
  %xs = load <16 x double>, ptr %vector.place, align 8
  %more.sums = fadd <16 x double> %sums, %xs
  br label %vectors
rest:
  %sum = call reassoc double @llvm.vector.reduce.fadd.v16f64(double 0.0, <16 x double> %sums)
  %sum.difference = fsub double %sum, %sum
  %sum.finite = fcmp ord double %sum.difference, 0.0
  br i1 %sum.finite, label %field, label %no
field:
  %previous = phi i64 [%added, %rest], [%index, %real], [%index, %inner]
  %index = add i64 %previous, 1
  %place = getelementptr i64, ptr %fields, i64 %index
  %is.real = icmp ule i64 %index, %reals
  br i1 %is.real, label %real, label %after.reals
real:
  %x = load double, ptr %place
  %difference = fsub double %x, %x
  %finite = fcmp ord double %difference, 0.0
  br i1 %finite, label %field, label %no
after.reals:
  %is.ref = icmp ule i64 %index, %last
  br i1 %is.ref, label %ref, label %yes
ref:
  %next = load i64, ptr %place
  %is.last = icmp eq i64 %index, %last
  br i1 %is.last, label %box, label %inner
inner:
  %inner.finite = call i1 @vlad.all_finite.from(ptr %context, ptr %heap, i64 %next)
  br i1 %inner.finite, label %field, label %no
yes:
  ret i1 true
no:
  ret i1 false
}
