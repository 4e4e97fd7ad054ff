"""Every problem. Each module of this folder that has a list `PROBLEMS` adds its own."""

from __future__ import annotations

import importlib
import pkgutil
from pathlib import Path

from .problem import Problem


def problems() -> list[Problem]:
    names = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])]
    modules = [importlib.import_module(f".{name}", __package__) for name in names if not name.startswith(("_", "test"))]
    return [problem for module in modules for problem in getattr(module, "PROBLEMS", ())]
