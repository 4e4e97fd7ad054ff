"""vlad: a small functional language in which derivatives are first-class.

The API is imported when it is first used, so that the command line does not pay for it.
"""

from typing import TYPE_CHECKING, Any

from vlad.syntax.data import Symbol
from vlad.syntax.source import VladError

__all__ = [
    "Module",
    "Procedure",
    "Symbol",
    "VladError",
    "__version__",
    "evaluate",
    "grad",
    "hessian",
    "hvp",
    "jacobian",
    "load",
    "loads",
    "value_and_grad",
    "vmap",
]
__version__ = "0.1.0"

if TYPE_CHECKING:
    from vlad.api.module import Module, evaluate, load, loads
    from vlad.api.operators import grad, hessian, hvp, jacobian, value_and_grad, vmap
    from vlad.api.procedure import Procedure
else:

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module 'vlad' has no attribute {name!r}")
        from vlad.api import module, operators

        found = globals()[name] = getattr(module, name, None) or getattr(operators, name)
        return found

    def __dir__() -> list[str]:
        return __all__


def load_ipython_extension(shell: Any) -> None:
    """What `%load_ext vlad` calls."""
    from vlad.api.magic import register

    register(shell)
