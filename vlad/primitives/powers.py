"""Small whole and half powers, by products and a square root. Each rounds once, so x^n is out by less than n × 2^-53.

Both engines take the same steps, and so give the same bits: `ieee.power`, its form on arrays, `lowering` for a constant
exponent, and `runtime/power.ll` for any other.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache
from typing import TypeVar

from vlad.primitives.lowering import Builder, Lowering, Register

T = TypeVar("T")

SMALL = frozenset(sign * size for sign in (1.0, -1.0) for size in (*range(1, 17), *[k + 0.5 for k in range(8)]))
# A negative power is s / (s × x^n), where s is this or its reciprocal, since x^n alone may be just out of range.
SCALE = 2.0**64


def last_factors(times: Callable[[T, T], T], x: T, root: T | None, whole: int) -> tuple[T, T]:
    """Two reals whose product is x^whole, times the root if there is one. There must be two factors or more."""

    def power(n: int) -> T:
        return x if n == 1 else times(*last_factors(times, x, None, n))

    if root is not None:
        return power(whole), root
    return (power(whole - 1), x) if whole % 2 else (half := power(whole // 2), half)


@cache
def lowering(exponent: float) -> Lowering:
    def lower(b: Builder, x: Register, _: Register) -> Register:
        size, root = b.intrinsic("fabs", x), None
        if exponent % 1:
            # As for `pow`, −0 and −∞ count as positive.
            is_negative = b.op("and", b.compare("olt", x, 0.0), b.compare("ogt", x, -math.inf))
            x, root = size, b.intrinsic("sqrt", b.select(is_negative, x, size))
        if abs(exponent) <= 1:
            return b.op("fdiv", 1.0, root or x) if exponent < 0 else b.convert("bitcast", root or x, "double")
        first, second = last_factors(lambda u, v: b.op("fmul", u, v), x, root, int(abs(exponent)))
        if exponent > 0:
            return b.op("fmul", first, second)
        scale = b.select(b.compare("ogt", size, 1.0), 1 / SCALE, SCALE)
        return b.op("fdiv", scale, b.op("fmul", b.op("fmul", first, scale), second))

    return lower
