; A lazy array is one that is not written out: a base, which is an array or null for zeros, and the pages of eight
; elements in which it differs from that. Neither the base nor a page in its tree ever changes. So a copy shares them,
; and an update makes only a page and the path to it, as in Bagwell's tries.
;
; It is a box with the words below. The mark tells it from any other box with the same header.
;
;     header, the eight reals of the open page, base, root, mark, size, the open page's number or -1, credit
;
; The open page is the one last written, and hides any older state of itself. The array's owner changes it in place.
; The others hang in a tree of boxes, eight to a node. A subtree is null if it has no page, and its height is given
; in bits of a page's number.
; The credit is the count of updates that cost as much as writing the array out, which is then done.
;
; The heap has room past its limit for a few boxes, so the caller checks it afterwards.

define internal i1 @vlad.lazy.is(ptr %heap, i64 %ref, i64 %header) nounwind {
start:
  %alike = icmp eq i64 %header, $LAZY_HEADER
  br i1 %alike, label %look, label %no
look:
  %mark = call i64 @vlad.lazy.get(ptr %heap, i64 %ref, i64 $LAZY_MARK)
  %marked = icmp eq i64 %mark, $MARK_OF_LAZY
  ret i1 %marked
no:
  ret i1 false
}

define internal i64 @vlad.lazy.get(ptr %heap, i64 %ref, i64 %word) alwaysinline nounwind {
  %box = getelementptr i8, ptr %heap, i64 %ref
  %place = getelementptr i64, ptr %box, i64 %word
  %found = load i64, ptr %place
  ret i64 %found
}

define internal void @vlad.lazy.set(ptr %heap, i64 %ref, i64 %word, i64 %value) alwaysinline nounwind {
  %box = getelementptr i8, ptr %heap, i64 %ref
  %place = getelementptr i64, ptr %box, i64 %word
  store i64 %value, ptr %place
  ret void
}

; A new box with this header, and the fields of another, which may be null.
define internal i64 @vlad.lazy.box(ptr %context, ptr %heap, i64 %like, i64 %header, i64 %bytes) alwaysinline nounwind {
  %ref = load i64, ptr %context
  %top = add i64 %ref, %bytes
  store i64 %top, ptr %context
  %to = getelementptr i8, ptr %heap, i64 %ref
  %from = getelementptr i8, ptr %heap, i64 %like
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 %bytes, i1 false)
  store i64 %header, ptr %to
  ret i64 %ref
}

; One that has just the elements of its base.
define internal i64 @vlad.lazy.over(ptr %context, ptr %heap, i64 %base, i64 %size) noinline nounwind {
  %new = call i64 @vlad.lazy.box(ptr %context, ptr %heap, i64 0, i64 $LAZY_HEADER, i64 $LAZY_BYTES)
  %credit = udiv i64 %size, $ELEMENTS_PER_UPDATE
  call void @vlad.lazy.set(ptr %heap, i64 %new, i64 $LAZY_BASE, i64 %base)
  call void @vlad.lazy.set(ptr %heap, i64 %new, i64 $LAZY_MARK, i64 $MARK_OF_LAZY)
  call void @vlad.lazy.set(ptr %heap, i64 %new, i64 $LAZY_SIZE, i64 %size)
  call void @vlad.lazy.set(ptr %heap, i64 %new, i64 $LAZY_OPEN, i64 -1)
  call void @vlad.lazy.set(ptr %heap, i64 %new, i64 $LAZY_CREDIT, i64 %credit)
  ret i64 %new
}

; The copy has its own credit, so that many copies of one array do not each write it out at their first update.
define internal i64 @vlad.lazy.copy(ptr %context, ptr %heap, i64 %lazy) nounwind {
  %new = call i64 @vlad.lazy.box(ptr %context, ptr %heap, i64 %lazy, i64 $LAZY_HEADER, i64 $LAZY_BYTES)
  %size = call i64 @vlad.lazy.get(ptr %heap, i64 %lazy, i64 $LAZY_SIZE)
  %credit = udiv i64 %size, $ELEMENTS_PER_UPDATE
  call void @vlad.lazy.set(ptr %heap, i64 %new, i64 $LAZY_CREDIT, i64 %credit)
  ret i64 %new
}

