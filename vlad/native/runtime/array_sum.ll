; Sums of arrays, which may be lazy (see lazy_array.ll). A lazy array with no base is sparse, and adding it costs only
; its pages. So the backward pass of reading one element takes little time, even where run time chooses the array.

define internal i1 @vlad.sum.is_sparse(ptr %heap, i64 %ref, i64 %header) nounwind {
start:
  %is.written = icmp uge i64 %header, $ARRAY
  br i1 %is.written, label %written, label %lazy
written:
  ret i1 false
lazy:
  %base = call i64 @vlad.lazy.get(ptr %heap, i64 %ref, i64 $LAZY_BASE)
  %no.base = icmp eq i64 %base, 0
  ret i1 %no.base
}

; Adds a term, which may be null, to an array that is written out, in place.
define internal void @vlad.sum.add_to(ptr %context, ptr %heap, i64 %array, i64 %term) noinline nounwind {
start:
  %exhausted = icmp eq i64 %array, 0
  %null = icmp eq i64 %term, 0
  %idle = or i1 %exhausted, %null
  br i1 %idle, label %done, label %look
look:
  %header = call i64 @vlad.header(ptr %context, ptr %heap, i64 %term)
  %is.sparse = call i1 @vlad.sum.is_sparse(ptr %heap, i64 %term, i64 %header)
  br i1 %is.sparse, label %sparse, label %dense
sparse:
  call void @vlad.lazy.spread(ptr %heap, i64 %term, i64 %array, i1 true)
  br label %done
dense:
  %written = call i64 @vlad.lazy.write_out(ptr %context, ptr %heap, i64 %term)
  call void @vlad.array.add(ptr %context, ptr %heap, i64 %array, i64 %written)
  br label %done
done:
  ret void
}

; The sum of two terms that are not null, and do not change. If it is written out, it is new.
define internal i64 @vlad.sum.of(ptr %context, ptr %heap, i64 %first, i64 %second) noinline nounwind {
start:
  %first.header = call i64 @vlad.header(ptr %context, ptr %heap, i64 %first)
  %second.header = call i64 @vlad.header(ptr %context, ptr %heap, i64 %second)
  %first.sparse = call i1 @vlad.sum.is_sparse(ptr %heap, i64 %first, i64 %first.header)
  %second.sparse = call i1 @vlad.sum.is_sparse(ptr %heap, i64 %second, i64 %second.header)
  %size = call i64 @vlad.lazy.size(ptr %heap, i64 %first, i64 %first.header)
  %either = or i1 %first.sparse, %second.sparse
  %long = icmp ugt i64 %size, $LONGEST_EAGER
  %defer = and i1 %either, %long
  br i1 %defer, label %order, label %write
write:
  %clone = call i64 @vlad.array.clone(ptr %context, ptr %heap, i64 %first)
  %array = call i64 @vlad.lazy.write_out(ptr %context, ptr %heap, i64 %clone)
  call void @vlad.sum.add_to(ptr %context, ptr %heap, i64 %array, i64 %second)
  ret i64 %array
order:
  ; b is sparse and, if that can be, has no tree.
  %candidate = select i1 %first.sparse, i64 %first, i64 %second
  %candidate.root = call i64 @vlad.lazy.get(ptr %heap, i64 %candidate, i64 $LAZY_ROOT)
  %has.tree = icmp ne i64 %candidate.root, 0
  %prefer.second = and i1 %has.tree, %second.sparse
  %b = select i1 %prefer.second, i64 %second, i64 %candidate
  %swapped = icmp eq i64 %b, %first
  %other = select i1 %swapped, i64 %second, i64 %first
  %other.header = select i1 %swapped, i64 %second.header, i64 %first.header
  %is.written = icmp uge i64 %other.header, $ARRAY
  br i1 %is.written, label %cover, label %lazy
cover:
  %over = call i64 @vlad.lazy.over(ptr %context, ptr %heap, i64 %other, i64 %size)
  br label %lazy
lazy:
  %a = phi i64 [%other, %order], [%over, %cover]
  %b.root = call i64 @vlad.lazy.get(ptr %heap, i64 %b, i64 $LAZY_ROOT)
  %b.open = call i64 @vlad.lazy.get(ptr %heap, i64 %b, i64 $LAZY_OPEN)
  %no.tree = icmp eq i64 %b.root, 0
  %is.open = icmp sge i64 %b.open, 0
  %one.page = and i1 %no.tree, %is.open
  %number = select i1 %one.page, i64 %b.open, i64 -1
  %sum = call i64 @vlad.lazy.opened(ptr %context, ptr %heap, i64 %a, i64 %number)
  br i1 %one.page, label %page, label %trees
page:
  %to = call ptr @vlad.array.elements(ptr %heap, i64 %sum)
  %from = call ptr @vlad.array.elements(ptr %heap, i64 %b)
  call void @vlad.lazy.move(ptr %heap, i64 %b, i64 %number, ptr %to, ptr %from, i1 true)
  ret i64 %sum
trees:
  %closed = call i64 @vlad.lazy.opened(ptr %context, ptr %heap, i64 %b, i64 -1)
  %a.tree = call i64 @vlad.lazy.get(ptr %heap, i64 %sum, i64 $LAZY_ROOT)
  %b.tree = call i64 @vlad.lazy.get(ptr %heap, i64 %closed, i64 $LAZY_ROOT)
  %height = call i64 @vlad.lazy.height(ptr %heap, i64 %sum)
  %root = call i64 @vlad.sum.of_trees(ptr %context, ptr %heap, i64 %a, i64 %a.tree, i64 %b.tree, i64 %height, i64 0)
  call void @vlad.lazy.set(ptr %heap, i64 %sum, i64 $LAZY_ROOT, i64 %root)
  ret i64 %sum
}

