"""Top-level definitions. They bind late, and the library keeps seeing its own."""

from __future__ import annotations

from typing import Any, NamedTuple, Protocol

from vlad.syntax.core import Global
from vlad.syntax.source import Source


class Definition(NamedTuple):
    """A top-level value, and how a call by name counts its written arguments.

    With `counts`, any other number of them is an error. With `listed`, the call goes to that procedure
    instead, with the arguments as one proper list.
    """

    value: Any
    counts: tuple[int, ...] | None = None
    listed: Any = None


class Lookup(Protocol):
    def __call__(self, name: str, from_library: bool = False) -> Definition | None: ...


class Environment:
    """`library` finds a primitive or a prelude name. `version` changes whenever a user's name does."""

    def __init__(self, library: Lookup) -> None:
        self.library = library
        self.user: dict[str, Definition] = {}
        self.version = 0
        # The texts of other programs whose procedures have been passed to this one. Their names stay their own.
        self.guests: dict[Source, Environment] = {}

    def lookup(self, reference: Global) -> Definition | None:
        name = reference.name
        if reference.span.source.library:
            return self.library(name, from_library=True)
        home = self.guests.get(reference.span.source, self)
        return home.user.get(name) or (None if name.startswith("%") else self.library(name))

    def define(self, name: str, definition: Definition) -> None:
        self.user[name] = definition
        self.version += 1

    def restore(self, saved: dict[str, Definition]) -> None:
        """Go back to an earlier copy of `user`."""
        self.user = dict(saved)
        self.version += 1
