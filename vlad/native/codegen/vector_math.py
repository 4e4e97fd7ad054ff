"""The common functions of the C library on vectors of doubles, as LLVM text.

LLVM turns `llvm.exp` on a vector into one libm call a lane. These routines stay in registers instead: each reduces
its argument to a short interval, evaluates a polynomial there and undoes the reduction, choosing with `select` where
libm would branch. exp and log are good to about 1 ulp and the others to 2 to 5, whether or not `llvm.fmuladd` fuses.
The sums are ordered for their rounding errors, so nothing here may carry fast-math flags.

The coefficients are minimax fits of relative error, by Remez exchange in mpmath at 60 digits, rounded to doubles.
Those of atan, erf and erfc are Chebyshev fits, from `mpmath.chebyfit`.
They are listed from the constant term up, under the identity they fit and its error after that rounding.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce

from vlad.primitives.lowering import ROUNDER, Builder, Callee, Register, Value, bits_of, runtime

# exp r = 1 + r + r² P(r) for |r| ≤ ln 2 / 2, within 2^-56.
_EXP = (
    0.5000000000000011,
    0.16666666666666413,
    0.041666666666530155,
    0.008333333333494472,
    0.0013888888943630812,
    0.0001984126950657026,
    2.4801493098157794e-05,
    2.7557586375240366e-06,
    2.763024863612009e-07,
    2.500006217099606e-08,
)
# 2 atanh s = 2s + s³ P(s²) for |s| ≤ 3 - 2√2, within 2^-58.
_ATANH = (
    0.6666666666666734,
    0.3999999999941432,
    0.28571428742473876,
    0.2222219856362862,
    0.18183564857912776,
    0.15314036081432228,
    0.14796102825542792,
)
# The same by its Taylor series, in which the error is small beside the term s³ too.
_LONG_ATANH = tuple(2 / k for k in range(3, 23, 2))
# r coth r = 1 + r² P(r²) for |r| ≤ ln 2 / 4, within 2^-59.
_COTH = (
    0.33333333333333204,
    -0.022222222221612187,
    0.0021164020228471967,
    -0.00021163394799298706,
    2.118725872089566e-05,
)
# sin r = r + r³ P(r²) for |r| ≤ π/4, within 2^-56.
_SIN = (
    -0.1666666666666663,
    0.008333333333322113,
    -0.00019841269829584774,
    2.7557313619684952e-06,
    -2.5050747489065348e-08,
    1.5896213860502647e-10,
)
# cos r = 1 - r²/2 + r⁴ P(r²) for |r| ≤ π/4, within 2^-59.
_COS = (
    0.041666666666666595,
    -0.001388888888887305,
    2.480158728884669e-05,
    -2.755731417780463e-07,
    2.0875700633627807e-09,
    -1.1358525461495885e-11,
)
# atan t = t + t³ P(t²) for |t| ≤ √2 - 1, within 2^-57.
_ATAN = (
    -0.3333333333333333,
    0.19999999999995513,
    -0.1428571428466518,
    0.11111111015146714,
    -0.0909090457366906,
    0.07692183087342026,
    -0.06664509989818045,
    0.058581362519061465,
    -0.05085383488842831,
    0.03922974453661223,
    -0.019174543572021332,
)
# erf x = x + x P(x²) for |x| ≤ 1, within 2^-56.
_ERF = (
    0.12837916709551256,
    -0.37612638903183543,
    0.11283791670945006,
    -0.02686617064323777,
    0.0052239776071164225,
    -0.0008548325975389692,
    0.00012055294904839707,
    -1.492473690741966e-05,
    1.6447424703317362e-06,
    -1.6208483801871705e-07,
    1.3720064546777686e-08,
    -7.795898827002142e-10,
)
# exp(a²) erfc a = P((a - 2.5) / (a + 2.5)) for 1 ≤ a ≤ 6, within 2^-54.
_FAR_ERF = (
    0.2108063640611436,
    -0.37173673394897294,
    0.2517131932174488,
    -0.12503305237891782,
    0.03992253907546523,
    -0.003993701160123029,
    -0.0026423659518134547,
    0.0008759152875774328,
    0.0002283799633257643,
    -0.00012887483134837842,
    -3.4175718896856294e-05,
    1.8596747731144528e-05,
    7.499735050763299e-06,
    -2.2328516517555215e-06,
    -1.587633893127344e-06,
)
# (1 + 2a) exp(a²) erfc a = P((a - 4) / (a + 4)) for 0 ≤ a ≤ 28, within 2^-55 (Shepherd and Laframboise).
_ERFC = (
    1.2329951186255526,
    -0.1396211168405629,
    0.01537965210262074,
    0.06809705425473732,
    -0.10103906603635213,
    0.09373283499679412,
    -0.06633036581152939,
    0.03716751556249286,
    -0.016197734059115006,
    0.005031969755895426,
    -0.00075777334141333,
    -0.00019925550755614952,
    0.000150622243948303,
    -2.4403169244974074e-05,
    -1.1224789135154701e-05,
    5.7178872846321855e-06,
    3.0135049944875397e-07,
    -8.351619688696847e-07,
    6.270727157198311e-08,
    1.1534943745754157e-07,
    -7.71541861441783e-09,
    -1.3670989863347383e-08,
    -1.8206098680308682e-09,
)
# sinh x = x + x³ P(x²) for |x| ≤ 1, within 2^-56. It is the Taylor series.
_SINH = tuple(1 / math.factorial(k) for k in range(3, 19, 2))

# Constants as sums. All parts but the last are short, so that their multiples are exact even without fusing:
# 42 bits times an exponent of 11, and 30 bits times a count of quadrants below 2^23.
_LN2_HIGH, _LN2_LOW = map(float.fromhex, ("0x1.62e42fefa38p-1", "0x1.ef35793c7673p-45"))
_HALF_PI = tuple(map(float.fromhex, ("0x1.921fb54p0", "0x1.10b46p-30", "0x1.1a62633p-54", "0x1.45c06e0e68948p-86")))
_QUARTER_PI_LOW = 3.061616997868383e-17  # what `math.pi / 4` lacks
_LARGEST_ANGLE = 2.0**23

_FRACTION_BITS = 52
_EXPONENT_BIAS = 1023
_SIGN_BIT = 63
_LEAST_NORMAL = 2.0 ** (1 - _EXPONENT_BIAS)


class _Body(Builder):
    """The instructions of one routine, and a `declare` line for each intrinsic that it calls."""

    reals_as_bits = True

    def __init__(self, lanes: int, prefix: str) -> None:
        super().__init__("%v", lanes, prefix=prefix)
        self.declarations: set[str] = set()

    def intrinsic(self, name: str, *operands: Value) -> Register:
        reals = self.wide("double")
        self.declarations.add(f"declare {reals} @llvm.{name}.v{self.lanes}f64({', '.join([reals] * len(operands))})")
        return super().intrinsic(name, *operands)

    def to_bits(self, real: Register) -> Register:
        return self.convert("bitcast", real, "i64")

    def from_bits(self, word: Register) -> Register:
        return self.convert("bitcast", word, "double")

    def leading(self, x: Register) -> Register:
        """Its first 26 bits. The product of two such is exact."""
        return self.from_bits(self.op("and", self.to_bits(x), -(2**27)))

    def fma(self, a: Value, b: Value, c: Value) -> Register:
        return self.intrinsic("fmuladd", a, b, c)

    def at_most(self, x: Register, limit: float) -> Register:
        """One instruction on x86, and unlike `llvm.minnum` it keeps a NaN."""
        return self.select(self.compare("ogt", x, limit), limit, x)

    def polynomial(self, x: Register, coefficients: Sequence[Value]) -> Value:
        """Estrin's scheme: neighbours pair up into a polynomial in x², so the depth is logarithmic."""
        terms = [
            self.fma(x, coefficients[i + 1], coefficients[i]) if i + 1 < len(coefficients) else coefficients[i]
            for i in range(0, len(coefficients), 2)
        ]
        return terms[0] if len(terms) == 1 else self.polynomial(self.op("fmul", x, x), terms)

    def reduce(self, x: Register, period: Sequence[float], offset: int) -> tuple[Register, Register]:
        """Write x as k·sum(period) + r with r least. Gives r, and a word whose low bits are k + offset."""
        rounded = self.fma(x, 1 / sum(period), ROUNDER + offset)
        k = self.op("fsub", rounded, ROUNDER + offset)
        for part in period:
            x = self.fma(k, -part, x)
        return x, self.to_bits(rounded)

    def power_of_two(self, biased_exponent: Register) -> Register:
        return self.from_bits(self.op("shl", biased_exponent, _FRACTION_BITS))

    def patch(self, result: Register, wrong: Register, right: Callable[[], Register]) -> Register:
        """Replace the lanes that are `wrong`, computing `right` only if there are any. At most once in a routine."""
        mask = self.emit(f"i{self.lanes}", f"bitcast {self.typed(wrong)} to i{self.lanes}")
        any_wrong = self.emit("i1", f"icmp ne i{self.lanes} {mask.name}, 0")
        unlikely = '!prof !{!"branch_weights", i32 1, i32 2000}'
        self.lines.append(f"br i1 {any_wrong.name}, label %rare, label %done, {unlikely}\nrare:")
        # The other lanes keep their values, so that no answer depends on its neighbours.
        merged = self.select(wrong, right(), result)
        self.lines.append("br label %done\ndone:")
        return self.emit("double", f"phi {self.wide('double')} [{result.name}, %entry], [{merged.name}, %rare]")


