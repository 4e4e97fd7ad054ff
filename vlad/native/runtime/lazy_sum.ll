; The sensitivity of an array may be a lazy sum: a tree of terms that is not yet written out as an array. So the
; backward pass of reading one element takes constant time, even where the array is only chosen at run time.
;
; A node is a record with the words below. The mark tells it from any other record with the same header.
;
;     header, amount, heavier term, lighter term, mark, the array's size, index, weight
;
; A term is an array or another node. A node with no terms stands for the amount at that index, and zeros
; elsewhere. The weight is the work of writing the sum out.

define internal i1 @vlad.lazy_sum.is(ptr %heap, i64 %ref, i64 %header) nounwind {
start:
  %alike = icmp eq i64 %header, $LAZY_SUM_HEADER
  br i1 %alike, label %look, label %no
look:
  %record = getelementptr i8, ptr %heap, i64 %ref
  %place = getelementptr i64, ptr %record, i64 $LAZY_SUM_MARK_WORD
  %mark = load i64, ptr %place
  %marked = icmp eq i64 %mark, $LAZY_SUM_MARK
  ret i1 %marked
no:
  ret i1 false
}

; The caller checks the heap, which has room past its limit for this.
define internal i64 @vlad.lazy_sum.new(ptr %context, ptr %heap, double %amount, i64 %a, i64 %b, i64 %size, i64 %index, i64 %weight) nounwind {
  %ref = load i64, ptr %context
  %top = add i64 %ref, $LAZY_SUM_BYTES
  store i64 %top, ptr %context
  %record = getelementptr i8, ptr %heap, i64 %ref
  %with.1 = insertvalue {i64, double, i64, i64, i64, i64, i64, i64} {i64 $LAZY_SUM_HEADER, double 0.0, i64 0, i64 0, i64 $LAZY_SUM_MARK, i64 0, i64 0, i64 0}, double %amount, 1
  %with.2 = insertvalue {i64, double, i64, i64, i64, i64, i64, i64} %with.1, i64 %a, 2
  %with.3 = insertvalue {i64, double, i64, i64, i64, i64, i64, i64} %with.2, i64 %b, 3
  %with.5 = insertvalue {i64, double, i64, i64, i64, i64, i64, i64} %with.3, i64 %size, $LAZY_SUM_SIZE_WORD
  %with.6 = insertvalue {i64, double, i64, i64, i64, i64, i64, i64} %with.5, i64 %index, 6
  %with.7 = insertvalue {i64, double, i64, i64, i64, i64, i64, i64} %with.6, i64 %weight, $LAZY_SUM_WEIGHT_WORD
  store {i64, double, i64, i64, i64, i64, i64, i64} %with.7, ptr %record
  ret i64 %ref
}

; The size or the weight of a term, as %word says. For an array, both are its size.
define internal i64 @vlad.lazy_sum.measure(ptr %context, ptr %heap, i64 %ref, i64 %word) nounwind {
start:
  %header = call i64 @vlad.header(ptr %context, ptr %heap, i64 %ref)
  %is.array = icmp uge i64 %header, $ARRAY
  br i1 %is.array, label %array, label %sum
array:
  %size = sub i64 %header, $ARRAY
  ret i64 %size
sum:
  %record = getelementptr i8, ptr %heap, i64 %ref
  %place = getelementptr i64, ptr %record, i64 %word
  %found = load i64, ptr %place
  ret i64 %found
}

