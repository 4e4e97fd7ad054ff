; The greatest s with sqrt(s) <= %limit, or with sqrt(s) < %limit if %strict is not 0; -1 if there is none.
; It lies within two steps of the limit's square. NaN gives NaN.

define internal double @vlad.square_bound(double %limit, double %strict) noinline memory(none) nounwind willreturn speculatable {
start:
  %below = fcmp one double %strict, 0.0
  %square = fmul double %limit, %limit
  %bits = bitcast double %square to i64
  %highest = add i64 %bits, 2
  %nan = fcmp uno double %limit, 0.0
  %none = select i1 %nan, double %limit, double -1.0
  br label %try
try:
  %step = phi i64 [0, %start], [%next, %lower]
  %candidate.bits = sub i64 %highest, %step
  %candidate = bitcast i64 %candidate.bits to double
  %root = call double @llvm.sqrt.f64(double %candidate)
  %less = fcmp olt double %root, %limit
  %at.most = fcmp ole double %root, %limit
  %fits = select i1 %below, i1 %less, i1 %at.most
  br i1 %fits, label %found, label %lower
lower:
  %next = add i64 %step, 1
  %more = icmp ult i64 %next, 8
  br i1 %more, label %try, label %give.up
found:
  ret double %candidate
give.up:
  ret double %none
}