; The sum of a subtree of %lazy, whose first page has this number, and the same subtree of a sparse array.
define internal i64 @vlad.sum.of_trees(ptr %context, ptr %heap, i64 %lazy, i64 %a, i64 %b, i64 %height, i64 %number) noinline nounwind {
start:
  %top = load i64, ptr %context
  %limit.place = getelementptr i64, ptr %context, i64 $HEAP_LIMIT
  %limit = load i64, ptr %limit.place
  %exhausted = icmp ugt i64 %top, %limit
  %b.empty = icmp eq i64 %b, 0
  %idle = or i1 %exhausted, %b.empty
  %base = call i64 @vlad.lazy.get(ptr %heap, i64 %lazy, i64 $LAZY_BASE)
  %any = or i64 %a, %base
  %a.zero = icmp eq i64 %any, 0
  %lone = or i1 %idle, %a.zero
  br i1 %lone, label %one, label %both
one:
  %only = select i1 %idle, i64 %a, i64 %b
  ret i64 %only
both:
  %is.page = icmp eq i64 %height, 0
  %header = select i1 %is.page, i64 $PAGE_HEADER, i64 $NODE_HEADER
  %new = call i64 @vlad.lazy.box(ptr %context, ptr %heap, i64 %b, i64 %header, i64 $PAGE_BYTES)
  %lower = sub i64 %height, 3
  br i1 %is.page, label %page, label %each
page:
  %to = call ptr @vlad.array.elements(ptr %heap, i64 %new)
  %from = call ptr @vlad.lazy.page(ptr %heap, i64 %lazy, i64 %number)
  call void @vlad.lazy.move(ptr %heap, i64 %lazy, i64 %number, ptr %to, ptr %from, i1 true)
  ret i64 %new
each:
  %digit = phi i64 [0, %both], [%word, %each]
  %word = add i64 %digit, 1
  %a.child = call i64 @vlad.lazy.get(ptr %heap, i64 %a, i64 %word)
  %b.child = call i64 @vlad.lazy.get(ptr %heap, i64 %b, i64 %word)
  %skipped = shl i64 %digit, %lower
  %first = add i64 %number, %skipped
  %child = call i64 @vlad.sum.of_trees(ptr %context, ptr %heap, i64 %lazy, i64 %a.child, i64 %b.child, i64 %lower, i64 %first)
  call void @vlad.lazy.set(ptr %heap, i64 %new, i64 %word, i64 %child)
  %more = icmp ult i64 %word, 8
  br i1 %more, label %each, label %done, !llvm.loop !1
done:
  ret i64 %new
}

