"""Whether two outputs of a GradBench function agree.

Keys and shapes must be the same. A real may be off by 1e-8 · (its expected size + a thousandth of the largest
in its field), or by 1e-11 in a field that is all zeros.
"""

from __future__ import annotations

from typing import Any

import numpy as np


def disagreement(got: Any, expected: Any, name: str = "the output") -> str | None:
    """The first difference, in words."""
    if isinstance(expected, dict):
        if not isinstance(got, dict) or got.keys() != expected.keys():
            return f"{name} should have the fields {', '.join(expected)}"
        return next(filter(None, (disagreement(got[key], expected[key], key) for key in expected)), None)
    wanted = np.asarray(expected, dtype=np.float64)
    try:
        reals = np.asarray(got, dtype=np.float64)
    except (TypeError, ValueError):
        return f"{name} is no array of reals"
    if reals.shape != wanted.shape:
        return f"{name} has the shape {reals.shape}, but should have {wanted.shape}"
    largest = np.abs(wanted).max(initial=0)
    is_close = np.abs(reals - wanted) <= (1e-8 * (np.abs(wanted) + largest / 1000) if largest else 1e-11)
    if is_close.all():
        return None
    place = int(is_close.argmin())
    return f"element {place} of {name} is {reals.flat[place]}, but should be {wanted.flat[place]}"
