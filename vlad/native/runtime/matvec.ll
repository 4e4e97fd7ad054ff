; y += scale A x, for any steps. It goes along four rows of A at a time, or four columns, as they lie in memory.
; Sums start from -0.0, and only -0.0 is added as padding, so a sum of zeros has the right sign.
define internal i64 @vlad.matvec(ptr %context, ptr %heap, i64 %y.ref, i64 %y.first, i64 %y.step, i64 %a.ref, i64 %a.first, i64 %down, i64 %across, i64 %x.ref, i64 %x.first, i64 %x.step, i64 %m, i64 %k, double %scale) noinline nounwind {
start:
  %y.elements = call ptr @vlad.array.elements(ptr %heap, i64 %y.ref)
  %a.elements = call ptr @vlad.array.elements(ptr %heap, i64 %a.ref)
  %x.elements = call ptr @vlad.array.elements(ptr %heap, i64 %x.ref)
  %y = getelementptr double, ptr %y.elements, i64 %y.first
  %a = getelementptr double, ptr %a.elements, i64 %a.first
  %x = getelementptr double, ptr %x.elements, i64 %x.first
  %least = call i64 @llvm.smin.i64(i64 %m, i64 %k)
  %is.empty = icmp slt i64 %least, 1
  br i1 %is.empty, label %done, label %choose
choose:
  %a.is.dense = icmp eq i64 %across, 1
  %x.is.dense = icmp eq i64 %x.step, 1
  %in.rows = and i1 %a.is.dense, %x.is.dense
  br i1 %in.rows, label %rows, label %columns
rows:
  call void @vlad.matvec.rows(ptr %y, i64 %y.step, ptr %a, i64 %down, ptr %x, i64 %m, i64 %k, double %scale)
  br label %done
columns:
  call void @vlad.matvec.columns(ptr %y, i64 %y.step, ptr %a, i64 %down, i64 %across, ptr %x, i64 %x.step, i64 %m, i64 %k, double %scale)
  br label %done
done:
  ret i64 0
}