def _near_expm1(b: _Body, r: Register) -> Register:
    return b.fma(b.op("fmul", r, r), b.polynomial(r, _EXP), r)


def _exp(b: _Body, x: Register, halvings: int = 0, less: Register | None = None) -> Register:
    """exp(k ln 2 + r) = 2^k exp r. It may be halved, and its argument made `less` by a trifle, with no rounding."""
    # A product that underflows costs some processors a hundred cycles, so lanes whose result vanishes compute exp 0.
    vanishes = b.compare("olt", x, -746.0)
    x = b.select(vanishes, 0.0, b.at_most(x, 711.0))
    r, exponents = b.reduce(x, (_LN2_HIGH, _LN2_LOW), offset=2 * _EXPONENT_BIAS - halvings)
    expm1 = _near_expm1(b, b.op("fsub", r, less) if less else r)
    # 2^k may be no double, but its two halves are, and the last product overflows or underflows as it should.
    half = b.op("lshr", exponents, 1)
    first, second = b.power_of_two(half), b.power_of_two(b.op("sub", exponents, half))
    return b.select(vanishes, 0.0, b.op("fmul", b.fma(expm1, first, first), second))


def _expm1(b: _Body, x: Register) -> Register:
    """2^k expm1 r + (2^k - 1), as twice its half, since 2^k may be no double."""
    clamped = b.select(b.compare("olt", x, -40.0), -40.0, b.at_most(x, 710.0))
    r, exponent = b.reduce(clamped, (_LN2_HIGH, _LN2_LOW), offset=_EXPONENT_BIAS - 1)
    power = b.power_of_two(exponent)
    half = b.fma(_near_expm1(b, r), power, b.op("fsub", power, 0.5))
    return b.select(b.compare("olt", b.intrinsic("fabs", x), 2.0**-54), x, b.op("fadd", half, half))


