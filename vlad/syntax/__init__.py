"""Source text to the core language: reader, expander, closure conversion.

`expression(text)` gives one closed, closure-converted expression; `toplevel` has the forms of a whole program.
"""

from vlad.syntax.toplevel import expression

__all__ = ["expression"]
