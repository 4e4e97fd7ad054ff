"""The rows of `scalar` on arrays, with NumPy's broadcasting and the results of `ieee` at the edges."""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import zip_longest
from typing import Any, Final

import numpy as np

from vlad.evaluator.arrays.layout import shape_list
from vlad.evaluator.run import Run
from vlad.primitives import ieee, powers
from vlad.primitives.scalar import SCALARS
from vlad.syntax.data import Array
from vlad.values import messages
from vlad.values.messages import Fault
from vlad.values.representation import Value
from vlad.values.sparse_tangents import dense, quietly


@quietly
def apply(run: Run, row: str, *operands: Value) -> Array:
    """At least one operand is an array, or the shadow of one."""
    operands = tuple([dense(operand) for operand in operands])
    size = _broadcast_size(*operands) if len(operands) == 2 else max(map(np.size, operands))
    if row in _WHOLE_ARRAY:
        run.allot(size)
        result: Array = _WHOLE_ARRAY[row](*operands)
    else:
        run.allot(size, work=size * _CALL_WORK)
        result = np.frompyfunc(SCALARS[row].evaluate, len(operands), 1)(*operands).astype(np.float64)
    return result


def _broadcast_size(x: Value, y: Value) -> int:
    if type(x) is float or type(y) is float or x.shape == y.shape:
        return int(y.size if type(x) is float else x.size)
    axes = list(zip_longest(reversed(x.shape), reversed(y.shape), fillvalue=1))
    if any(m != n and 1 not in (m, n) for m, n in axes):
        raise Fault(messages.no_broadcast(shape_list(x), shape_list(y)))
    return int(math.prod([n if m == 1 else m for m, n in axes]))


def _scale(x: Value, y: Value) -> Any:
    product = x * y
    product[(x == 0.0) | (y == 0.0)] = 0.0
    return product


def _product(x: Value, y: Value, plain: Any) -> Any:
    if not np.isinf(plain).any():
        return plain + 0.0
    return np.where(np.isinf(plain) & (np.minimum(np.abs(x), np.abs(y)) < 1 / ieee.VAST), np.nan, plain + 0.0)


def _is_marked(t: Value) -> Any:
    return np.abs(t).view(np.int64) == np.float64(ieee.POLE).view(np.int64)


def _push(partial: Value, gauge: Value, t: Value) -> Any:
    product = np.multiply(partial, t)
    if (is_finite := math.isfinite(product.sum())) and product.all():
        return product
    is_vast = ~(np.abs(gauge) <= ieee.VAST)
    if is_finite:
        return np.where(t == 0.0, t, np.where((partial == 0.0) & ~is_vast, ieee.ABSENT, product + 0.0))
    is_pole = (gauge == 0.0) & ~np.isfinite(partial)
    flat = np.where(is_vast, np.where(_is_marked(t), t, 0.0), np.where(product == 0.0, ieee.ABSENT, product))
    moved = np.where(partial == 0.0, flat, np.where(is_pole & (t == t), ieee.POLE, _product(partial, t, product)))
    return np.where(t == 0.0, np.where(is_pole & ~np.signbit(t), np.nan, t), moved)


def _pull(partial: Value, gauge: Value, t: Value) -> Any:
    product = np.multiply(partial, t)
    if math.isfinite(product.sum()):
        return product if product.all() else np.where(t == 0.0, t, product + 0.0)
    is_lost = ~(np.abs(gauge) <= ieee.VAST) & ~np.isfinite(t) & ~_is_marked(t)
    passed = np.where(partial == 0.0, np.where(is_lost, np.nan, 0.0), _product(partial, t, product))
    is_unknown = (gauge == 0.0) & ~np.isfinite(partial) & ~np.signbit(t)
    return np.where(t == 0.0, np.where(is_unknown, ieee.POLE, t), passed)


def _broadcasting(step: Callable[..., Any]) -> Callable[..., Any]:
    """The gauge may be the only array among the operands."""
    return lambda *operands: np.broadcast_to(step(*operands), np.broadcast_shapes(*map(np.shape, operands)))