def _cosh(b: _Body, x: Register) -> Register:
    half = _exp(b, b.intrinsic("fabs", x), halvings=1)
    return b.op("fadd", half, b.op("fdiv", 0.25, half))


def _sinh(b: _Body, x: Register) -> Register:
    size, z = b.intrinsic("fabs", x), b.op("fmul", x, x)
    half = _exp(b, size, halvings=1)
    far = b.intrinsic("copysign", b.op("fsub", half, b.op("fdiv", 0.25, half)), x)
    return b.select(b.compare("olt", size, 1.0), b.fma(b.op("fmul", x, z), b.polynomial(z, _SINH), x), far)


def _erfc(b: _Body, x: Register) -> Register:
    """The argument of exp is split, since its rounding error would be multiplied by x²."""
    a = b.at_most(b.intrinsic("fabs", x), 28.0)
    high = b.leading(a)
    rest = b.op("fmul", b.op("fsub", a, high), b.op("fadd", a, high))
    decay = _exp(b, b.op("fneg", b.op("fmul", high, high)), less=rest)
    t = b.fma(b.op("fdiv", a, b.op("fadd", a, 4.0)), 2.0, -1.0)
    scaled = b.fma(t, b.polynomial(t, _ERFC[1:]), _ERFC[0])
    tail = b.select(b.compare("oeq", x, 0.0), 1.0, b.op("fmul", b.op("fdiv", scaled, b.fma(a, 2.0, 1.0)), decay))
    return b.select(b.compare("olt", x, 0.0), b.op("fsub", 2.0, tail), tail)


