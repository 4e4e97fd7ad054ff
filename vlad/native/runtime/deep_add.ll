; The IR's `deep_add`, the deep sum of two boxes. With %densify it is the IR's `densify`, which gives the
; reals of the second box in the structure of the first. With %lazily too, its long arrays are left lazy.
; With %marking it is `densify_marked`, which also puts %zero in the place of each zero.
;
; It loops on a box's last ref and recurses on the others, so a list takes no stack. If the heap or the stack
; runs out, it gives null and leaves the heap's top past the limit, which the caller checks.

define internal i64 @vlad.deep_add(ptr %context, ptr %heap, i64 %first, i64 %second, double %zero, i1 %densify, i1 %lazily, i1 %marking) nounwind {
  call void @vlad.memo.clear(ptr %context)
  %result = call i64 @vlad.deep_add.from(ptr %context, ptr %heap, i64 %first, i64 %second, double %zero, i1 %densify, i1 %lazily, i1 %marking)
  ret i64 %result
}

define internal i64 @vlad.deep_add.from(ptr %context, ptr %heap, i64 %first, i64 %second, double %zero, i1 %densify, i1 %lazily, i1 %marking) noinline nounwind {
start:
  %answer = alloca i64
  %heap.limit = getelementptr i64, ptr %context, i64 $HEAP_LIMIT
  %stack.limit = getelementptr i64, ptr %context, i64 $STACK_LIMIT
  %limit = load i64, ptr %heap.limit
  %lowest = load ptr, ptr %stack.limit
  %deep = icmp ult ptr %answer, %lowest
  br label %box
box:
  %place = phi ptr [%answer, %start], [%ref.place, %ref]
  %a = phi i64 [%first, %start], [%a.ref, %ref]
  %given = phi i64 [%second, %start], [%b.ref, %ref]
  %a.null = icmp eq i64 %a, 0
  %lone = select i1 %densify, i64 0, i64 %given
  store i64 %lone, ptr %place
  br i1 %a.null, label %done, label %compare
compare:
  ; Only the residuals of two backpropagators can differ in layout. The second then counts as zero.
  %a.box = getelementptr i8, ptr %heap, i64 %a
  %given.box = getelementptr i8, ptr %heap, i64 %given
  %header = call i64 @vlad.header(ptr %context, ptr %heap, i64 %a)
  %given.header = call i64 @vlad.header(ptr %context, ptr %heap, i64 %given)
  %is.array = icmp uge i64 %header, $ARRAY
  %is.lazy = call i1 @vlad.lazy.is(ptr %heap, i64 %a, i64 %header)
  %is.elements = or i1 %is.array, %is.lazy
  br i1 %is.elements, label %array, label %layouts
array:
  %whole = call i64 @vlad.sum.in_box(ptr %context, ptr %heap, i64 %a, i64 %given, i1 %densify, i1 %lazily)
  store i64 %whole, ptr %place
  br i1 %marking, label %mark, label %done
mark:
  %marked = call i64 @vlad.deep_add.marked(ptr %context, ptr %heap, i64 %whole, double %zero)
  store i64 %marked, ptr %place
  br label %done
layouts:
  %difference = xor i64 %header, %given.header
  %unlike = and i64 %difference, $DIFFERENTIABLE_MASK
  %alike = icmp eq i64 %unlike, 0
  %b.box = select i1 %alike, ptr %given.box, ptr %heap
  %copy = or i1 %alike, %densify
  store i64 %a, ptr %place
  br i1 %copy, label %look.up, label %done
look.up:
  %new = load i64, ptr %context
  %before = call i64 @vlad.memo.look_up(ptr %context, i64 %a, i64 %given, i64 %new)
  store i64 %before, ptr %place
  %shared = icmp ne i64 %before, 0
  br i1 %shared, label %done, label %reserve
reserve:
  %full = icmp ugt i64 %new, %limit
  %stop = or i1 %full, %deep
  br i1 %stop, label %exhausted, label %allocate
exhausted:
  %past = add i64 %limit, $WORD
  store i64 %past, ptr %context
  ret i64 0
allocate:
  %reals = and i64 %header, $COUNT_MASK
  %upper = lshr i64 %header, $COUNT_BITS
  %refs = and i64 %upper, $COUNT_MASK
  %ints = lshr i64 %header, $INTS_SHIFT
  %last = add i64 %reals, %refs
  %fields = add i64 %last, %ints
  %field.bytes = shl i64 %fields, $WORD_SHIFT
  %bytes = add i64 %field.bytes, $WORD
  %top = add i64 %new, %bytes
  store i64 %top, ptr %context
  store i64 %new, ptr %place
  %new.box = getelementptr i8, ptr %heap, i64 %new
  call void @llvm.memcpy.p0.p0.i64(ptr %new.box, ptr %a.box, i64 %bytes, i1 false)
  br label %field
field:
  %previous = phi i64 [0, %allocate], [%index, %real], [%index, %inner]
  %index = add i64 %previous, 1
  %ref.place = getelementptr i64, ptr %new.box, i64 %index
  %b.place = getelementptr i64, ptr %b.box, i64 %index
  %is.real = icmp ule i64 %index, %reals
  br i1 %is.real, label %real, label %after.reals
real:
  %x = load double, ptr %ref.place
  %y = load double, ptr %b.place
  %sum = fadd double %x, %y
  %z = select i1 %densify, double %y, double %sum
  %is.zero = fcmp oeq double %z, 0.0
  %replaced = and i1 %is.zero, %marking
  %stored = select i1 %replaced, double %zero, double %z
  store double %stored, ptr %ref.place
  br label %field
after.reals:
  %is.ref = icmp ule i64 %index, %last
  br i1 %is.ref, label %ref, label %done
ref:
  %a.ref = load i64, ptr %ref.place
  %b.ref = load i64, ptr %b.place
  %is.last = icmp eq i64 %index, %last
  br i1 %is.last, label %box, label %inner
inner:
  %combined = call i64 @vlad.deep_add.from(ptr %context, ptr %heap, i64 %a.ref, i64 %b.ref, double %zero, i1 %densify, i1 %lazily, i1 %marking)
  store i64 %combined, ptr %ref.place
  br label %field
done:
  %result = load i64, ptr %answer
  ret i64 %result
}

; A copy of an array that is written out, with %zero in the place of each zero.
define internal i64 @vlad.deep_add.marked(ptr %context, ptr %heap, i64 %array, double %zero) noinline nounwind {
start:
  %copy = call i64 @vlad.array.clone(ptr %context, ptr %heap, i64 %array)
  %size = call i64 @vlad.array.size(ptr %context, ptr %heap, i64 %copy)
  %elements = call ptr @vlad.array.elements(ptr %heap, i64 %copy)
  br label %each
each:
  %index = phi i64 [0, %start], [%next, %element]
  %more = icmp ult i64 %index, %size
  br i1 %more, label %element, label %done
element:
  %place = getelementptr double, ptr %elements, i64 %index
  %x = load double, ptr %place
  %is.zero = fcmp oeq double %x, 0.0
  %marked = select i1 %is.zero, double %zero, double %x
  store double %marked, ptr %place
  %next = add i64 %index, 1
  br label %each
done:
  ret i64 %copy
}
