; The polygamma function of a whole order n >= 0: derivative n + 1 of lgamma.
; It follows `polygamma` in primitives/ieee.py step by step, and the mathematics is explained there.
; Only the commonest case, the slope of lgamma at a positive x, has a quicker way.


; B(2k)/(2k)! for k from 1, where B are the Bernoulli numbers.
@vlad.polygamma.bernoulli = internal constant [10 x double] [
  double 0x3FB5555555555555, double 0xBF56C16C16C16C17, double 0x3F01566ABC011567, double 0xBEABBD779334EF0B,
  double 0x3E566A8F2BF70EBE, double 0xBE022805D644267F, double 0x3DAD6DB2C4E09162, double 0xBD57DA4E1F79955C,
  double 0x3D0355871D652E9E, double 0xBCAF57D968CAACF1
]

define internal double @vlad.polygamma(double %n, double %x) {
entry:
  %is.first = fcmp oeq double %n, 0.0
  %is.positive = fcmp ogt double %x, 0.0
  %is.common = and i1 %is.first, %is.positive
  br i1 %is.common, label %common, label %general
common:
  %digamma = call double @vlad.polygamma.digamma(double %x)
  ret double %digamma
general:
  %not.negative = fcmp oge double %n, 0.0
  %finite = fcmp olt double %n, 0x7FF0000000000000
  %has.limit = fcmp ogt double %x, 0xFFF0000000000000
  %is.order = and i1 %not.negative, %finite
  %defined = and i1 %is.order, %has.limit
  br i1 %defined, label %choose, label %undefined
undefined:
  ret double 0x7FF8000000000000
choose:
  %half = fmul double %n, 0.5
  %whole.half = call double @llvm.rint.f64(double %half)
  %odd = fcmp one double %half, %whole.half
  %parity = select i1 %odd, double -1.0, double 1.0
  %opposite = fneg double %parity
  %is.right = fcmp oge double %x, 0.0
  br i1 %is.right, label %right, label %left
right:
  %sum = call double @vlad.polygamma.pole.sum(double %n, double %x)
  %signed = fmul double %opposite, %sum
  ret double %signed
left:
  %nearest = call double @llvm.rint.f64(double %x)
  %offset = fsub double %x, %nearest
  %at.pole = fcmp oeq double %offset, 0.0
  br i1 %at.pole, label %pole, label %reflect
pole:
  %limit = select i1 %odd, double 0x7FF0000000000000, double 0x7FF8000000000000
  ret double %limit
reflect:
  %distance = call double @llvm.fabs.f64(double %offset)
  %far = fsub double 1.0, %distance
  %far.sum = call double @vlad.polygamma.pole.sum(double %n, double %far)
  %near.sum = call double @vlad.polygamma.pole.sum(double %n, double %distance)
  %near.signed = fmul double %parity, %near.sum
  %periodic = fsub double %far.sum, %near.signed
  %mirrored = fmul double %opposite, %periodic
  %above = fcmp ogt double %offset, 0.0
  %here = select i1 %above, double %periodic, double %mirrored
  %reflected = fsub double 1.0, %x
  %reflected.sum = call double @vlad.polygamma.pole.sum(double %n, double %reflected)
  %result = fsub double %here, %reflected.sum
  ret double %result
}

