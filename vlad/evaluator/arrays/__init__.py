"""Arrays in the evaluator.

`expansions`, `loops` and `rules` write steps, and never import NumPy: a procedure such as `dot` has an array
case that a program on lists must not pay for. The steps name functions of the other modules, as in
"layout.take", and each of those modules is imported when a step first calls into it.
"""

from __future__ import annotations

from typing import Final

from vlad.lazy import LazyModule

KERNELS: Final = {
    **{module: LazyModule(f"{__name__}.{module}") for module in ("coefficients", "elementwise", "layout", "linalg")},
    "scattered": LazyModule("vlad.values.sparse_tangents"),
}
