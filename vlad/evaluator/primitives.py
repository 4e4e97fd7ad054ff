"""The primitives as values. What each one does is in `expansions`."""

from __future__ import annotations

from functools import cache

from vlad.evaluator.values import PrimitiveCode, Procedure


@cache
def primitive(name: str) -> Procedure:
    """The procedure for one of `PRIMITIVE_NAMES`."""
    return [PrimitiveCode(name)]