; psi(x) = psi(x + 10) - the sum of 1/(x + k) for k below 10. With u = x (x + 9), terms k and 9 - k together make
; (2x + 9) / (u + k (9 - k)). From 10 on, psi(y) = log y - 1/2y - the sum of B(2k) / (2k y^2k), to seven terms.
define internal double @vlad.polygamma.digamma(double %x) {
entry:
  %is.near = fcmp olt double %x, 10.0
  br i1 %is.near, label %climb, label %series
climb:
  %last = fadd double %x, 9.0
  %u = fmul double %x, %last
  %u8 = fadd double %u, 8.0
  %u14 = fadd double %u, 14.0
  %u18 = fadd double %u, 18.0
  %u20 = fadd double %u, 20.0
  %above.a = fadd double %u8, %u14
  %below.a = fmul double %u8, %u14
  %above.b = fadd double %u18, %u20
  %below.b = fmul double %u18, %u20
  %a = fdiv double %above.a, %below.a
  %b = fdiv double %above.b, %below.b
  %both = fadd double %a, %b
  %ends = fadd double %x, %last
  %inner = fmul double %ends, %both
  %outer = fdiv double %ends, %u
  %climbed = fadd double %inner, %outer
  %far = fadd double %x, 10.0
  br label %series
series:
  %y = phi double [ %x, %entry ], [ %far, %climb ]
  %poles = phi double [ 0.0, %entry ], [ %climbed, %climb ]
  %inverse = fdiv double 1.0, %y
  %z = fmul double %inverse, %inverse
  %s6 = fmul double %z, 0x3FB5555555555555
  %t5 = fadd double %s6, 0xBF95995995995996
  %s5 = fmul double %z, %t5
  %t4 = fadd double %s5, 0x3F7F07C1F07C1F08
  %s4 = fmul double %z, %t4
  %t3 = fadd double %s4, 0xBF71111111111111
  %s3 = fmul double %z, %t3
  %t2 = fadd double %s3, 0x3F70410410410410
  %s2 = fmul double %z, %t2
  %t1 = fadd double %s2, 0xBF81111111111111
  %s1 = fmul double %z, %t1
  %t0 = fadd double %s1, 0x3FB5555555555555
  %s0 = fmul double %z, %t0
  %half = fmul double %inverse, 0.5
  %tail = fadd double %half, %s0
  %log = call double @llvm.log.f64(double %y)
  %leading = fsub double %log, %poles
  %result = fsub double %leading, %tail
  ret double %result
}

; The sum of n!/(x + k)^(n+1) over k, for x >= 0.
define internal double @vlad.polygamma.pole.sum(double %n, double %start) {
entry:
  %far.enough = fadd double %n, 15.0
  br label %climb
climb:
  %x = phi double [ %start, %entry ], [ %x.next, %body ]
  %total = phi double [ 0.0, %entry ], [ %total.next, %body ]
  %pole = call double @vlad.polygamma.pole(double %n, double %x)
  %too.near = fcmp olt double %x, %far.enough
  br i1 %too.near, label %body, label %begin
body:
  %total.next = fadd double %total, %pole
  %x.next = fadd double %x, 1.0
  br label %climb
begin:
  %half.pole = fmul double 0.5, %pole
  %first.order = fadd double %n, 1.0
  br label %series
series:
  %k = phi i64 [ 0, %begin ], [ %k.next, %series ]
  %term = phi double [ %pole, %begin ], [ %term.next, %series ]
  %tail = phi double [ %half.pole, %begin ], [ %tail.next, %series ]
  %order = phi double [ %first.order, %begin ], [ %order.next, %series ]
  %address = getelementptr double, ptr @vlad.polygamma.bernoulli, i64 %k
  %coefficient = load double, ptr %address
  %factor = fdiv double %order, %x
  %derivative = fmul double %term, %factor
  %correction = fmul double %coefficient, %derivative
  %tail.next = fadd double %tail, %correction
  %order.between = fadd double %order, 1.0
  %factor.between = fdiv double %order.between, %x
  %term.next = fmul double %derivative, %factor.between
  %order.next = fadd double %order, 2.0
  %k.next = add i64 %k, 1
  %more = icmp ult i64 %k.next, 10
  br i1 %more, label %series, label %integrate
integrate:
  %is.digamma = fcmp oeq double %n, 0.0
  br i1 %is.digamma, label %logarithm, label %power
logarithm:
  %log = call double @llvm.log.f64(double %x)
  %minus.log = fneg double %log
  br label %finish
power:
  %lower = fsub double %n, 1.0
  %lower.pole = call double @vlad.polygamma.pole(double %lower, double %x)
  br label %finish
finish:
  %integral = phi double [ %minus.log, %logarithm ], [ %lower.pole, %power ]
  %rest = fadd double %integral, %tail.next
  %result = fadd double %total, %rest
  ret double %result
}

; n!/x^(n+1), a factor at a time.
define internal double @vlad.polygamma.pole(double %n, double %x) {
entry:
  %inverse = fdiv double 1.0, %x
  br label %test
test:
  %factor = phi double [ 1.0, %entry ], [ %factor.next, %body ]
  %product = phi double [ %inverse, %entry ], [ %product.next, %body ]
  %more = fcmp ole double %factor, %n
  br i1 %more, label %body, label %done
body:
  %ratio = fdiv double %factor, %x
  %product.next = fmul double %product, %ratio
  %factor.next = fadd double %factor, 1.0
  br label %test
done:
  ret double %product
}
