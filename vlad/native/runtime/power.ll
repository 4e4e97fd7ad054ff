; `ieee.power`. It is inlined, so a constant exponent leaves one case.

; Without `nobuiltin`, LLVM rewrites pow(8, y) as exp2(3y), which is up to a hundred ulps out.
declare double @pow(double, double) nobuiltin memory(none) nounwind willreturn speculatable

define internal double @vlad.power(double %x, double %y) alwaysinline memory(none) nounwind willreturn {
start:
  %is.square = fcmp oeq double %y, 2.0
  br i1 %is.square, label %square, label %not.square
square:
  %product = fmul double %x, %x
  ret double %product
not.square:
  %is.reciprocal = fcmp oeq double %y, -1.0
  br i1 %is.reciprocal, label %reciprocal, label %not.reciprocal
reciprocal:
  %quotient = fdiv double 1.0, %x
  ret double %quotient
not.reciprocal:
  %is.half = fcmp oeq double %y, 0.5
  %is.positive = fcmp ogt double %x, 0.0
  %is.root = and i1 %is.half, %is.positive
  br i1 %is.root, label %root, label %general
root:
  %sqrt = call double @llvm.sqrt.f64(double %x)
  ret double %sqrt
general:
  %pow = call double @pow(double %x, double %y)
  ret double %pow
}