; The last row is repeated to make up four, and a mask covers the end of each.
define internal void @vlad.matvec.rows(ptr %y, i64 %y.step, ptr %a, i64 %down, ptr %x, i64 %m, i64 %k, double %scale) noinline nounwind {
start:
  %totals = alloca [4 x double]
  %last = sub i64 %m, 1
  %whole = and i64 %k, -$TILE_WIDTH
  %over = sub i64 %k, %whole
  %bit = shl i64 1, %over
  %bits = sub i64 %bit, 1
  %narrow = trunc i64 %bits to i$TILE_WIDTH
  %mask = bitcast i$TILE_WIDTH %narrow to <$TILE_WIDTH x i1>
  %x.end = call <$TILE_WIDTH x double> @vlad.matvec.end(ptr %x, i64 %whole, <$TILE_WIDTH x i1> %mask)
  %x.signed = select <$TILE_WIDTH x i1> %mask, <$TILE_WIDTH x double> %x.end, <$TILE_WIDTH x double> splat (double -0.0)
  %has.end = icmp ne i64 %over, 0
  br label %four
four:
  %i = phi i64 [0, %start], [%i.next, %added]
  %i0 = add i64 %i, 0
  %row0 = call i64 @llvm.smin.i64(i64 %i0, i64 %last)
  %a0 = call ptr @vlad.product.at(ptr %a, i64 %row0, i64 %down, i64 0, i64 0)
  %i1 = add i64 %i, 1
  %row1 = call i64 @llvm.smin.i64(i64 %i1, i64 %last)
  %a1 = call ptr @vlad.product.at(ptr %a, i64 %row1, i64 %down, i64 0, i64 0)
  %i2 = add i64 %i, 2
  %row2 = call i64 @llvm.smin.i64(i64 %i2, i64 %last)
  %a2 = call ptr @vlad.product.at(ptr %a, i64 %row2, i64 %down, i64 0, i64 0)
  %i3 = add i64 %i, 3
  %row3 = call i64 @llvm.smin.i64(i64 %i3, i64 %last)
  %a3 = call ptr @vlad.product.at(ptr %a, i64 %row3, i64 %down, i64 0, i64 0)
  br i1 %has.end, label %end, label %ready
end:
  %a.end0 = call <$TILE_WIDTH x double> @vlad.matvec.end(ptr %a0, i64 %whole, <$TILE_WIDTH x i1> %mask)
  %end0 = fmul <$TILE_WIDTH x double> %a.end0, %x.signed
  %a.end1 = call <$TILE_WIDTH x double> @vlad.matvec.end(ptr %a1, i64 %whole, <$TILE_WIDTH x i1> %mask)
  %end1 = fmul <$TILE_WIDTH x double> %a.end1, %x.signed
  %a.end2 = call <$TILE_WIDTH x double> @vlad.matvec.end(ptr %a2, i64 %whole, <$TILE_WIDTH x i1> %mask)
  %end2 = fmul <$TILE_WIDTH x double> %a.end2, %x.signed
  %a.end3 = call <$TILE_WIDTH x double> @vlad.matvec.end(ptr %a3, i64 %whole, <$TILE_WIDTH x i1> %mask)
  %end3 = fmul <$TILE_WIDTH x double> %a.end3, %x.signed
  br label %ready
ready:
  %first0 = phi <$TILE_WIDTH x double> [splat (double -0.0), %four], [%end0, %end]
  %first1 = phi <$TILE_WIDTH x double> [splat (double -0.0), %four], [%end1, %end]
  %first2 = phi <$TILE_WIDTH x double> [splat (double -0.0), %four], [%end2, %end]
  %first3 = phi <$TILE_WIDTH x double> [splat (double -0.0), %four], [%end3, %end]
  br label %along
along:
  %p = phi i64 [0, %ready], [%p.next, %terms]
  %sum0 = phi <$TILE_WIDTH x double> [%first0, %ready], [%more0, %terms]
  %sum1 = phi <$TILE_WIDTH x double> [%first1, %ready], [%more1, %terms]
  %sum2 = phi <$TILE_WIDTH x double> [%first2, %ready], [%more2, %terms]
  %sum3 = phi <$TILE_WIDTH x double> [%first3, %ready], [%more3, %terms]
  %p.more = icmp ult i64 %p, %whole
  br i1 %p.more, label %terms, label %summed
terms:
  %x.place = getelementptr double, ptr %x, i64 %p
  %xs = load <$TILE_WIDTH x double>, ptr %x.place, align 8
  %place0 = getelementptr double, ptr %a0, i64 %p
  %as0 = load <$TILE_WIDTH x double>, ptr %place0, align 8
  %more0 = call <$TILE_WIDTH x double> @llvm.fmuladd.v${TILE_WIDTH}f64(<$TILE_WIDTH x double> %as0, <$TILE_WIDTH x double> %xs, <$TILE_WIDTH x double> %sum0)
  %place1 = getelementptr double, ptr %a1, i64 %p
  %as1 = load <$TILE_WIDTH x double>, ptr %place1, align 8
  %more1 = call <$TILE_WIDTH x double> @llvm.fmuladd.v${TILE_WIDTH}f64(<$TILE_WIDTH x double> %as1, <$TILE_WIDTH x double> %xs, <$TILE_WIDTH x double> %sum1)
  %place2 = getelementptr double, ptr %a2, i64 %p
  %as2 = load <$TILE_WIDTH x double>, ptr %place2, align 8
  %more2 = call <$TILE_WIDTH x double> @llvm.fmuladd.v${TILE_WIDTH}f64(<$TILE_WIDTH x double> %as2, <$TILE_WIDTH x double> %xs, <$TILE_WIDTH x double> %sum2)
  %place3 = getelementptr double, ptr %a3, i64 %p
  %as3 = load <$TILE_WIDTH x double>, ptr %place3, align 8
  %more3 = call <$TILE_WIDTH x double> @llvm.fmuladd.v${TILE_WIDTH}f64(<$TILE_WIDTH x double> %as3, <$TILE_WIDTH x double> %xs, <$TILE_WIDTH x double> %sum3)
  %p.next = add i64 %p, $TILE_WIDTH
  br label %along
summed:
  %total0 = call reassoc double @llvm.vector.reduce.fadd.v${TILE_WIDTH}f64(double -0.0, <$TILE_WIDTH x double> %sum0)
  %kept0 = getelementptr double, ptr %totals, i64 0
  store double %total0, ptr %kept0
  %total1 = call reassoc double @llvm.vector.reduce.fadd.v${TILE_WIDTH}f64(double -0.0, <$TILE_WIDTH x double> %sum1)
  %kept1 = getelementptr double, ptr %totals, i64 1
  store double %total1, ptr %kept1
  %total2 = call reassoc double @llvm.vector.reduce.fadd.v${TILE_WIDTH}f64(double -0.0, <$TILE_WIDTH x double> %sum2)
  %kept2 = getelementptr double, ptr %totals, i64 2
  store double %total2, ptr %kept2
  %total3 = call reassoc double @llvm.vector.reduce.fadd.v${TILE_WIDTH}f64(double -0.0, <$TILE_WIDTH x double> %sum3)
  %kept3 = getelementptr double, ptr %totals, i64 3
  store double %total3, ptr %kept3
  %left = sub i64 %m, %i
  %height = call i64 @llvm.smin.i64(i64 %left, i64 4)
  %top = call ptr @vlad.product.at(ptr %y, i64 %i, i64 %y.step, i64 0, i64 0)
  br label %add
add:
  %r = phi i64 [0, %summed], [%r.next, %add]
  %from = getelementptr double, ptr %totals, i64 %r
  %to = call ptr @vlad.product.at(ptr %top, i64 %r, i64 %y.step, i64 0, i64 0)
  %total = load double, ptr %from
  %old = load double, ptr %to
  %new = call double @llvm.fmuladd.f64(double %scale, double %total, double %old)
  store double %new, ptr %to
  %r.next = add i64 %r, 1
  %r.more = icmp ult i64 %r.next, %height
  br i1 %r.more, label %add, label %added
added:
  %i.next = add i64 %i, 4
  %i.more = icmp ult i64 %i.next, %m
  br i1 %i.more, label %four, label %done
done:
  ret void
}

