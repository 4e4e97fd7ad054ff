"""A module that is imported when it is first used, so that a program without arrays never loads NumPy."""

from __future__ import annotations

from importlib import import_module
from typing import Any

from vlad.recursion import UNLIMITED, with_limit


class LazyModule:
    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        # Importing recurses, which is no part of the program's depth.
        function = getattr(with_limit(UNLIMITED, lambda: import_module(self._module)), name)
        setattr(self, name, function)
        return function
