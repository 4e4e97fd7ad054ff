"""A digest of all that an expression's compiled code depends on, found without compiling it.

That is the expression, and the value of every top-level name that it can reach, whichever file each came
from. The prelude and the compiler are covered by `cache`'s stamp, so the walk stays out of the library.
"""

from __future__ import annotations

import hashlib
from dataclasses import fields, is_dataclass
from typing import Any

from vlad.syntax.core import Global, Lambda
from vlad.syntax.data import Marker, Symbol, is_array
from vlad.syntax.source import Source, Span
from vlad.values import reflect
from vlad.values.environment import Environment


class Fingerprint:
    """`sources` and `lambdas` are in order of discovery, so one run's index means the same in the next."""

    def __init__(self, expr: Any, environment: Environment, into_library: bool = False) -> None:
        self.environment = environment
        self.into_library = into_library
        self.sources: dict[Source, int] = {}
        self.lambdas: list[Lambda] = []
        self.repeatable = True
        # By id, with each object kept alive so that no id is used twice.
        self._seen: dict[int, tuple[int, Any]] = {}
        self._pending: list[Any] = []
        self.digest = self.digest_of(expr)

    def digest_of(self, item: Any) -> str:
        """Of more that the code depends on, such as an assumption. Its spans must lie in the expression's `sources`."""
        self._seen, self._pending, words = {}, [item], []
        while self._pending:
            words.append(self._visit(self._pending.pop()))
        return hashlib.sha256("\n".join(words).encode("utf-8", "surrogatepass")).hexdigest()

    def _visit(self, item: Any) -> str:
        if type(item) is float:
            return item.hex()
        if type(item) is tuple and id(item) not in self._seen:
            self._seen[id(item)] = len(self._seen), item
            self._pending += item
            return str(len(item))
        if item is None or isinstance(item, float | int | str | Symbol | Marker):
            return f"{type(item).__name__} {getattr(item, 'name', item)!r}"
        if is_array(item):
            return f"array {item.shape} {hashlib.sha256(item.tobytes()).hexdigest()}"
        if isinstance(item, Span):
            index = self.sources.setdefault(item.source, len(self.sources))
            return f"span {index} {item.source.library} {item.start} {item.end}"
        if id(item) in self._seen:
            return f"again {self._seen[id(item)][0]}"
        self._seen[id(item)] = len(self._seen), item
        if is_dataclass(item):
            parts = [getattr(item, field.name) for field in fields(item)]
            if isinstance(item, Lambda):
                self.lambdas.append(item)
            elif isinstance(item, Global):
                home = self.environment.guests.get(item.span.source, self.environment)
                own = not item.span.source.library and item.name in home.user
                parts.append(self.environment.lookup(item) if own or self.into_library else None)
        elif isinstance(item, tuple):
            parts = list(item)
        else:
            item = reflect.describe(item)
            if isinstance(item, reflect.Foreign | reflect.Opaque):
                self.repeatable = False
                return "backpropagator"
            parts = list(item)
        self._pending += parts
        return f"{type(item).__name__} {len(parts)}"