define internal i64 @vlad.lazy.one_hot(ptr %context, ptr %heap, i64 %index, i64 %size, double %x) nounwind {
  %new = call i64 @vlad.lazy.over(ptr %context, ptr %heap, i64 0, i64 %size)
  %number = lshr i64 %index, 3
  call void @vlad.lazy.set(ptr %heap, i64 %new, i64 $LAZY_OPEN, i64 %number)
  %elements = call ptr @vlad.array.elements(ptr %heap, i64 %new)
  %zero = select i1 $NEGATIVE_ZEROS, <8 x double> splat (double -0.0), <8 x double> zeroinitializer
  store <8 x double> %zero, ptr %elements, align 8
  %offset = and i64 %index, 7
  %place = getelementptr double, ptr %elements, i64 %offset
  store double %x, ptr %place
  ret i64 %new
}

; Of a lazy array, or of one that is written out.
define internal i64 @vlad.lazy.size(ptr %heap, i64 %ref, i64 %header) nounwind {
start:
  %is.written = icmp uge i64 %header, $ARRAY
  br i1 %is.written, label %written, label %lazy
written:
  %count = sub i64 %header, $ARRAY
  ret i64 %count
lazy:
  %size = call i64 @vlad.lazy.get(ptr %heap, i64 %ref, i64 $LAZY_SIZE)
  ret i64 %size
}

define internal i64 @vlad.lazy.height(ptr %heap, i64 %lazy) nounwind {
  %size = call i64 @vlad.lazy.get(ptr %heap, i64 %lazy, i64 $LAZY_SIZE)
  %pages = lshr i64 %size, 3
  %unused = call i64 @llvm.ctlz.i64(i64 %pages, i1 false)
  %rounded = sub i64 66, %unused
  %levels = udiv i64 %rounded, 3
  %height = mul i64 %levels, 3
  ret i64 %height
}

; The word of a node that leads to a page, if the node's children have this height.
define internal i64 @vlad.lazy.branch(i64 %number, i64 %height) alwaysinline nounwind {
  %digits = lshr i64 %number, %height
  %digit = and i64 %digits, 7
  %word = add i64 %digit, 1
  ret i64 %word
}

@vlad.lazy.negative_zeros = internal constant [8 x double] [
  double -0.0, double -0.0, double -0.0, double -0.0, double -0.0, double -0.0, double -0.0, double -0.0
]

; Where the reals of a page are: in the box itself, in the tree, in the base, or among zeros.
define internal ptr @vlad.lazy.page(ptr %heap, i64 %lazy, i64 %number) noinline nounwind {
start:
  %open = call i64 @vlad.lazy.get(ptr %heap, i64 %lazy, i64 $LAZY_OPEN)
  %is.open = icmp eq i64 %open, %number
  br i1 %is.open, label %found, label %search
search:
  %root = call i64 @vlad.lazy.get(ptr %heap, i64 %lazy, i64 $LAZY_ROOT)
  %whole = call i64 @vlad.lazy.height(ptr %heap, i64 %lazy)
  br label %level
level:
  %node = phi i64 [%root, %search], [%child, %descend]
  %height = phi i64 [%whole, %search], [%lower, %descend]
  %empty = icmp eq i64 %node, 0
  br i1 %empty, label %absent, label %present
present:
  %is.page = icmp eq i64 %height, 0
  br i1 %is.page, label %found, label %descend
descend:
  %lower = sub i64 %height, 3
  %word = call i64 @vlad.lazy.branch(i64 %number, i64 %lower)
  %child = call i64 @vlad.lazy.get(ptr %heap, i64 %node, i64 %word)
  br label %level
absent:
  %base = call i64 @vlad.lazy.get(ptr %heap, i64 %lazy, i64 $LAZY_BASE)
  %no.base = icmp eq i64 %base, 0
  %skipped = shl i64 %number, 6
  %within = add i64 %base, %skipped
  br i1 %no.base, label %zeros, label %found
zeros:
  %zero.page = select i1 $NEGATIVE_ZEROS, ptr @vlad.lazy.negative_zeros, ptr %heap
  ret ptr %zero.page
found:
  %box = phi i64 [%lazy, %start], [%node, %present], [%within, %absent]
  %elements = call ptr @vlad.array.elements(ptr %heap, i64 %box)
  ret ptr %elements
}