define internal <$TILE_WIDTH x double> @vlad.matvec.end(ptr %row, i64 %whole, <$TILE_WIDTH x i1> %mask) alwaysinline nounwind {
  %place = getelementptr double, ptr %row, i64 %whole
  %end = call <$TILE_WIDTH x double> @llvm.masked.load.v${TILE_WIDTH}f64.p0(ptr align 8 %place, <$TILE_WIDTH x i1> %mask, <$TILE_WIDTH x double> zeroinitializer)
  ret <$TILE_WIDTH x double> %end
}

; Four columns at a time, summed apart from y so that a short y does not hold up the next four. Then one at a time.
; Elements that are not side by side go one by one.
define internal void @vlad.matvec.columns(ptr %y, i64 %y.step, ptr %a, i64 %down, i64 %across, ptr %x, i64 %x.step, i64 %m, i64 %k, double %scale) noinline nounwind {
start:
  %a.is.dense = icmp eq i64 %down, 1
  %y.is.dense = icmp eq i64 %y.step, 1
  %is.dense = and i1 %a.is.dense, %y.is.dense
  %rounded = and i64 %m, -$REGISTER_WIDTH
  %whole = select i1 %is.dense, i64 %rounded, i64 0
  %fours = and i64 %k, -4
  br label %four
four:
  %four.p = phi i64 [0, %start], [%four.next, %four.rest]
  %four.next = add i64 %four.p, 4
  %four.more = icmp ult i64 %four.p, %fours
  br i1 %four.more, label %four.begin, label %one
four.begin:
  %four.a0 = call ptr @vlad.product.at(ptr %a, i64 %four.p, i64 %across, i64 0, i64 %across)
  %four.place0 = call ptr @vlad.product.at(ptr %x, i64 %four.p, i64 %x.step, i64 0, i64 %x.step)
  %four.given0 = load double, ptr %four.place0
  %four.x0 = fmul double %four.given0, %scale
  %four.xs0 = call <$REGISTER_WIDTH x double> @vlad.matvec.splat(double %four.x0)
  %four.a1 = call ptr @vlad.product.at(ptr %a, i64 %four.p, i64 %across, i64 1, i64 %across)
  %four.place1 = call ptr @vlad.product.at(ptr %x, i64 %four.p, i64 %x.step, i64 1, i64 %x.step)
  %four.given1 = load double, ptr %four.place1
  %four.x1 = fmul double %four.given1, %scale
  %four.xs1 = call <$REGISTER_WIDTH x double> @vlad.matvec.splat(double %four.x1)
  %four.a2 = call ptr @vlad.product.at(ptr %a, i64 %four.p, i64 %across, i64 2, i64 %across)
  %four.place2 = call ptr @vlad.product.at(ptr %x, i64 %four.p, i64 %x.step, i64 2, i64 %x.step)
  %four.given2 = load double, ptr %four.place2
  %four.x2 = fmul double %four.given2, %scale
  %four.xs2 = call <$REGISTER_WIDTH x double> @vlad.matvec.splat(double %four.x2)
  %four.a3 = call ptr @vlad.product.at(ptr %a, i64 %four.p, i64 %across, i64 3, i64 %across)
  %four.place3 = call ptr @vlad.product.at(ptr %x, i64 %four.p, i64 %x.step, i64 3, i64 %x.step)
  %four.given3 = load double, ptr %four.place3
  %four.x3 = fmul double %four.given3, %scale
  %four.xs3 = call <$REGISTER_WIDTH x double> @vlad.matvec.splat(double %four.x3)
  br label %four.down
four.down:
  %four.i = phi i64 [0, %four.begin], [%four.i.next, %four.lanes]
  %four.i.more = icmp ult i64 %four.i, %whole
  br i1 %four.i.more, label %four.lanes, label %four.rest
four.lanes:
  %four.ys = getelementptr double, ptr %y, i64 %four.i
  %four.olds = load <$REGISTER_WIDTH x double>, ptr %four.ys, align 8
  %four.sums0 = call <$REGISTER_WIDTH x double> @vlad.matvec.lanes(ptr %four.a0, i64 %four.i, <$REGISTER_WIDTH x double> %four.xs0, <$REGISTER_WIDTH x double> splat (double -0.0))
  %four.sums1 = call <$REGISTER_WIDTH x double> @vlad.matvec.lanes(ptr %four.a1, i64 %four.i, <$REGISTER_WIDTH x double> %four.xs1, <$REGISTER_WIDTH x double> %four.sums0)
  %four.sums2 = call <$REGISTER_WIDTH x double> @vlad.matvec.lanes(ptr %four.a2, i64 %four.i, <$REGISTER_WIDTH x double> %four.xs2, <$REGISTER_WIDTH x double> %four.sums1)
  %four.sums3 = call <$REGISTER_WIDTH x double> @vlad.matvec.lanes(ptr %four.a3, i64 %four.i, <$REGISTER_WIDTH x double> %four.xs3, <$REGISTER_WIDTH x double> %four.sums2)
  %four.news = fadd <$REGISTER_WIDTH x double> %four.olds, %four.sums3
  store <$REGISTER_WIDTH x double> %four.news, ptr %four.ys, align 8
  %four.i.next = add i64 %four.i, $REGISTER_WIDTH
  br label %four.down
four.rest:
  %four.j = phi i64 [%whole, %four.down], [%four.j.next, %four.element]
  %four.j.more = icmp ult i64 %four.j, %m
  br i1 %four.j.more, label %four.element, label %four
four.element:
  %four.y = call ptr @vlad.product.at(ptr %y, i64 %four.j, i64 %y.step, i64 0, i64 0)
  %four.old = load double, ptr %four.y
  %four.sum0 = call double @vlad.matvec.element(ptr %four.a0, i64 %four.j, i64 %down, double %four.x0, double -0.0)
  %four.sum1 = call double @vlad.matvec.element(ptr %four.a1, i64 %four.j, i64 %down, double %four.x1, double %four.sum0)
  %four.sum2 = call double @vlad.matvec.element(ptr %four.a2, i64 %four.j, i64 %down, double %four.x2, double %four.sum1)
  %four.sum3 = call double @vlad.matvec.element(ptr %four.a3, i64 %four.j, i64 %down, double %four.x3, double %four.sum2)
  %four.new = fadd double %four.old, %four.sum3
  store double %four.new, ptr %four.y
  %four.j.next = add i64 %four.j, 1
  br label %four.rest
one:
  %one.p = phi i64 [%fours, %four], [%one.next, %one.rest]
  %one.next = add i64 %one.p, 1
  %one.more = icmp ult i64 %one.p, %k
  br i1 %one.more, label %one.begin, label %done
one.begin:
  %one.a0 = call ptr @vlad.product.at(ptr %a, i64 %one.p, i64 %across, i64 0, i64 %across)
  %one.place0 = call ptr @vlad.product.at(ptr %x, i64 %one.p, i64 %x.step, i64 0, i64 %x.step)
  %one.given0 = load double, ptr %one.place0
  %one.x0 = fmul double %one.given0, %scale
  %one.xs0 = call <$REGISTER_WIDTH x double> @vlad.matvec.splat(double %one.x0)
  br label %one.down
one.down:
  %one.i = phi i64 [0, %one.begin], [%one.i.next, %one.lanes]
  %one.i.more = icmp ult i64 %one.i, %whole
  br i1 %one.i.more, label %one.lanes, label %one.rest
one.lanes:
  %one.ys = getelementptr double, ptr %y, i64 %one.i
  %one.olds = load <$REGISTER_WIDTH x double>, ptr %one.ys, align 8
  %one.sums0 = call <$REGISTER_WIDTH x double> @vlad.matvec.lanes(ptr %one.a0, i64 %one.i, <$REGISTER_WIDTH x double> %one.xs0, <$REGISTER_WIDTH x double> %one.olds)
  store <$REGISTER_WIDTH x double> %one.sums0, ptr %one.ys, align 8
  %one.i.next = add i64 %one.i, $REGISTER_WIDTH
  br label %one.down
one.rest:
  %one.j = phi i64 [%whole, %one.down], [%one.j.next, %one.element]
  %one.j.more = icmp ult i64 %one.j, %m
  br i1 %one.j.more, label %one.element, label %one
one.element:
  %one.y = call ptr @vlad.product.at(ptr %y, i64 %one.j, i64 %y.step, i64 0, i64 0)
  %one.old = load double, ptr %one.y
  %one.sum0 = call double @vlad.matvec.element(ptr %one.a0, i64 %one.j, i64 %down, double %one.x0, double %one.old)
  store double %one.sum0, ptr %one.y
  %one.j.next = add i64 %one.j, 1
  br label %one.rest
done:
  ret void
}

