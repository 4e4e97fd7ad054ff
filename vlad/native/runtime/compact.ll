; A copying collector for the boxes above %mark. Those that the roots reach are moved down to the mark.
;
; They are first copied above the heap's top, breadth first (Cheney's algorithm), with their refs already set
; to where they will end up. The heap's mapping is twice its limit, so there is room. One memmove then brings
; them down. It gives the top at which the next compaction is due.

define internal i64 @vlad.compact(ptr %context, ptr %heap, i64 %mark, ptr %roots, i64 %count, i64 %least) noinline nounwind {
start:
  %scratch = load i64, ptr %context
  %shift = sub i64 %scratch, %mark
  call void @vlad.compact.evacuate(ptr %context, ptr %heap, i64 %mark, i64 %shift, ptr %roots, i64 %count)
  br label %scan
scan:
  %next = phi i64 [%scratch, %start], [%after, %box]
  %end = load i64, ptr %context
  %more = icmp ult i64 %next, %end
  br i1 %more, label %box, label %finish
box:
  %place = getelementptr i8, ptr %heap, i64 %next
  %header = load i64, ptr %place
  %reals = and i64 %header, $COUNT_MASK
  %upper = lshr i64 %header, $COUNT_BITS
  %ref.count = and i64 %upper, $COUNT_MASK
  %is.array = icmp uge i64 %header, $ARRAY
  %refs = select i1 %is.array, i64 0, i64 %ref.count
  %fields = getelementptr i64, ptr %place, i64 1
  %first.ref = getelementptr i64, ptr %fields, i64 %reals
  call void @vlad.compact.evacuate(ptr %context, ptr %heap, i64 %mark, i64 %shift, ptr %first.ref, i64 %refs)
  %bytes = call i64 @vlad.box.bytes(i64 %header)
  %after = add i64 %next, %bytes
  br label %scan
finish:
  %live = sub i64 %end, %scratch
  %to = getelementptr i8, ptr %heap, i64 %mark
  %from = getelementptr i8, ptr %heap, i64 %scratch
  call void @llvm.memmove.p0.p0.i64(ptr %to, ptr %from, i64 %live, i1 false)
  %top = add i64 %mark, %live
  store i64 %top, ptr %context
  ; If little was garbage, as on a tape, the next compaction waits longer, though never until the heap is full.
  %freed = sub i64 %scratch, %top
  %paid = icmp ugt i64 %freed, %live
  %factor = select i1 %paid, i64 2, i64 8
  %wait = mul i64 %live, %factor
  %limit.place = getelementptr i64, ptr %context, i64 $HEAP_LIMIT
  %limit = load i64, ptr %limit.place
  %left = sub i64 %limit, %top
  %half = ashr i64 %left, 1
  %soon = call i64 @llvm.smin.i64(i64 %wait, i64 %half)
  %room = add i64 %soon, %least
  %due = add i64 %top, %room
  ret i64 %due
}

; Copies the boxes that these refs point at, unless that is done, and updates the refs.
; The header of a copied box becomes a forwarding pointer: its final ref, negated.
define internal void @vlad.compact.evacuate(ptr %context, ptr %heap, i64 %mark, i64 %shift, ptr %refs, i64 %count) nounwind {
start:
  br label %each
each:
  %index = phi i64 [0, %start], [%following, %look], [%following, %update]
  %following = add i64 %index, 1
  %more = icmp ult i64 %index, %count
  br i1 %more, label %look, label %done
look:
  %place = getelementptr i64, ptr %refs, i64 %index
  %ref = load i64, ptr %place
  ; An older box stays where it is, and so does a borrowed array, which lies outside the heap.
  %past.mark = sub i64 %ref, %mark
  %stays = icmp uge i64 %past.mark, %shift
  br i1 %stays, label %each, label %newer
newer:
  %box = getelementptr i8, ptr %heap, i64 %ref
  %header = load i64, ptr %box
  %moved = icmp slt i64 %header, 0
  br i1 %moved, label %update, label %copy
copy:
  %bytes = call i64 @vlad.box.bytes(i64 %header)
  %free = load i64, ptr %context
  %top = add i64 %free, %bytes
  store i64 %top, ptr %context
  %target = getelementptr i8, ptr %heap, i64 %free
  call void @llvm.memcpy.p0.p0.i64(ptr %target, ptr %box, i64 %bytes, i1 false)
  %forward = sub i64 %shift, %free
  store i64 %forward, ptr %box
  br label %update
update:
  %negated = phi i64 [%header, %newer], [%forward, %copy]
  %new = sub i64 0, %negated
  store i64 %new, ptr %place
  br label %each
done:
  ret void
}

define internal i64 @vlad.box.bytes(i64 %header) nounwind {
  %reals = and i64 %header, $COUNT_MASK
  %upper = lshr i64 %header, $COUNT_BITS
  %refs = and i64 %upper, $COUNT_MASK
  %ints = lshr i64 %header, $INTS_SHIFT
  %some = add i64 %reals, %refs
  %fields = add i64 %some, %ints
  %is.array = icmp uge i64 %header, $ARRAY
  %size = sub i64 %header, $ARRAY
  %content = select i1 %is.array, i64 %size, i64 %fields
  %words = add i64 %content, 1
  %bytes = shl i64 %words, $WORD_SHIFT
  ret i64 %bytes
}