; Copies or adds the reals of one of this array's pages. The last page may be short.
define internal void @vlad.lazy.move(ptr %heap, i64 %lazy, i64 %number, ptr %to, ptr %from, i1 %adding) noinline nounwind {
start:
  %size = call i64 @vlad.lazy.get(ptr %heap, i64 %lazy, i64 $LAZY_SIZE)
  %first = shl i64 %number, 3
  %left = sub i64 %size, %first
  %is.whole = icmp uge i64 %left, 8
  br i1 %is.whole, label %whole, label %each
whole:
  %xs = load <8 x double>, ptr %to, align 8
  %ys = load <8 x double>, ptr %from, align 8
  %sums = fadd <8 x double> %xs, %ys
  %zs = select i1 %adding, <8 x double> %sums, <8 x double> %ys
  store <8 x double> %zs, ptr %to, align 8
  ret void
each:
  %index = phi i64 [0, %start], [%following, %each]
  %x.place = getelementptr double, ptr %to, i64 %index
  %y.place = getelementptr double, ptr %from, i64 %index
  %x = load volatile double, ptr %x.place ; so that LLVM spends no time on unrolling this
  %y = load double, ptr %y.place
  %sum = fadd double %x, %y
  %z = select i1 %adding, double %sum, double %y
  store double %z, ptr %x.place
  %following = add i64 %index, 1
  %more = icmp ult i64 %following, %left
  br i1 %more, label %each, label %done
done:
  ret void
}

; A new one with the same elements, in which this page is open, or none if the number is -1.
define internal i64 @vlad.lazy.opened(ptr %context, ptr %heap, i64 %lazy, i64 %number) noinline nounwind {
start:
  %new = call i64 @vlad.lazy.box(ptr %context, ptr %heap, i64 %lazy, i64 $LAZY_HEADER, i64 $LAZY_BYTES)
  %open = call i64 @vlad.lazy.get(ptr %heap, i64 %lazy, i64 $LAZY_OPEN)
  %same = icmp eq i64 %open, %number
  br i1 %same, label %done, label %other
other:
  call void @vlad.lazy.set(ptr %heap, i64 %new, i64 $LAZY_OPEN, i64 %number)
  %whole = call i64 @vlad.lazy.height(ptr %heap, i64 %lazy)
  %none.open = icmp slt i64 %open, 0
  br i1 %none.open, label %closed, label %level
level:
  %parent = phi i64 [%new, %other], [%node, %descend]
  %word = phi i64 [$LAZY_ROOT, %other], [%branch, %descend]
  %height = phi i64 [%whole, %other], [%lower, %descend]
  %is.page = icmp eq i64 %height, 0
  br i1 %is.page, label %hang, label %descend
descend:
  %old = call i64 @vlad.lazy.get(ptr %heap, i64 %parent, i64 %word)
  %node = call i64 @vlad.lazy.box(ptr %context, ptr %heap, i64 %old, i64 $NODE_HEADER, i64 $PAGE_BYTES)
  call void @vlad.lazy.set(ptr %heap, i64 %parent, i64 %word, i64 %node)
  %lower = sub i64 %height, 3
  %branch = call i64 @vlad.lazy.branch(i64 %open, i64 %lower)
  br label %level
hang:
  %page = call i64 @vlad.lazy.box(ptr %context, ptr %heap, i64 %lazy, i64 $PAGE_HEADER, i64 $PAGE_BYTES)
  call void @vlad.lazy.set(ptr %heap, i64 %parent, i64 %word, i64 %page)
  br label %closed
closed:
  %none.wanted = icmp slt i64 %number, 0
  br i1 %none.wanted, label %done, label %fetch
fetch:
  %to = call ptr @vlad.array.elements(ptr %heap, i64 %new)
  %from = call ptr @vlad.lazy.page(ptr %heap, i64 %lazy, i64 %number)
  call void @vlad.lazy.move(ptr %heap, i64 %lazy, i64 %number, ptr %to, ptr %from, i1 false)
  br label %done
done:
  ret i64 %new
}

