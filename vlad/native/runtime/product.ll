; C += scale A B, for matrices with any steps, after Goto and van de Geijn, "Anatomy of high-performance matrix
; multiplication" (2008). A *panel* of B's columns is copied to the stack, where it stays in the nearest cache while
; up to 120 rows of A meet it, six at a time. The sums of those six, a *tile*, stay in registers.
;
; Each element is summed in one order, whatever its place. Sums start from -0.0, so a sum of zeros has the right sign.
define internal i64 @vlad.product(ptr %context, ptr %heap, i64 %c.ref, i64 %c.first, i64 %c.one, i64 %c.two, i64 %x.ref, i64 %x.first, i64 %x.down, i64 %x.across, i64 %y.ref, i64 %y.first, i64 %y.down, i64 %y.across, i64 %one, i64 %two, i64 %k, double %scale) noinline nounwind {
start:
  %panel = alloca [256 x <$TILE_WIDTH x double>], align 64
  %c.elements = call ptr @vlad.array.elements(ptr %heap, i64 %c.ref)
  %x.elements = call ptr @vlad.array.elements(ptr %heap, i64 %x.ref)
  %y.elements = call ptr @vlad.array.elements(ptr %heap, i64 %y.ref)
  %c = getelementptr double, ptr %c.elements, i64 %c.first
  %x = getelementptr double, ptr %x.elements, i64 %x.first
  %y = getelementptr double, ptr %y.elements, i64 %y.first
  ; If it is C's columns that lie side by side, all three are transposed.
  %flip = icmp ne i64 %c.two, 1
  %m = select i1 %flip, i64 %two, i64 %one
  %n = select i1 %flip, i64 %one, i64 %two
  %c.down = select i1 %flip, i64 %c.two, i64 %c.one
  %c.across = select i1 %flip, i64 %c.one, i64 %c.two
  %a = select i1 %flip, ptr %y, ptr %x
  %a.down = select i1 %flip, i64 %y.across, i64 %x.down
  %a.across = select i1 %flip, i64 %y.down, i64 %x.across
  %b = select i1 %flip, ptr %x, ptr %y
  %b.down = select i1 %flip, i64 %x.across, i64 %y.down
  %b.across = select i1 %flip, i64 %x.down, i64 %y.across
  br label %slabs
slabs:
  %p = phi i64 [0, %start], [%p.next, %bands]
  %p.left = sub i64 %k, %p
  %depth = call i64 @llvm.smin.i64(i64 %p.left, i64 256)
  %p.next = add i64 %p, 256
  %p.more = icmp sgt i64 %p.left, 0
  br i1 %p.more, label %bands, label %done
bands:
  %i = phi i64 [0, %slabs], [%i.next, %panels]
  %i.left = sub i64 %m, %i
  ; A last band of a few rows would not repay its own copy of each panel.
  %is.last = icmp slt i64 %i.left, 160
  %rows = select i1 %is.last, i64 %i.left, i64 120
  %i.next = add i64 %i, %rows
  %i.more = icmp sgt i64 %i.left, 0
  br i1 %i.more, label %panels, label %slabs
panels:
  %j = phi i64 [0, %bands], [%j.next, %multiplied]
  %j.left = sub i64 %n, %j
  %j.more = icmp sgt i64 %j.left, 0
  br i1 %j.more, label %multiply, label %bands
multiply:
  %columns = call i64 @llvm.smin.i64(i64 %j.left, i64 $TILE_WIDTH)
  %a.part = call ptr @vlad.product.at(ptr %a, i64 %i, i64 %a.down, i64 %p, i64 %a.across)
  %b.part = call ptr @vlad.product.at(ptr %b, i64 %p, i64 %b.down, i64 %j, i64 %b.across)
  %c.part = call ptr @vlad.product.at(ptr %c, i64 %i, i64 %c.down, i64 %j, i64 %c.across)
  call void @vlad.product.pack(ptr %panel, ptr %b.part, i64 %b.down, i64 %b.across, i64 %depth, i64 %columns)
  %is.narrow = icmp sle i64 %columns, $REGISTER_WIDTH
  br i1 %is.narrow, label %narrow, label %wide
narrow:
  call void @vlad.product.tiles.narrow(ptr %c.part, i64 %c.down, i64 %c.across, ptr %a.part, i64 %a.down, i64 %a.across, ptr %panel, i64 %rows, i64 %columns, i64 %depth, double %scale)
  br label %multiplied
wide:
  call void @vlad.product.tiles.wide(ptr %c.part, i64 %c.down, i64 %c.across, ptr %a.part, i64 %a.down, i64 %a.across, ptr %panel, i64 %rows, i64 %columns, i64 %depth, double %scale)
  br label %multiplied
multiplied:
  %j.next = add i64 %j, $TILE_WIDTH
  br label %panels
done:
  ret i64 0
}