; The sum of two terms that are not null. It is written out once its weight is twice the array's size, since
; building the terms has then cost about as much as writing them out will.
define internal i64 @vlad.lazy_sum.add(ptr %context, ptr %heap, i64 %a, i64 %b) nounwind {
start:
  %size = call i64 @vlad.lazy_sum.measure(ptr %context, ptr %heap, i64 %a, i64 $LAZY_SUM_SIZE_WORD)
  %a.weight = call i64 @vlad.lazy_sum.measure(ptr %context, ptr %heap, i64 %a, i64 $LAZY_SUM_WEIGHT_WORD)
  %b.weight = call i64 @vlad.lazy_sum.measure(ptr %context, ptr %heap, i64 %b, i64 $LAZY_SUM_WEIGHT_WORD)
  %weight = add i64 %a.weight, %b.weight
  %a.heavier = icmp ugt i64 %a.weight, %b.weight
  %heavy = select i1 %a.heavier, i64 %a, i64 %b
  %light = select i1 %a.heavier, i64 %b, i64 %a
  %twice = shl i64 %size, 1
  %due = icmp uge i64 %weight, %twice
  br i1 %due, label %write, label %defer
defer:
  %sum = call i64 @vlad.lazy_sum.new(ptr %context, ptr %heap, double 0.0, i64 %heavy, i64 %light, i64 %size, i64 0, i64 %weight)
  ret i64 %sum
write:
  %first = call i64 @vlad.lazy_sum.force(ptr %context, ptr %heap, i64 %a, i64 %size)
  call void @vlad.lazy_sum.add_to(ptr %context, ptr %heap, i64 %first, i64 %b)
  ret i64 %first
}

; A new array that holds an array, a sum or null.
define internal i64 @vlad.lazy_sum.force(ptr %context, ptr %heap, i64 %term, i64 %size) noinline nounwind {
  %array = call i64 @vlad.array.zeros(ptr %context, ptr %heap, i64 %size)
  call void @vlad.lazy_sum.add_to(ptr %context, ptr %heap, i64 %array, i64 %term)
  ret i64 %array
}

; Adds an array, a sum or null to an array, in place. It loops down the heavier terms, so it takes little stack.
define internal void @vlad.lazy_sum.add_to(ptr %context, ptr %heap, i64 %array, i64 %whole) noinline nounwind {
start:
  %to = call ptr @vlad.array.elements(ptr %heap, i64 %array)
  %exhausted = icmp eq i64 %array, 0
  br i1 %exhausted, label %done, label %next
next:
  %term = phi i64 [%whole, %start], [%heavy, %terms]
  %null = icmp eq i64 %term, 0
  br i1 %null, label %done, label %look
look:
  %header = call i64 @vlad.header(ptr %context, ptr %heap, i64 %term)
  %from = call ptr @vlad.array.elements(ptr %heap, i64 %term)
  %size = sub i64 %header, $ARRAY
  %is.array = icmp uge i64 %header, $ARRAY
  br i1 %is.array, label %each, label %sum
sum:
  %fields = load {double, i64, i64, i64, i64, i64}, ptr %from
  %heavy = extractvalue {double, i64, i64, i64, i64, i64} %fields, 1
  %light = extractvalue {double, i64, i64, i64, i64, i64} %fields, 2
  %is.single = icmp eq i64 %heavy, 0
  br i1 %is.single, label %single, label %terms
terms:
  call void @vlad.lazy_sum.add_to(ptr %context, ptr %heap, i64 %array, i64 %light)
  br label %next
single:
  %amount = extractvalue {double, i64, i64, i64, i64, i64} %fields, 0
  %element = extractvalue {double, i64, i64, i64, i64, i64} %fields, 5
  %place = getelementptr double, ptr %to, i64 %element
  %old = load double, ptr %place
  %new = fadd double %old, %amount
  store double %new, ptr %place
  br label %done
each:
  %index = phi i64 [0, %look], [%following, %add]
  %more = icmp ult i64 %index, %size
  br i1 %more, label %add, label %done
add:
  %x.place = getelementptr double, ptr %to, i64 %index
  %y.place = getelementptr double, ptr %from, i64 %index
  %x = load double, ptr %x.place
  %y = load double, ptr %y.place
  %total = fadd double %x, %y
  store double %total, ptr %x.place
  %following = add i64 %index, 1
  br label %each
done:
  ret void
}