; The IR's `deep_add_in_place`. Either term may be null or lazy. If only b is written out, the sum is made in b where
; %may.take allows that, and otherwise in a copy of it.
define internal i64 @vlad.sum.in_place(ptr %context, ptr %heap, i64 %a, i64 %b, i64 %may.take) noinline nounwind {
start:
  %a.header = call i64 @vlad.header(ptr %context, ptr %heap, i64 %a)
  %b.header = call i64 @vlad.header(ptr %context, ptr %heap, i64 %b)
  %a.is.array = icmp uge i64 %a.header, $ARRAY
  br i1 %a.is.array, label %add, label %into.b
into.b:
  %b.is.array = icmp uge i64 %b.header, $ARRAY
  br i1 %b.is.array, label %own.b, label %neither
own.b:
  %taken = icmp ne i64 %may.take, 0
  br i1 %taken, label %add, label %copy
copy:
  %clone = call i64 @vlad.array.clone(ptr %context, ptr %heap, i64 %b)
  br label %add
add:
  %array = phi i64 [%a, %start], [%b, %own.b], [%clone, %copy], [%forced, %force]
  %term = phi i64 [%b, %start], [%a, %own.b], [%a, %copy], [%b, %force]
  call void @vlad.sum.add_to(ptr %context, ptr %heap, i64 %array, i64 %term)
  ret i64 %array
neither:
  %b.null = icmp eq i64 %b, 0
  br i1 %b.null, label %only.a, label %some.b
only.a:
  ret i64 %a
some.b:
  %a.null = icmp eq i64 %a, 0
  br i1 %a.null, label %only.b, label %both
only.b:
  %own = call i64 @vlad.lazy.copy(ptr %context, ptr %heap, i64 %b)
  ret i64 %own
both:
  %credit = call i64 @vlad.lazy.get(ptr %heap, i64 %a, i64 $LAZY_CREDIT)
  %spent = icmp eq i64 %credit, 0
  br i1 %spent, label %force, label %defer
force:
  %forced = call i64 @vlad.lazy.force(ptr %context, ptr %heap, i64 %a)
  br label %add
defer:
  %sum = call i64 @vlad.sum.of(ptr %context, ptr %heap, i64 %a, i64 %b)
  %sum.header = call i64 @vlad.lazy.get(ptr %heap, i64 %sum, i64 0)
  %is.lazy = icmp eq i64 %sum.header, $LAZY_HEADER
  br i1 %is.lazy, label %charge, label %done
charge:
  %less = sub i64 %credit, 1
  call void @vlad.lazy.set(ptr %heap, i64 %sum, i64 $LAZY_CREDIT, i64 %less)
  br label %done
done:
  ret i64 %sum
}

; The part of deep_add.ll for an array that it finds in a box.
define internal i64 @vlad.sum.in_box(ptr %context, ptr %heap, i64 %a, i64 %b, i1 %densify, i1 %lazily) noinline nounwind {
start:
  %a.header = call i64 @vlad.header(ptr %context, ptr %heap, i64 %a)
  %b.header = call i64 @vlad.header(ptr %context, ptr %heap, i64 %b)
  %size = call i64 @vlad.lazy.size(ptr %heap, i64 %a, i64 %a.header)
  %b.is.array = icmp uge i64 %b.header, $ARRAY
  %b.is.lazy = call i1 @vlad.lazy.is(ptr %heap, i64 %b, i64 %b.header)
  %b.is.either = or i1 %b.is.array, %b.is.lazy
  %b.size = call i64 @vlad.lazy.size(ptr %heap, i64 %b, i64 %b.header)
  %as.long = icmp eq i64 %size, %b.size
  %alike = and i1 %b.is.either, %as.long
  br i1 %densify, label %densifying, label %adding
densifying:
  %given = select i1 %alike, i64 %b, i64 0
  br i1 %lazily, label %defer, label %fill
defer:
  %deferred = call i64 @vlad.lazy.instantiate(ptr %context, ptr %heap, i64 %given, i64 %size)
  ret i64 %deferred
fill:
  %filled = call i64 @vlad.array.instantiate(ptr %context, ptr %heap, i64 %given, i64 %size)
  ret i64 %filled
adding:
  br i1 %alike, label %add, label %keep
keep:
  ret i64 %a
add:
  %sum = call i64 @vlad.sum.of(ptr %context, ptr %heap, i64 %a, i64 %b)
  ret i64 %sum
}