define internal ptr @vlad.product.at(ptr %first, i64 %i, i64 %down, i64 %j, i64 %across) alwaysinline nounwind {
  %above = mul i64 %i, %down
  %before = mul i64 %j, %across
  %place = add i64 %above, %before
  %element = getelementptr double, ptr %first, i64 %place
  ret ptr %element
}

; A panel that is too narrow repeats its last column.
define internal void @vlad.product.pack(ptr %panel, ptr %b, i64 %down, i64 %across, i64 %depth, i64 %columns) noinline nounwind {
start:
  %is.whole = icmp eq i64 %columns, $TILE_WIDTH
  %is.dense = icmp eq i64 %across, 1
  %is.simple = and i1 %is.whole, %is.dense
  %last = sub i64 %columns, 1
  br i1 %is.simple, label %row, label %four
row:
  %p = phi i64 [0, %start], [%p.next, %row]
  %from = call ptr @vlad.product.at(ptr %b, i64 %p, i64 %down, i64 0, i64 0)
  %to = getelementptr <$TILE_WIDTH x double>, ptr %panel, i64 %p
  %whole = load <$TILE_WIDTH x double>, ptr %from, align 8
  store <$TILE_WIDTH x double> %whole, ptr %to, align 64
  %p.next = add i64 %p, 1
  %p.more = icmp ult i64 %p.next, %depth
  br i1 %p.more, label %row, label %done
four:
  %j = phi i64 [0, %start], [%j.next, %gathered]
  %j0 = add i64 %j, 0
  %column0 = call i64 @llvm.smin.i64(i64 %j0, i64 %last)
  %top0 = call ptr @vlad.product.at(ptr %b, i64 0, i64 0, i64 %column0, i64 %across)
  %j1 = add i64 %j, 1
  %column1 = call i64 @llvm.smin.i64(i64 %j1, i64 %last)
  %top1 = call ptr @vlad.product.at(ptr %b, i64 0, i64 0, i64 %column1, i64 %across)
  %j2 = add i64 %j, 2
  %column2 = call i64 @llvm.smin.i64(i64 %j2, i64 %last)
  %top2 = call ptr @vlad.product.at(ptr %b, i64 0, i64 0, i64 %column2, i64 %across)
  %j3 = add i64 %j, 3
  %column3 = call i64 @llvm.smin.i64(i64 %j3, i64 %last)
  %top3 = call ptr @vlad.product.at(ptr %b, i64 0, i64 0, i64 %column3, i64 %across)
  br label %gather
gather:
  %q = phi i64 [0, %four], [%q.next, %gather]
  %below = phi i64 [0, %four], [%below.next, %gather]
  %from0 = getelementptr double, ptr %top0, i64 %below
  %x0 = load double, ptr %from0
  %with0 = insertelement <4 x double> poison, double %x0, i64 0
  %from1 = getelementptr double, ptr %top1, i64 %below
  %x1 = load double, ptr %from1
  %with1 = insertelement <4 x double> %with0, double %x1, i64 1
  %from2 = getelementptr double, ptr %top2, i64 %below
  %x2 = load double, ptr %from2
  %with2 = insertelement <4 x double> %with1, double %x2, i64 2
  %from3 = getelementptr double, ptr %top3, i64 %below
  %x3 = load double, ptr %from3
  %with3 = insertelement <4 x double> %with2, double %x3, i64 3
  %place = getelementptr [$TILE_WIDTH x double], ptr %panel, i64 %q, i64 %j
  store <4 x double> %with3, ptr %place, align 32
  %below.next = add i64 %below, %down
  %q.next = add i64 %q, 1
  %q.more = icmp ult i64 %q.next, %depth
  br i1 %q.more, label %gather, label %gathered
gathered:
  %j.next = add i64 %j, 4
  %j.more = icmp ult i64 %j.next, $TILE_WIDTH
  br i1 %j.more, label %four, label %done
done:
  ret void
}