define internal <$REGISTER_WIDTH x double> @vlad.matvec.splat(double %x) alwaysinline nounwind {
  %first = insertelement <$REGISTER_WIDTH x double> poison, double %x, i64 0
  %all = shufflevector <$REGISTER_WIDTH x double> %first, <$REGISTER_WIDTH x double> poison, <$REGISTER_WIDTH x i32> zeroinitializer
  ret <$REGISTER_WIDTH x double> %all
}

define internal <$REGISTER_WIDTH x double> @vlad.matvec.lanes(ptr %column, i64 %i, <$REGISTER_WIDTH x double> %xs, <$REGISTER_WIDTH x double> %sums) alwaysinline nounwind {
  %place = getelementptr double, ptr %column, i64 %i
  %as = load <$REGISTER_WIDTH x double>, ptr %place, align 8
  %more = call <$REGISTER_WIDTH x double> @llvm.fmuladd.v${REGISTER_WIDTH}f64(<$REGISTER_WIDTH x double> %as, <$REGISTER_WIDTH x double> %xs, <$REGISTER_WIDTH x double> %sums)
  ret <$REGISTER_WIDTH x double> %more
}

define internal double @vlad.matvec.element(ptr %column, i64 %i, i64 %down, double %x, double %sum) alwaysinline nounwind {
  %place = call ptr @vlad.product.at(ptr %column, i64 %i, i64 %down, i64 0, i64 0)
  %a = load double, ptr %place
  %more = call double @llvm.fmuladd.f64(double %a, double %x, double %sum)
  ret double %more
}
