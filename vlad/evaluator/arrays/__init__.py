"""Arrays in the evaluator.

`expansions`, `loops`, `partials` and `taylor_arithmetic` write steps, and never import NumPy: a procedure such as
`dot` has an array case that a program on lists must not pay for. The steps name functions of the other modules, as in
"layout.take", and each of those modules is imported when a step first calls into it.
"""

from __future__ import annotations

from enum import Enum
from typing import Final

from vlad.lazy import LazyModule

MODULES: Final = {
    name: LazyModule(f"{__name__}.{name}") for name in ("coefficients", "elementwise", "kernels", "layout", "linalg")
}


class Kernel(Enum):
    """The NumPy functions that a derivative can pass through. Each has a row in `partials` and `taylor_arithmetic`.

    `blamed_as` is what `--debug-nan` calls one. It is None for one that only moves elements or only serves derivatives.
    """

    TAKE = "layout.take", None
    PUT = "layout.put", None
    REPLACE = "layout.replace", None
    APPEND = "layout.append", None
    STACK = "layout.stack", None
    UNSTACK = "layout.unstack", None
    BY_ORDER = "layout.by_order", None
    BY_ITEM = "layout.by_item", None
    RESHAPE = "layout.reshape", None
    TRANSPOSE = "layout.transpose", None
    CONFORM = "layout.conform", "a sum"
    GREATEST = "layout.greatest", "an extreme"
    PICKED = "coefficients.picked", None
    PRODUCT = "linalg.product", "a matrix product"
    GUARDED_PRODUCT = "linalg.guarded_product", None

    def __init__(self, function: str, blamed_as: str | None) -> None:
        self.function = function
        self.blamed_as = blamed_as
