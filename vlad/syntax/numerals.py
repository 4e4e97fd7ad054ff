"""How a real is spelled, in source text and on standard input."""

from __future__ import annotations

import math
import re

_DECIMAL = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
_RATIO = re.compile(r"([+-]?)([0-9a-f]+)(?:/([0-9a-f]+))?")
_RADIXES = {"#x": 16, "#d": 10, "#o": 8, "#b": 2}
_SPECIALS = {"+inf.0": math.inf, "-inf.0": -math.inf, "+nan.0": math.nan, "-nan.0": math.nan}


def parse_real(token: str) -> float | None:
    """The real that `token` spells, or None. A ratio over zero spells nothing."""
    if _DECIMAL.fullmatch(token):
        return float(token)
    token = token.lower()
    if token in _SPECIALS:
        return _SPECIALS[token]
    radix = 10
    if token[:2] in _RADIXES:
        radix, token = _RADIXES[token[:2]], token[2:]
    ratio = _RATIO.fullmatch(token)
    if ratio is None:
        return None
    try:
        size = int(ratio[2], radix) / int(ratio[3] or "1", radix)
    except OverflowError:
        size = math.inf
    except (ValueError, ZeroDivisionError):
        return None
    return -size if ratio[1] == "-" else size
