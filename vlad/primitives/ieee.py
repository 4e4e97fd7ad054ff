"""Operations on reals with C's results at the edges.

Python raises on 1/0, log(0) and exp(1000), makes (-8) ** (1/3) complex, and rounds to an int, which has no
-0.0. Each function here gives what the lowering of its row in `scalar` gives instead.
"""

from __future__ import annotations

import math
import operator
import struct
from collections.abc import Callable
from functools import cache
from math import inf, nan

from vlad.primitives import powers

# The marks of `chain_rule`. Arithmetic passes on the spare bits of a NaN.
ABSENT = -0.0
POLE: float = struct.unpack(">d", bytes.fromhex("7ffc000000000000"))[0]
# A value above this may have a tangent that overflowed, or a reciprocal whose square underflows.
VAST = 1e150


def divide(x: float, y: float) -> float:
    return x / y if y else x * math.copysign(inf, y)


def reciprocal(x: float) -> float:
    return 1.0 / x if x else math.copysign(inf, x)


def sqrt(x: float) -> float:
    return math.sqrt(x) if x >= 0.0 else nan


def log(x: float) -> float:
    if x > 0.0:
        return math.log(x)
    return -inf if x == 0.0 else nan


def log1p(x: float) -> float:
    if x > -1.0:
        return math.log1p(x)
    return -inf if x == -1.0 else nan


def atanh(x: float) -> float:
    if abs(x) < 1.0:
        return math.atanh(x)
    return x * inf if abs(x) == 1.0 else nan


def cbrt(x: float) -> float:
    """The C library's is an ulp out for many cubes, such as 27. One step of Newton's method mends that."""
    root = math.cbrt(x)
    return root - (root - x / (root * root)) / 3.0 if 0.0 < abs(x) < inf else root


def _nan_outside_domain(function: Callable[[float], float]) -> Callable[[float], float]:
    def total(x: float) -> float:
        try:
            return function(x)
        except ValueError:
            return nan

    return total


def _infinite_on_overflow(function: Callable[[float], float], odd: bool = False) -> Callable[[float], float]:
    def total(x: float) -> float:
        try:
            return function(x)
        except OverflowError:
            return math.copysign(inf, x) if odd else inf

    return total


def _rounding(to_int: Callable[[float], int]) -> Callable[[float], float]:
    def total(x: float) -> float:
        return math.copysign(to_int(x), x) if -inf < x < inf else x

    return total


sin = _nan_outside_domain(math.sin)
cos = _nan_outside_domain(math.cos)
tan = _nan_outside_domain(math.tan)
asin = _nan_outside_domain(math.asin)
acos = _nan_outside_domain(math.acos)
acosh = _nan_outside_domain(math.acosh)
exp = _infinite_on_overflow(math.exp)
expm1 = _infinite_on_overflow(math.expm1)
cosh = _infinite_on_overflow(math.cosh)
sinh = _infinite_on_overflow(math.sinh, odd=True)
floor = _rounding(math.floor)
ceiling = _rounding(math.ceil)
round_to_even = _rounding(round)
truncate = _rounding(math.trunc)
hypot = math.hypot


def _small_power(x: float, y: float) -> float:
    root = None
    if y % 1.0:
        x, root = abs(x), nan if -inf < x < 0.0 else math.sqrt(abs(x))
    if abs(y) <= 1.0:
        alone = x if root is None else root
        return alone if y > 0.0 else reciprocal(alone)
    first, second = powers.last_factors(operator.mul, x, root, int(abs(y)))
    scale = 1 / powers.SCALE if abs(x) > 1.0 else powers.SCALE
    return first * second if y > 0.0 else divide(scale, first * scale * second)


def power(x: float, y: float) -> float:
    if y == 2.0:
        return x * x
    if y in powers.SMALL:
        return _small_power(x, y)
    try:
        return math.pow(x, y)
    except (OverflowError, ValueError):
        if x < 0.0 and y % 1.0:
            return nan
        return math.copysign(inf, x) if y % 2.0 == 1.0 else inf


def modulo(x: float, y: float) -> float:
    return x - y * floor(divide(x, y))


def quotient(x: float, y: float) -> float:
    return truncate(divide(x, y))


def minimum(x: float, y: float) -> float:
    return x if x <= y or x != x else y


def maximum(x: float, y: float) -> float:
    return x if x >= y or x != x else y


def scale(x: float, y: float) -> float:
    return x * y if x and y else 0.0


def _product(x: float, y: float) -> float:
    """An overflow times a tiny real may be of any size."""
    return nan if math.isinf(x * y) and min(abs(x), abs(y)) < 1 / VAST else x * y + 0.0


def _is_marked(t: float) -> bool:
    return struct.pack("d", abs(t)) == struct.pack("d", POLE)


def push(partial: float, gauge: float, t: float) -> float:
    is_pole = not gauge and not math.isfinite(partial)
    if not t:
        return nan if is_pole and math.copysign(1.0, t) > 0.0 else t
    if partial:
        return POLE if is_pole and t == t else _product(partial, t)
    if not abs(gauge) <= VAST:
        return t if _is_marked(t) else 0.0
    return ABSENT if math.isfinite(t) else partial * t