def _cbrt(x: Array) -> Any:
    root = np.cbrt(x)
    step = (root - x / (root * root)) / 3.0
    return np.where(np.isnan(step), root, root - step)


def _small_power(x: Array, y: float) -> Any:
    root = None
    if y % 1.0:
        x, root = np.abs(x), np.sqrt(np.where(x == -np.inf, np.inf, x + 0.0))
    if abs(y) <= 1.0:
        alone = x if root is None else root
        return alone.copy() if y > 0.0 else 1.0 / alone
    first, second = powers.last_factors(np.multiply, x, root, int(abs(y)))
    if y > 0.0:
        return first * second
    scale = np.where(np.abs(x) > 1.0, 1 / powers.SCALE, powers.SCALE)
    return scale / (first * scale * second)


def _power(x: Value, y: Value) -> Any:
    if type(y) is float:
        return _small_power(x, y) if y in powers.SMALL else np.float_power(x, y)
    x, y = np.broadcast_arrays(x, y)
    power = np.float_power(x, y)
    for exponent in powers.SMALL.intersection(np.unique(y[2 * y == np.rint(2 * y)]).tolist()):
        where = y == exponent
        power[where] = _small_power(x[where], exponent)
    return power


def _atan_slope(x: Array) -> Any:
    square = x * x
    return np.where(square > 1e300, np.square(1.0 / x), 1.0 / (square + 1.0))


def _sigmoid(x: Array) -> Any:
    decay = np.exp(-np.abs(x))
    return np.where(x < 0.0, decay, 1.0) / (decay + 1.0)


def _tanh_slope(x: Array) -> Any:
    decay = np.exp(np.abs(x) * -2.0)
    return decay * 4.0 / np.square(decay + 1.0)


# A row that is not here is called on each element, which costs about this many elements of one that is.
_CALL_WORK: Final = 100
_WHOLE_ARRAY: Final[dict[str, Callable[..., Any]]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "%negate": np.negative,
    "%reciprocal": np.reciprocal,
    "%square": np.square,
    "abs": np.abs,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "log": np.log,
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "%atan2": np.arctan2,
    "sinh": np.sinh,
    "cosh": np.cosh,
    "tanh": np.tanh,
    "asinh": np.arcsinh,
    "acosh": np.arccosh,
    "atanh": np.arctanh,
    "cbrt": _cbrt,
    "expt": _power,
    "log1p": np.log1p,
    "expm1": np.expm1,
    "sigmoid": _sigmoid,
    "logaddexp": np.logaddexp,
    "hypot": np.hypot,
    "floor": np.floor,
    "ceiling": np.ceil,
    "round": np.rint,
    "modulo": lambda x, y: x - y * np.floor(x / y),
    "quotient": lambda x, y: np.trunc(x / y),
    "min": lambda x, y: np.where((x <= y) | (x != x), x, y),
    "max": lambda x, y: np.where((x >= y) | (x != x), x, y),
    "%scale": _scale,
    "%push": _broadcasting(_push),
    "%pull": _broadcasting(_pull),
    "%unless-wiped": lambda partial, t: np.where((t == 0.0) & ~np.signbit(t) & ~np.isfinite(partial), 0.0, partial),
    "%share": lambda partial, t: np.where(partial == 0.0, ieee.ABSENT, _pull(partial, 1.0, t)),
    "%with-zero": lambda x, zero: np.where(x == 0.0, zero, x),
    "%ratio": lambda x, y: np.where(y == 0.0, 0.0, x / y),
    "%length": np.sqrt,
    "%sign": np.sign,
    "%tie": lambda x, y: (x == y).astype(np.float64),
    "%wins": lambda x, y: np.where(y == y, x == y, y),
    "%gap": lambda x, y: np.where(x == y, 0.0, x - y),
    "%lesser-exp": lambda x, y: np.where(x == y, 0.0, np.exp(x - y)),
    "%stand-in": lambda x, y: np.broadcast_arrays(x, y)[0].copy(),
    "%one-minus-square": SCALARS["%one-minus-square"].evaluate,
    "%atan-slope": _atan_slope,
    "%tanh-slope": _tanh_slope,
    "%sigmoid-slope": lambda x: 0.25 * _tanh_slope(0.5 * x),
}
