"""vlad: a small functional language in which derivatives are first-class.

The API is imported when it is first used, so that the command line does not pay for it.
"""

# Not even `typing` is imported: until `__main__` has begun, Ctrl-C gives a traceback.
TYPE_CHECKING = False

__all__ = [
    "Module",
    "NumericalError",
    "PerformanceWarning",
    "Procedure",
    "Symbol",
    "VladError",
    "__version__",
    "evaluate",
    "explain",
    "grad",
    "hessian",
    "hvp",
    "jacobian",
    "load",
    "loads",
    "record",
    "value_and_grad",
    "vmap",
]
__version__ = "0.1.0"
_HOMES = ("syntax.data", "syntax.source", "api.warning", "api.module", "api.operators", "api.procedure", "api.frames")

if TYPE_CHECKING:
    from typing import Any

    from vlad.api.frames import record
    from vlad.api.module import Module, evaluate, load, loads
    from vlad.api.operators import grad, hessian, hvp, jacobian, value_and_grad, vmap
    from vlad.api.procedure import Procedure, explain
    from vlad.api.warning import PerformanceWarning
    from vlad.syntax.data import Symbol
    from vlad.syntax.source import NumericalError, VladError
else:

    def __getattr__(name: str) -> "Any":
        if name not in __all__:
            raise AttributeError(f"module 'vlad' has no attribute {name!r}")
        from importlib import import_module

        homes = (import_module(f"vlad.{home}") for home in _HOMES)
        found = globals()[name] = next(getattr(home, name) for home in homes if hasattr(home, name))
        return found

    def __dir__() -> list[str]:
        return __all__


def load_ipython_extension(shell: "Any") -> None:
    """What `%load_ext vlad` calls."""
    from vlad.api.magic import register

    register(shell)