def _erf(b: _Body, x: Register) -> Register:
    # Beyond 6 the tail is too small to count.
    size = b.at_most(b.intrinsic("fabs", x), 6.0)
    z, t = b.op("fmul", size, size), b.op("fdiv", b.op("fsub", size, 2.5), b.op("fadd", size, 2.5))
    near = b.fma(size, b.polynomial(z, _ERF), size)
    far = b.op("fsub", 1.0, b.op("fmul", _exp(b, b.op("fneg", z)), b.polynomial(t, _FAR_ERF)))
    return b.intrinsic("copysign", b.select(b.compare("olt", size, 1.0), near, far), x)


def _mantissa_and_exponent(b: _Body, normal: Register, bias: Value) -> tuple[Register, Register]:
    """The mantissa is from √½ up to √2. `bias` is the exponent's, plus `ROUNDER`."""
    # Moving √½ up to 1 makes the exponent field step at √2 rather than at 2.
    root_half = bits_of(math.sqrt(0.5))
    moved = b.op("add", b.to_bits(normal), bits_of(1.0) - root_half)
    mantissa = b.from_bits(b.op("add", b.op("and", moved, 2**_FRACTION_BITS - 1), root_half))
    # Not sitofp: before AVX-512, x86 converts 64-bit integers one at a time.
    exponent = b.from_bits(b.op("or", b.op("lshr", moved, _FRACTION_BITS), bits_of(ROUNDER)))
    return mantissa, b.op("fsub", exponent, bias)


def _log(b: _Body, x: Register) -> Register:
    """log(2^k (1 + f)) = k ln 2 + 2 atanh s, where s = f / (2 + f) and √½ ≤ 1 + f < √2."""
    subnormal, bias = b.compare("olt", x, _LEAST_NORMAL), ROUNDER + _EXPONENT_BIAS
    normal = b.select(subnormal, b.op("fmul", x, 2.0**_FRACTION_BITS), x)
    mantissa, k = _mantissa_and_exponent(b, normal, b.select(subnormal, bias + _FRACTION_BITS, bias))

    f = b.op("fsub", mantissa, 1.0)
    s = b.op("fdiv", f, b.op("fadd", mantissa, 1.0))
    z = b.op("fmul", s, s)
    # 2s = f - f²/2 + s f²/2, which leads with the exact f and leaves the error of s to a small term.
    half_square = b.op("fmul", b.op("fmul", f, 0.5), f)
    small = b.fma(s, half_square, b.op("fsub", b.op("fmul", k, _LN2_LOW), half_square))
    tail = b.fma(b.op("fmul", s, z), b.polynomial(z, _ATANH), small)

    # All else is finite whatever x is, so a special answer can stand in for k, off the longest path.
    k = b.select(b.compare("olt", x, math.inf), k, x)
    k = b.select(b.compare("olt", x, 0.0), math.nan, k)
    k = b.select(b.compare("oeq", x, 0.0), -math.inf, k)
    return b.fma(k, _LN2_HIGH, b.op("fadd", f, tail))


