"""The rows of `scalar` on arrays, with NumPy's broadcasting and the results of `ieee` at the edges."""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import zip_longest
from typing import Any, Final

import numpy as np

from vlad.evaluator.arrays.layout import shape_list
from vlad.evaluator.run import Run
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
    size = _broadcast_size(*operands) if len(operands) == 2 else operands[0].size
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


def _atan_slope(x: Array) -> Any:
    square = x * x
    return np.where(square > 1e300, np.square(1.0 / x), 1.0 / (square + 1.0))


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
    "cbrt": np.cbrt,
    # np.power takes a square root for the exponent 0.5, which differs from pow at -0.0 and -inf.
    "expt": np.float_power,
    "log1p": np.log1p,
    "expm1": np.expm1,
    "hypot": np.hypot,
    "floor": np.floor,
    "ceiling": np.ceil,
    "round": np.rint,
    "modulo": lambda x, y: x - y * np.floor(x / y),
    "quotient": lambda x, y: np.trunc(x / y),
    "min": lambda x, y: np.where((x <= y) | (x != x), x, y),
    "max": lambda x, y: np.where((x >= y) | (x != x), x, y),
    "%scale": _scale,
    "%ratio": lambda x, y: np.where(y == 0.0, 0.0, x / y),
    "%length": np.sqrt,
    "%sign": lambda x: (x > 0.0).astype(np.float64) - (x < 0.0),
    "%tie": lambda x, y: (x == y).astype(np.float64),
    "%stand-in": lambda x, y: np.broadcast_arrays(x, y)[0].copy(),
    "%one-minus-square": SCALARS["%one-minus-square"].evaluate,
    "%atan-slope": _atan_slope,
    "%tanh-slope": _tanh_slope,
}