; Copies or adds each page of a subtree to its place among the elements of an array, but for the one that is hidden.
define internal void @vlad.lazy.spread_tree(ptr %heap, i64 %lazy, i64 %node, i64 %height, i64 %number, ptr %elements, i1 %adding) noinline nounwind {
start:
  %empty = icmp eq i64 %node, 0
  br i1 %empty, label %done, label %present
present:
  %lower = sub i64 %height, 3
  %is.page = icmp eq i64 %height, 0
  br i1 %is.page, label %page, label %each
each:
  %digit = phi i64 [0, %present], [%word, %each]
  %word = add i64 %digit, 1
  %child = call i64 @vlad.lazy.get(ptr %heap, i64 %node, i64 %word)
  %skipped = shl i64 %digit, %lower
  %first = add i64 %number, %skipped
  call void @vlad.lazy.spread_tree(ptr %heap, i64 %lazy, i64 %child, i64 %lower, i64 %first, ptr %elements, i1 %adding)
  %more = icmp ult i64 %word, 8
  br i1 %more, label %each, label %done, !llvm.loop !1
page:
  %open = call i64 @vlad.lazy.get(ptr %heap, i64 %lazy, i64 $LAZY_OPEN)
  %is.open = icmp eq i64 %open, %number
  %is.older = icmp ne i64 %node, %lazy
  %hidden = and i1 %is.open, %is.older
  br i1 %hidden, label %done, label %move
move:
  %to = getelementptr [8 x double], ptr %elements, i64 %number
  %from = call ptr @vlad.array.elements(ptr %heap, i64 %node)
  call void @vlad.lazy.move(ptr %heap, i64 %lazy, i64 %number, ptr %to, ptr %from, i1 %adding)
  br label %done
done:
  ret void
}

; Copies or adds all its pages to an array, unless the heap had no room for that.
define internal void @vlad.lazy.spread(ptr %heap, i64 %lazy, i64 %array, i1 %adding) noinline nounwind {
start:
  %exhausted = icmp eq i64 %array, 0
  br i1 %exhausted, label %done, label %tree
tree:
  %elements = call ptr @vlad.array.elements(ptr %heap, i64 %array)
  %root = call i64 @vlad.lazy.get(ptr %heap, i64 %lazy, i64 $LAZY_ROOT)
  %height = call i64 @vlad.lazy.height(ptr %heap, i64 %lazy)
  call void @vlad.lazy.spread_tree(ptr %heap, i64 %lazy, i64 %root, i64 %height, i64 0, ptr %elements, i1 %adding)
  %open = call i64 @vlad.lazy.get(ptr %heap, i64 %lazy, i64 $LAZY_OPEN)
  %none.open = icmp slt i64 %open, 0
  %page = select i1 %none.open, i64 0, i64 %lazy
  call void @vlad.lazy.spread_tree(ptr %heap, i64 %lazy, i64 %page, i64 0, i64 %open, ptr %elements, i1 %adding)
  br label %done
done:
  ret void
}

; A new array with its elements.
define internal i64 @vlad.lazy.force(ptr %context, ptr %heap, i64 %lazy) noinline nounwind {
start:
  %base = call i64 @vlad.lazy.get(ptr %heap, i64 %lazy, i64 $LAZY_BASE)
  %no.base = icmp eq i64 %base, 0
  br i1 %no.base, label %clear, label %copy
clear:
  %size = call i64 @vlad.lazy.get(ptr %heap, i64 %lazy, i64 $LAZY_SIZE)
  %zeros = call i64 @vlad.array.zeros(ptr %context, ptr %heap, i64 %size)
  br label %pages
copy:
  %clone = call i64 @vlad.array.clone(ptr %context, ptr %heap, i64 %base)
  br label %pages
pages:
  %array = phi i64 [%zeros, %clear], [%clone, %copy]
  call void @vlad.lazy.spread(ptr %heap, i64 %lazy, i64 %array, i1 false)
  ret i64 %array
}