def _power(b: _Body, x: Register, y: Register) -> Register:
    """exp(y log x). The logarithm and the product are each kept in two parts, since exp magnifies their errors.

    A whole or half y is left to the scalar routine, which is exact where it can be. So is anything extreme.
    """
    mantissa, k = _mantissa_and_exponent(b, x, ROUNDER + _EXPONENT_BIAS)
    f, reciprocal = b.op("fsub", mantissa, 1.0), b.op("fdiv", 1.0, b.op("fadd", mantissa, 1.0))
    f_high, s_high = b.leading(f), b.leading(b.op("fmul", f, reciprocal))
    # f - s (2 + f), in steps that do not round.
    minus_s = b.op("fneg", s_high)
    residual = b.fma(minus_s, b.op("fsub", f, f_high), b.fma(minus_s, f_high, b.fma(minus_s, 2.0, f)))
    s_low = b.op("fmul", residual, reciprocal)
    s = b.op("fadd", s_high, s_low)
    z, whole = b.op("fmul", s, s), b.op("fmul", k, _LN2_HIGH)
    tail = b.fma(b.op("fmul", s, z), b.polynomial(z, _LONG_ATANH), b.fma(s_low, 2.0, b.op("fmul", k, _LN2_LOW)))
    log_high = b.leading(b.op("fadd", b.fma(s_high, 2.0, whole), tail))
    log_low = b.op("fadd", b.fma(s_high, 2.0, b.op("fsub", whole, log_high)), tail)

    y_high = b.leading(y)
    high = b.op("fmul", y_high, log_high)
    low = b.fma(b.op("fsub", y, y_high), log_high, b.op("fmul", y, log_low))
    twice = b.op("fadd", y, y)
    unusual = [
        b.compare("oeq", b.intrinsic("floor", twice), twice),
        b.compare("ult", x, _LEAST_NORMAL),
        b.compare("oeq", x, math.inf),
        b.compare("ugt", b.intrinsic("fabs", high), 700.0),
        b.compare("ogt", b.intrinsic("fabs", b.op("fmul", y, tail)), 0.0625),
    ]
    power = _exp(b, high, less=b.op("fneg", low))
    return b.patch(power, reduce(partial(b.op, "or"), unusual), lambda: runtime("power.of_lane")(b, x, y))


def _log1p(b: _Body, x: Register) -> Register:
    """log u + (x - (u - 1)) / u, where u is 1 + x rounded, and the numerator is what that rounding lost."""
    u = b.op("fadd", x, 1.0)
    correction = b.op("fdiv", b.op("fsub", x, b.op("fsub", u, 1.0)), u)
    total = b.op("fadd", _log(b, u), b.select(b.compare("ord", correction, 0.0), correction, 0.0))
    return b.select(b.compare("oeq", u, 1.0), x, total)


def _tanh(b: _Body, x: Register) -> Register:
    """The addition formula, on tanh(k ln 2 / 2) = m / p where m, p = 2^k ∓ 1, and on tanh r = r / (1 + w):

        tanh(k ln 2 / 2 + r) = (m (1 + w) + p r) / d = 1 + (-2 (1 + w) + 2r) / d,  where d = p (1 + w) + m r

    The first form serves near zero, where m is 0 and nothing cancels. The second settles smoothly onto 1.
    """
    size = b.intrinsic("fabs", x)
    # One part of ln 2 is enough: tanh flattens faster than the error in r grows.
    r, exponent = b.reduce(b.at_most(size, 20.0), (math.log(2) / 2,), offset=_EXPONENT_BIAS)
    power = b.power_of_two(exponent)
    m, p = b.op("fsub", power, 1.0), b.op("fadd", power, 1.0)
    z = b.op("fmul", r, r)
    w_over_z = b.polynomial(z, _COTH)

    def combination(u: Register, v: Register) -> Register:
        """u (1 + w) + v r, adding u last so that only one rounding is at full size."""
        return b.op("fadd", u, b.fma(b.op("fmul", u, z), w_over_z, b.op("fmul", v, r)))

    far = b.compare("ogt", size, 0.75)
    quotient = b.op("fdiv", combination(b.select(far, -2.0, m), b.select(far, 2.0, p)), combination(p, m))
    return b.intrinsic("copysign", b.op("fadd", quotient, b.select(far, 1.0, 0.0)), x)


