"""A record: values that are found by name.

    (record (mass 1) (k 2))   is   Record(("k", "mass"), (2.0, (1.0, NIL)))

It is a list under its sorted names, and has the shadow of that list. So a walk over values needs one case for it,
which goes on into the list, and a walk over shadows needs none. It is no tuple, so nothing that opens a pair opens it.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from vlad.syntax.data import NIL, items_of, packed


@dataclass(slots=True, unsafe_hash=True)
class Record:
    """`values` is the proper list of the fields, in the order of the sorted `names`. Nothing changes either."""

    names: tuple[str, ...]
    values: Any

    @staticmethod
    def of(fields: Mapping[str, Any]) -> Record:
        names = tuple(sorted(fields))
        return Record(names, packed([*[fields[name] for name in names], NIL]))

    def as_dict(self) -> dict[str, Any]:
        return dict(zip(self.names, items_of(self.values), strict=True))
