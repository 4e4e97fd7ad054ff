"""exp, log, log1p, tanh, sin and cos on vectors of doubles, as LLVM text.

LLVM turns `llvm.exp` on a vector into one libm call a lane. These routines stay in registers instead: each reduces
its argument to a short interval, evaluates a polynomial there and undoes the reduction, choosing with `select` where
libm would branch. exp and log are good to about 1 ulp and the others to 3, whether or not `llvm.fmuladd` fuses.
The sums are ordered for their rounding errors, so nothing here may carry fast-math flags.

The coefficients are minimax fits of relative error, by Remez exchange in mpmath at 60 digits, rounded to doubles.
They are listed from the constant term up, under the identity they fit and its error after that rounding.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from vlad.primitives.lowering import ROUNDER, Builder, Register, Value, bits_of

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

# Constants as sums. All parts but the last are short, so that their multiples are exact even without fusing:
# 42 bits times an exponent of 11, and 30 bits times a count of quadrants below 2^23.
_LN2_HIGH, _LN2_LOW = map(float.fromhex, ("0x1.62e42fefa38p-1", "0x1.ef35793c7673p-45"))
_HALF_PI = tuple(map(float.fromhex, ("0x1.921fb54p0", "0x1.10b46p-30", "0x1.1a62633p-54", "0x1.45c06e0e68948p-86")))
_LARGEST_ANGLE = 2.0**23

_FRACTION_BITS = 52
_EXPONENT_BIAS = 1023
_SIGN_BIT = 63


class _Body(Builder):
    """The instructions of one routine, and a `declare` line for each intrinsic that it calls."""

    reals_as_bits = True

    def __init__(self, lanes: int) -> None:
        super().__init__("%v", lanes)
        self.declarations: set[str] = set()

    def intrinsic(self, name: str, *operands: Value) -> Register:
        reals = self.wide("double")
        self.declarations.add(f"declare {reals} @llvm.{name}.v{self.lanes}f64({', '.join([reals] * len(operands))})")
        return super().intrinsic(name, *operands)

    def to_bits(self, real: Register) -> Register:
        return self.convert("bitcast", real, "i64")

    def from_bits(self, word: Register) -> Register:
        return self.convert("bitcast", word, "double")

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


def _exp(b: _Body, x: Register) -> Register:
    """exp(k ln 2 + r) = 2^k exp r."""
    # A product that underflows costs some processors a hundred cycles, so lanes whose result vanishes compute exp 0.
    vanishes = b.compare("olt", x, -746.0)
    x = b.select(vanishes, 0.0, b.at_most(x, 710.0))
    r, exponents = b.reduce(x, (_LN2_HIGH, _LN2_LOW), offset=2 * _EXPONENT_BIAS)
    expm1 = b.fma(b.op("fmul", r, r), b.polynomial(r, _EXP), r)
    # 2^k may be no double, but its two halves are, and the last product overflows or underflows as it should.
    half = b.op("lshr", exponents, 1)
    first, second = b.power_of_two(half), b.power_of_two(b.op("sub", exponents, half))
    return b.select(vanishes, 0.0, b.op("fmul", b.fma(expm1, first, first), second))


def _log(b: _Body, x: Register) -> Register:
    """log(2^k (1 + f)) = k ln 2 + 2 atanh s, where s = f / (2 + f) and √½ ≤ 1 + f < √2."""
    subnormal = b.compare("olt", x, 2.0 ** (1 - _EXPONENT_BIAS))
    normal = b.select(subnormal, b.op("fmul", x, 2.0**_FRACTION_BITS), x)
    # Moving √½ up to 1 makes the exponent field step at √2 rather than at 2.
    root_half = bits_of(math.sqrt(0.5))
    moved = b.op("add", b.to_bits(normal), bits_of(1.0) - root_half)
    mantissa = b.from_bits(b.op("add", b.op("and", moved, 2**_FRACTION_BITS - 1), root_half))
    # Not sitofp: before AVX-512, x86 converts 64-bit integers one at a time.
    exponent = b.from_bits(b.op("or", b.op("lshr", moved, _FRACTION_BITS), bits_of(ROUNDER)))
    bias = ROUNDER + _EXPONENT_BIAS
    k = b.op("fsub", exponent, b.select(subnormal, bias + _FRACTION_BITS, bias))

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


def _shifted_sine(b: _Body, angle: Register, quadrants: int) -> Register:
    """sin(angle + quadrants·π/2), for an angle from 0 to `_LARGEST_ANGLE`: one of ±sin r and ±cos r.

    One longer polynomial on |r| ≤ π/2 would be a little cheaper, but would stray above 1 at the peaks.
    """
    r, quadrant = b.reduce(angle, _HALF_PI, offset=quadrants)
    z = b.op("fmul", r, r)
    sine = b.fma(b.op("fmul", r, z), b.polynomial(z, _SIN), r)
    cosine = b.fma(z, b.fma(z, b.polynomial(z, _COS), -0.5), 1.0)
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


ROUTINES = {"exp": _exp, "log": _log, "log1p": _log1p, "tanh": _tanh, "sin": _sin, "cos": _cos}


def body_of(name: str, lanes: int) -> tuple[str, list[str]]:
    """The body of a routine whose parameter is `%x`, and the declarations that it needs."""
    b = _Body(lanes)
    result = ROUTINES[name](b, Register("double", "%x"))
    return "\n  ".join(["{\nentry:", *b.lines, f"ret {b.typed(result)}\n}}"]), sorted(b.declarations)