def _near_sine_and_cosine(b: _Body, r: Register) -> tuple[Register, Register]:
    z = b.op("fmul", r, r)
    return b.fma(b.op("fmul", r, z), b.polynomial(z, _SIN), r), b.fma(z, b.fma(z, b.polynomial(z, _COS), -0.5), 1.0)


def _shifted_sine(b: _Body, angle: Register, quadrants: int) -> Register:
    """sin(angle + quadrants·π/2), for an angle from 0 to `_LARGEST_ANGLE`: one of ±sin r and ±cos r.

    One longer polynomial on |r| ≤ π/2 would be a little cheaper, but would stray above 1 at the peaks.
    """
    r, quadrant = b.reduce(angle, _HALF_PI, offset=quadrants)
    sine, cosine = _near_sine_and_cosine(b, r)
    magnitude = b.select(b.compare("eq", b.op("and", quadrant, 1), 0), sine, cosine)
    return _flipped(b, magnitude, b.op("shl", quadrant, _SIGN_BIT - 1))


def _flipped(b: _Body, x: Register, word: Register) -> Register:
    """-x in the lanes where `word` has its top bit set."""
    return b.from_bits(b.op("xor", b.to_bits(x), b.op("and", word, 1 << _SIGN_BIT)))


def _sin(b: _Body, x: Register) -> Register:
    angle = b.intrinsic("fabs", x)
    sine = _flipped(b, _shifted_sine(b, angle, quadrants=0), b.to_bits(x))
    return b.patch(sine, b.compare("ogt", angle, _LARGEST_ANGLE), lambda: b.intrinsic("sin", x))


def _cos(b: _Body, x: Register) -> Register:
    angle = b.intrinsic("fabs", x)
    cosine = _shifted_sine(b, angle, quadrants=1)
    return b.patch(cosine, b.compare("ogt", angle, _LARGEST_ANGLE), lambda: b.intrinsic("cos", x))


def _tan(b: _Body, x: Register) -> Register:
    """tan r in an even quadrant, and -cot r in an odd one."""
    angle = b.intrinsic("fabs", x)
    r, quadrant = b.reduce(angle, _HALF_PI, offset=0)
    (sine, cosine), is_even = _near_sine_and_cosine(b, r), b.compare("eq", b.op("and", quadrant, 1), 0)
    ratio = b.op("fdiv", b.select(is_even, sine, cosine), b.select(is_even, cosine, sine))
    tangent = _flipped(b, ratio, b.op("xor", b.op("shl", quadrant, _SIGN_BIT), b.to_bits(x)))
    is_vast = b.compare("ogt", angle, _LARGEST_ANGLE)
    return b.patch(tangent, is_vast, lambda: b.op("fdiv", b.intrinsic("sin", x), b.intrinsic("cos", x)))


