"""Random draws: a counter, enciphered by a Feistel network on two 26-bit words, and read as a real between 0 and 1.

The key is made of a seed and a *stream*, of which each seed has three. The evaluator uses `draw`. Compiled code takes
the same steps as operations on ints (`STEPS`), so that the round keys, which need only the seed, leave a loop. There
only the low 26 bits of a word mean anything, and they are picked out just before a product.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar

from vlad.primitives.lowering import ROUNDER, Builder, Lowering, Register, Value, bits_of, to_int

T = TypeVar("T")

# The rows of `scalar`, and the stream of each.
STREAMS = {"%uniform-draw": 0, "%radius-draw": 1, "%angle-draw": 2}

_ROUNDS = 8
_BITS = 26
_WORD = (1 << _BITS) - 1
_KEY_FACTOR, _KEY_STEP, _PER_STREAM, _PER_ROUND = 49128917, 41475559, 25633281, 15485863
# With this added, the 2^52 seeds from -2^32 on have no third word.
_SEED_OFFSET = 1 << 32


def whole_seed(seed: float) -> int:
    """The IR's `to_int` serves only indices: in lanes it is wrong from 2^51 on."""
    return int(seed) if abs(seed) < 2.0**53 else 0


def next_key(seed: int, key: int, stream: int, rounds_left: int) -> int:
    product, third_word = (key & _WORD) * _KEY_FACTOR, seed + _SEED_OFFSET >> 2 * _BITS
    step = (seed >> _BITS) + stream * _PER_STREAM + _KEY_STEP + third_word * rounds_left * _PER_ROUND
    return product + (product >> _BITS) + step & _WORD


@lru_cache(maxsize=64)
def _keys(seed: float, stream: int) -> list[int]:
    keys = [int(seed) & _WORD]
    for rounds_left in range(_ROUNDS, 1, -1):
        keys.append(next_key(int(seed), keys[-1], stream, rounds_left))
    return keys


def draw(stream: int, seed: float, counter: float) -> float:
    """The prelude has checked that both are whole, and below 2^53 and 2^51 in magnitude."""
    if not math.isfinite(seed + counter):
        return math.nan
    left, right = divmod(int(counter), _WORD + 1)
    for key in _keys(seed, stream):
        square = (right + key & _WORD) ** 2
        left, right = right, left + square + (square >> _BITS) & _WORD
    return ((left << _BITS | right) + 0.5) * 2.0 ** (-2 * _BITS)


def in_steps(step: Callable[..., T], stream: int, seed: T, counter: T) -> T:
    """`step(name, *operands)` applies one of `STEPS`. Some operands are Python's ints."""
    key = seed = step("draw_seed", seed)
    right = step("draw_counter", counter)
    left = step("draw_high_word", right)
    for rounds_left in range(_ROUNDS, 0, -1):
        left, right = right, step("draw_round", left, right, key)
        key = step("draw_key", seed, key, stream, rounds_left) if rounds_left > 1 else key
    return step("draw_real", left, right)


def _folded(b: Builder, product: Register, addend: Value) -> Register:
    return b.op("add", b.op("add", product, addend), b.op("lshr", product, _BITS))


def _key(b: Builder, seed: Register, key: Register, stream: Value, rounds_left: Value) -> Register:
    third_word = b.op("ashr", b.op("add", seed, _SEED_OFFSET), 2 * _BITS)
    step = b.op("add", b.op("lshr", seed, _BITS), b.op("add", b.op("mul", stream, _PER_STREAM), _KEY_STEP))
    step = b.op("add", step, b.op("mul", third_word, b.op("mul", rounds_left, _PER_ROUND)))
    return _folded(b, b.op("mul", b.op("and", key, _WORD), _KEY_FACTOR), step)


def _round(b: Builder, left: Register, right: Register, key: Register) -> Register:
    word = b.op("and", b.op("add", right, key), _WORD)
    return _folded(b, b.op("mul", word, word), left)


def _counter(b: Builder, x: Register) -> Register:
    """Not fptosi: before AVX-512, x86 converts to 64-bit integers one at a time. `rint` keeps fast math off the sum."""
    whole = b.intrinsic("rint", x) if b.fast_math else x
    return b.op("sub", b.convert("bitcast", b.op("fadd", whole, ROUNDER), "i64"), bits_of(ROUNDER))


def _real(b: Builder, left: Register, right: Register) -> Register:
    """The words become the fraction of a real from 1 to 2. The difference is exact."""
    fraction = b.op("or", b.op("shl", b.op("and", left, _WORD), _BITS), b.op("and", right, _WORD))
    return b.op("fsub", b.convert("bitcast", b.op("or", fraction, bits_of(1.0)), "double"), 1 - 2.0**-53)


STEPS: dict[str, Lowering] = {
    "draw_seed": to_int,
    "draw_counter": _counter,
    "draw_high_word": lambda b, x: b.op("lshr", x, _BITS),
    "draw_key": _key,
    "draw_round": _round,
    "draw_real": _real,
}


def lowering(stream: int) -> Lowering:
    return lambda b, seed, counter: in_steps(lambda name, *operands: STEPS[name](b, *operands), stream, seed, counter)