def pull(partial: float, gauge: float, t: float) -> float:
    if not t:
        return t if gauge or math.isfinite(partial) or math.copysign(1.0, t) < 0.0 else POLE
    if partial:
        return _product(partial, t)
    return 0.0 if abs(gauge) <= VAST or math.isfinite(t) or _is_marked(t) else nan


def unless_wiped(partial: float, t: float) -> float:
    """0 for an overflow that has been wiped out, as a product `t` of +0.0 shows."""
    return partial if t or math.isfinite(partial) or math.copysign(1.0, t) < 0.0 else 0.0


def share(partial: float, t: float) -> float:
    return pull(partial, 1.0, t) if partial else ABSENT


def with_zero(x: float, zero: float) -> float:
    return x or zero


def ratio(x: float, y: float) -> float:
    return x / y if y else 0.0


def sign(x: float) -> float:
    return 1.0 if x > 0.0 else -1.0 if x < 0.0 else abs(x)


def wins(x: float, best: float) -> float:
    return 1.0 if x == best else 0.0 if best == best else best


def gap(x: float, y: float) -> float:
    return 0.0 if x == y else x - y


def lesser_exp(x: float, y: float) -> float:
    return 0.0 if x == y else exp(x - y)


def tie(x: float, y: float) -> float:
    return 1.0 if x == y else 0.0


def first(x: float, y: float) -> float:
    return x


def unordered(x: float, y: float) -> bool:
    return x != x or y != y


def atan_slope(x: float) -> float:
    """1/(1 + x²), also where x² overflows."""
    square = x * x
    if square > 1e300:
        inverse = 1.0 / x
        return inverse * inverse
    return 1.0 / (square + 1.0)


def tanh_slope(x: float) -> float:
    """1 - tanh² x, without its cancellation in the tails."""
    decay = math.exp(abs(x) * -2.0)
    return decay * 4.0 / ((decay + 1.0) * (decay + 1.0))


def sigmoid(x: float) -> float:
    decay = math.exp(-abs(x))
    return (decay if x < 0.0 else 1.0) / (decay + 1.0)


def sigmoid_slope(x: float) -> float:
    decay = math.exp(-abs(x))
    return decay / ((decay + 1.0) * (decay + 1.0))


def logaddexp(x: float, y: float) -> float:
    return (x if x > y else y) + math.log1p(math.exp(-abs(gap(x, y))))


def lgamma(x: float) -> float:
    for root in (1.0, 2.0):
        # Python has its own lgamma, which unlike C's loses its relative accuracy beside these two roots.
        if 0.0 < abs(offset := x - root) < 0.2:
            total = 0.0
            for coefficient in _lgamma_series(root):
                total = (total + coefficient) * offset
            return total
    try:
        return math.lgamma(x)
    except (OverflowError, ValueError):
        return inf


@cache
def _lgamma_series(root: float) -> list[float]:
    return [polygamma(order - 1.0, root) / math.factorial(order) for order in range(24, 0, -1)]


# B(2k)/(2k)! for k from 1, where B are the Bernoulli numbers.
_BERNOULLI = (
    1 / 12,
    -1 / 720,
    1 / 30240,
    -1 / 1209600,
    1 / 47900160,
    -691 / 1307674368000,
    1 / 74724249600,
    -3617 / 10670622842880000,
    43867 / 5109094217170944000,
    -174611 / 802857662698291200000,
)


def polygamma(n: float, x: float) -> float:
    """ψₙ(x), derivative n + 1 of lgamma, for a whole n >= 0. native/runtime/polygamma.ll follows it step by step."""
    if not (0.0 <= n < inf and x > -inf):
        return nan
    parity = -1.0 if n % 2.0 else 1.0
    if x >= 0.0:
        return -parity * _pole_sum(n, x)
    # By reflection ψₙ(x) - (-1)ⁿ ψₙ(1 - x) has period 1, and is even or odd as n + 1 is. So take it near 0.
    offset = x - round_to_even(x)
    if offset == 0.0:
        return inf if parity < 0.0 else nan
    distance = abs(offset)
    periodic = _pole_sum(n, 1.0 - distance) - parity * _pole_sum(n, distance)
    return (periodic if offset > 0.0 else -parity * periodic) - _pole_sum(n, 1.0 - x)


def _pole_sum(n: float, x: float) -> float:
    """(-1)ⁿ⁺¹ ψₙ(x) for x >= 0: the sum of n!/(x + k)ⁿ⁺¹ over k, with its tail by Euler and Maclaurin."""
    total = 0.0
    while x < n + 15.0:
        total += _pole(n, x)
        x += 1.0
    term = _pole(n, x)
    tail = 0.5 * term
    order = n + 1.0
    for coefficient in _BERNOULLI:
        term *= order / x
        tail += coefficient * term
        term *= (order + 1.0) / x
        order += 2.0
    integral = _pole(n - 1.0, x) if n else -math.log(x)
    return total + (integral + tail)


def _pole(n: float, x: float) -> float:
    """n!/xⁿ⁺¹, a factor at a time, since either half can overflow alone."""
    product = reciprocal(x)
    for factor in range(1, int(n) + 1):
        product *= divide(factor, x)
    return product