def _angle(b: _Body, rise: Register, run: Value, side: Register | None = None) -> Register:
    """atan(rise / run), from the nearest of 0, π/4 and π/2, or π less that where `side` has its sign bit set.

    Neither length is negative, and their sum must not overflow.
    """
    is_steep = b.compare("ogt", b.op("fmul", rise, math.sqrt(2) - 1), run)
    is_raised = b.compare("ogt", b.op("fmul", rise, math.sqrt(2) + 1), run)

    def choice(steep: Value, raised: Value, level: Value) -> Register:
        return b.select(is_steep, steep, b.select(is_raised, raised, level))

    above = choice(b.op("fneg", run), b.op("fsub", rise, run), rise)
    t = b.op("fdiv", above, choice(rise, b.op("fadd", rise, run), run))
    eighths, z = choice(2.0, 1.0, 0.0), b.op("fmul", t, t)
    if side:
        t = _flipped(b, t, b.to_bits(side))
        eighths = b.select(b.compare("slt", b.to_bits(side), 0), b.op("fsub", 4.0, eighths), eighths)
    small = b.fma(b.op("fmul", t, z), b.polynomial(z, _ATAN), b.op("fmul", eighths, _QUARTER_PI_LOW))
    return b.fma(eighths, math.pi / 4, b.op("fadd", t, small))


def _atan(b: _Body, x: Register) -> Register:
    return b.intrinsic("copysign", _angle(b, b.intrinsic("fabs", x), 1.0), x)


def _atan2(b: _Body, y: Register, x: Register) -> Register:
    rise, run = b.intrinsic("fabs", y), b.intrinsic("fabs", x)
    # The ratio of two zeros counts as 0, and that of two infinities as 1.
    equal = b.select(b.compare("oeq", run, 0.0), 0.0, 1.0)
    slope = b.select(b.compare("oeq", rise, run), equal, b.op("fdiv", rise, run))
    return b.intrinsic("copysign", _angle(b, slope, 1.0, x), y)


def _other_leg(b: _Body, size: Register) -> Register:
    return b.intrinsic("sqrt", b.op("fmul", b.op("fsub", 1.0, size), b.op("fadd", size, 1.0)))


def _asin(b: _Body, x: Register) -> Register:
    size = b.intrinsic("fabs", x)
    return b.intrinsic("copysign", _angle(b, size, _other_leg(b, size)), x)


def _acos(b: _Body, x: Register) -> Register:
    size = b.intrinsic("fabs", x)
    return _angle(b, _other_leg(b, size), size, x)


def _hypot(b: _Body, x: Register, y: Register) -> Register:
    """Where a square would leave the range, both are scaled by a power of two."""
    x, y = b.intrinsic("fabs", x), b.intrinsic("fabs", y)
    total = b.op("fadd", x, y)
    is_vast, is_tiny = b.compare("ogt", total, 2.0**400), b.compare("olt", total, 2.0**-400)
    scale, back = [b.select(is_vast, 2.0**-k, b.select(is_tiny, 2.0**k, 1.0)) for k in (600, -600)]
    u, v = b.op("fmul", x, scale), b.op("fmul", y, scale)
    # Not fused, so that the order of the two does not matter.
    length = b.op("fmul", b.intrinsic("sqrt", b.op("fadd", b.op("fmul", u, u), b.op("fmul", v, v))), back)
    return b.select(b.op("or", b.compare("oeq", x, math.inf), b.compare("oeq", y, math.inf)), math.inf, length)


# fmt: off
ROUTINES: dict[str, Callable[..., Register]] = {
    "exp": _exp, "expm1": _expm1, "log": _log, "log1p": _log1p, "sinh": _sinh, "cosh": _cosh, "tanh": _tanh,
    "sin": _sin, "cos": _cos, "tan": _tan, "asin": _asin, "acos": _acos, "atan": _atan, "atan2": _atan2,
    "erf": _erf, "erfc": _erfc, "hypot": _hypot, "power": _power,
}
# fmt: on


def body_of(name: str, lanes: int, parameters: str, prefix: str) -> tuple[str, list[Callee], list[str]]:
    """The body of a routine with a parameter for each of these letters, what it calls, and what it must declare."""
    b = _Body(lanes, prefix)
    result = ROUTINES[name](b, *[Register("double", f"%{letter}") for letter in parameters])
    return "\n  ".join(["{\nentry:", *b.lines, f"ret {b.typed(result)}\n}}"]), b.callees, sorted(b.declarations)
