; `ieee.power`, for an exponent that is not a small constant. `primitives/powers.py` explains the steps.

; Without `nobuiltin`, LLVM rewrites pow(8, y) as exp2(3y), which is up to a hundred ulps out.
declare double @pow(double, double) nobuiltin memory(none) nounwind willreturn

define internal double @vlad.power(double %x, double %y) alwaysinline memory(none) nounwind willreturn {
start:
  %is.square = fcmp oeq double %y, 2.0
  br i1 %is.square, label %square, label %not.square
square:
  %product = fmul double %x, %x
  ret double %product
not.square:
  %size = call double @llvm.fabs.f64(double %y)
  %is.low = fcmp olt double %size, 8.0
  %twice = fadd double %size, %size
  %units = select i1 %is.low, double %twice, double %size
  %floor = call double @llvm.floor.f64(double %units)
  %is.whole = fcmp oeq double %floor, %units
  %is.above = fcmp ogt double %size, 0.0
  %is.below = fcmp ole double %size, 16.0
  %is.within = and i1 %is.above, %is.below
  %is.small = and i1 %is.whole, %is.within
  br i1 %is.small, label %small, label %general
small:
  %by.products = call double @vlad.power.small(double %x, double %y, double %twice)
  ret double %by.products
general:
  %pow = call double @pow(double %x, double %y)
  ret double %pow
}

; For the lanes that `vector_math` leaves.
define internal double @vlad.power.of_lane(double %x, double %y) alwaysinline memory(none) nounwind willreturn {
start:
  %power = call double @vlad.power(double %x, double %y)
  ret double %power
}

define internal double @vlad.power.small(double %x, double %y, double %twice) noinline memory(none) nounwind willreturn {
start:
  %halves = fptosi double %twice to i64
  %n = lshr i64 %halves, 1
  %size = call double @llvm.fabs.f64(double %x)
  %has.half = trunc i64 %halves to i1
  br i1 %has.half, label %half, label %whole
half:
  %is.below = fcmp olt double %x, 0.0
  %is.finite = fcmp ogt double %x, 0xFFF0000000000000
  %is.negative = and i1 %is.below, %is.finite
  %radicand = select i1 %is.negative, double %x, double %size
  %root = call double @llvm.sqrt.f64(double %radicand)
  %beside.root = call double @vlad.power.whole(double %size, i64 %n)
  br label %last
whole:
  %is.odd = trunc i64 %n to i1
  %less = sub i64 %n, 1
  %halved = lshr i64 %n, 1
  %m = select i1 %is.odd, i64 %less, i64 %halved
  %lower = call double @vlad.power.whole(double %x, i64 %m)
  %other = select i1 %is.odd, double %x, double %lower
  br label %last
last:
  %first = phi double [%beside.root, %half], [%lower, %whole]
  %second = phi double [%root, %half], [%other, %whole]
  %is.positive = fcmp ogt double %y, 0.0
  br i1 %is.positive, label %positive, label %negative
positive:
  %product = fmul double %first, %second
  ret double %product
negative:
  %is.large = fcmp ogt double %size, 1.0
  %scale = select i1 %is.large, double 0x3BF0000000000000, double 0x43F0000000000000
  %scaled = fmul double %first, %scale
  %divisor = fmul double %scaled, %second
  %quotient = fdiv double %scale, %divisor
  ret double %quotient
}

; x^n for n below 16, from the highest bit of n down. The leading zeros only multiply ones.
define internal double @vlad.power.whole(double %x, i64 %n) memory(none) nounwind willreturn {
start:
  br label %each
each:
  %bit = phi i64 [8, %start], [%next, %each]
  %so.far = phi double [1.0, %start], [%power, %each]
  %square = fmul double %so.far, %so.far
  %picked = and i64 %n, %bit
  %is.set = icmp ne i64 %picked, 0
  %factor = select i1 %is.set, double %x, double 1.0
  %power = fmul double %square, %factor
  %next = lshr i64 %bit, 1
  %more = icmp ne i64 %next, 0
  br i1 %more, label %each, label %done
done:
  ret double %power
}
