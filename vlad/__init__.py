"""vlad: a small functional language in which derivatives are first-class."""

from vlad.syntax.source import VladError

__all__ = ["VladError", "__version__"]
__version__ = "0.1.0"
