"""Results that are found once for a function of the IR, and last as long as it does."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Generic, TypeVar

from vlad.ir import nodes as ir

Result = TypeVar("Result")


class Cache(Generic[Result]):
    """For results that depend on a key, or that a recursion must see before they are complete."""

    def of(self, function: ir.Function) -> dict[Hashable, Result]:
        results: dict[Hashable, Result] = function.caches.setdefault(self, {})
        return results


def cached(analyse: Callable[[ir.Function], Result]) -> Callable[[ir.Function], Result]:
    """For an analysis of one finished function."""

    @wraps(analyse)
    def once(function: ir.Function) -> Result:
        if analyse not in function.caches:
            function.caches[analyse] = analyse(function)
        result: Result = function.caches[analyse]
        return result

    return once
