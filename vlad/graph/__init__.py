"""Expression graphs, built with Python's operators, and differentiable functions cut from them.

The design is that of Damo, by Covert, Gou, Gangopadhyay and Devaraj.
"""

from __future__ import annotations

import os

from vlad.graph.function import MathFunction
from vlad.graph.nodes import GraphError, MathConstant, MathVariable, binary, unary
from vlad.syntax.data import Array

__all__ = [
    "MathConstant",
    "MathFunction",
    "MathVariable",
    "acos",
    "asin",
    "atan",
    "atan2",
    "ceil",
    "cos",
    "cosh",
    "erf",
    "erfc",
    "exp",
    "expm1",
    "floor",
    "from_csv",
    "hypot",
    "lgamma",
    "log",
    "log1p",
    "maximum",
    "minimum",
    "sigmoid",
    "sin",
    "sinh",
    "sqrt",
    "tan",
    "tanh",
]

acos, asin, atan, cos, sin, tan = map(unary, ("acos", "asin", "atan", "cos", "sin", "tan"))
cosh, sinh, tanh, sigmoid = map(unary, ("cosh", "sinh", "tanh", "sigmoid"))
exp, expm1, log, log1p, sqrt = map(unary, ("exp", "expm1", "log", "log1p", "sqrt"))
erf, erfc, lgamma, ceil, floor = map(unary, ("erf", "erfc", "lgamma", "ceil", "floor"))
atan2, hypot, maximum, minimum = map(binary, ("atan2", "hypot", "maximum", "minimum"))


def from_csv(path: str | os.PathLike[str], column: str | None = None) -> Array:
    """The matrix of a file's rows without its header, or else the column that has the header `column`."""
    from vlad.values.csv.reading import csv_file

    if not isinstance(path, str | os.PathLike):
        raise GraphError(f"from_csv needs the path of a file, but got a {type(path).__name__}")
    if not isinstance(column, str | None):
        raise GraphError(f"from_csv needs a header as its column, but got a {type(column).__name__}")
    return csv_file(os.fspath(path)).reals(column).copy()


def __dir__() -> list[str]:
    return __all__
