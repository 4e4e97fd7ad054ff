"""Arrays in the evaluator.

`expansions`, `loops` and `rules` write steps, and never import NumPy: a procedure such as `dot` has an array
case that a program on lists must not pay for. The steps name functions of the other modules, as in
"layout.take", and each of those modules is imported when a step first calls into it.
"""

from __future__ import annotations

from importlib import import_module
from typing import Any, Final

from vlad.headroom import UNLIMITED, with_limit


class _OnFirstUse:
    def __init__(self, module: str) -> None:
        self._module = f"{__name__}.{module}"

    def __getattr__(self, name: str) -> Any:
        # Importing recurses, which is no part of the program's depth.
        function = getattr(with_limit(UNLIMITED, lambda: import_module(self._module)), name)
        setattr(self, name, function)
        return function


_MODULES: Final = ("coefficients", "elementwise", "layout", "linalg", "scattered")
KERNELS: Final = {module: _OnFirstUse(module) for module in _MODULES}
