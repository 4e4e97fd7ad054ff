; The tiles of `product.ll` that meet one panel, in two forms: as wide as a panel, and one register wide.

; A tile that is too short repeats its last row. What is repeated is not added to C.
define internal void @vlad.product.tiles.$FORM(ptr %c, i64 %c.down, i64 %c.across, ptr %a, i64 %a.down, i64 %a.across, ptr %panel, i64 %rows, i64 %columns, i64 %depth, double %scale) noinline nounwind {
start:
  %tile = alloca [6 x <$WIDTH x double>], align 64
  %last = sub i64 %rows, 1
  %is.whole = icmp eq i64 %columns, $WIDTH
  %is.dense = icmp eq i64 %c.across, 1
  %is.simple = and i1 %is.whole, %is.dense
  br label %begin
begin:
  %i = phi i64 [0, %start], [%i.next, %added]
  %i0 = add i64 %i, 0
  %row0 = call i64 @llvm.smin.i64(i64 %i0, i64 %last)
  %a0 = call ptr @vlad.product.at(ptr %a, i64 %row0, i64 %a.down, i64 0, i64 0)
  %i1 = add i64 %i, 1
  %row1 = call i64 @llvm.smin.i64(i64 %i1, i64 %last)
  %a1 = call ptr @vlad.product.at(ptr %a, i64 %row1, i64 %a.down, i64 0, i64 0)
  %i2 = add i64 %i, 2
  %row2 = call i64 @llvm.smin.i64(i64 %i2, i64 %last)
  %a2 = call ptr @vlad.product.at(ptr %a, i64 %row2, i64 %a.down, i64 0, i64 0)
  %i3 = add i64 %i, 3
  %row3 = call i64 @llvm.smin.i64(i64 %i3, i64 %last)
  %a3 = call ptr @vlad.product.at(ptr %a, i64 %row3, i64 %a.down, i64 0, i64 0)
  %i4 = add i64 %i, 4
  %row4 = call i64 @llvm.smin.i64(i64 %i4, i64 %last)
  %a4 = call ptr @vlad.product.at(ptr %a, i64 %row4, i64 %a.down, i64 0, i64 0)
  %i5 = add i64 %i, 5
  %row5 = call i64 @llvm.smin.i64(i64 %i5, i64 %last)
  %a5 = call ptr @vlad.product.at(ptr %a, i64 %row5, i64 %a.down, i64 0, i64 0)
  br label %term
term:
  %p = phi i64 [0, %begin], [%p.next, %term]
  %along = phi i64 [0, %begin], [%along.next, %term]
  %sum0 = phi <$WIDTH x double> [splat (double -0.0), %begin], [%more0, %term]
  %sum1 = phi <$WIDTH x double> [splat (double -0.0), %begin], [%more1, %term]
  %sum2 = phi <$WIDTH x double> [splat (double -0.0), %begin], [%more2, %term]
  %sum3 = phi <$WIDTH x double> [splat (double -0.0), %begin], [%more3, %term]
  %sum4 = phi <$WIDTH x double> [splat (double -0.0), %begin], [%more4, %term]
  %sum5 = phi <$WIDTH x double> [splat (double -0.0), %begin], [%more5, %term]
  %b.place = getelementptr <$TILE_WIDTH x double>, ptr %panel, i64 %p
  %b = load <$WIDTH x double>, ptr %b.place, align 16
  %more0 = call <$WIDTH x double> @vlad.product.step.$FORM(ptr %a0, i64 %along, <$WIDTH x double> %b, <$WIDTH x double> %sum0)
  %more1 = call <$WIDTH x double> @vlad.product.step.$FORM(ptr %a1, i64 %along, <$WIDTH x double> %b, <$WIDTH x double> %sum1)
  %more2 = call <$WIDTH x double> @vlad.product.step.$FORM(ptr %a2, i64 %along, <$WIDTH x double> %b, <$WIDTH x double> %sum2)
  %more3 = call <$WIDTH x double> @vlad.product.step.$FORM(ptr %a3, i64 %along, <$WIDTH x double> %b, <$WIDTH x double> %sum3)
  %more4 = call <$WIDTH x double> @vlad.product.step.$FORM(ptr %a4, i64 %along, <$WIDTH x double> %b, <$WIDTH x double> %sum4)
  %more5 = call <$WIDTH x double> @vlad.product.step.$FORM(ptr %a5, i64 %along, <$WIDTH x double> %b, <$WIDTH x double> %sum5)
  %along.next = add i64 %along, %a.across
  %p.next = add i64 %p, 1
  %p.more = icmp ult i64 %p.next, %depth
  br i1 %p.more, label %term, label %summed
summed:
  %kept0 = getelementptr <$WIDTH x double>, ptr %tile, i64 0
  store <$WIDTH x double> %more0, ptr %kept0
  %kept1 = getelementptr <$WIDTH x double>, ptr %tile, i64 1
  store <$WIDTH x double> %more1, ptr %kept1
  %kept2 = getelementptr <$WIDTH x double>, ptr %tile, i64 2
  store <$WIDTH x double> %more2, ptr %kept2
  %kept3 = getelementptr <$WIDTH x double>, ptr %tile, i64 3
  store <$WIDTH x double> %more3, ptr %kept3
  %kept4 = getelementptr <$WIDTH x double>, ptr %tile, i64 4
  store <$WIDTH x double> %more4, ptr %kept4
  %kept5 = getelementptr <$WIDTH x double>, ptr %tile, i64 5
  store <$WIDTH x double> %more5, ptr %kept5
  %left = sub i64 %rows, %i
  %height = call i64 @llvm.smin.i64(i64 %left, i64 6)
  %corner = call ptr @vlad.product.at(ptr %c, i64 %i, i64 %c.down, i64 0, i64 0)
  br i1 %is.simple, label %row, label %part
row:
  %r = phi i64 [0, %summed], [%r.next, %row]
  %from = getelementptr <$WIDTH x double>, ptr %tile, i64 %r
  %to = call ptr @vlad.product.at(ptr %corner, i64 %r, i64 %c.down, i64 0, i64 0)
  %sums = load <$WIDTH x double>, ptr %from
  %olds = load <$WIDTH x double>, ptr %to, align 8
  %scales = call <$WIDTH x double> @vlad.product.splat.$FORM(double %scale)
  %news = call <$WIDTH x double> @llvm.fmuladd.v${WIDTH}f64(<$WIDTH x double> %scales, <$WIDTH x double> %sums, <$WIDTH x double> %olds)
  store <$WIDTH x double> %news, ptr %to, align 8
  %r.next = add i64 %r, 1
  %r.more = icmp ult i64 %r.next, %height
  br i1 %r.more, label %row, label %added
part:
  %s = phi i64 [0, %summed], [%s.next, %parted]
  br label %element
element:
  %j = phi i64 [0, %part], [%j.next, %element]
  %source = getelementptr [$WIDTH x double], ptr %tile, i64 %s, i64 %j
  %target = call ptr @vlad.product.at(ptr %corner, i64 %s, i64 %c.down, i64 %j, i64 %c.across)
  %sum = load double, ptr %source
  %old = load double, ptr %target
  %new = call double @llvm.fmuladd.f64(double %scale, double %sum, double %old)
  store double %new, ptr %target
  %j.next = add i64 %j, 1
  %j.more = icmp ult i64 %j.next, %columns
  br i1 %j.more, label %element, label %parted
parted:
  %s.next = add i64 %s, 1
  %s.more = icmp ult i64 %s.next, %height
  br i1 %s.more, label %part, label %added
added:
  %i.next = add i64 %i, 6
  %i.more = icmp ult i64 %i.next, %rows
  br i1 %i.more, label %begin, label %done
done:
  ret void
}

define internal <$WIDTH x double> @vlad.product.step.$FORM(ptr %row, i64 %along, <$WIDTH x double> %b, <$WIDTH x double> %sum) alwaysinline nounwind {
  %place = getelementptr double, ptr %row, i64 %along
  %one = load double, ptr %place
  %a = call <$WIDTH x double> @vlad.product.splat.$FORM(double %one)
  %more = call <$WIDTH x double> @llvm.fmuladd.v${WIDTH}f64(<$WIDTH x double> %a, <$WIDTH x double> %b, <$WIDTH x double> %sum)
  ret <$WIDTH x double> %more
}

define internal <$WIDTH x double> @vlad.product.splat.$FORM(double %x) alwaysinline nounwind {
  %first = insertelement <$WIDTH x double> poison, double %x, i64 0
  %all = shufflevector <$WIDTH x double> %first, <$WIDTH x double> poison, <$WIDTH x i32> zeroinitializer
  ret <$WIDTH x double> %all
}
