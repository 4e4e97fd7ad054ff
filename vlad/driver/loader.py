"""Files to top-level forms. A whole program, includes and all, is read and expanded before any of it runs."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import TypeAlias

from vlad.driver.library import is_internal, library_at, library_index
from vlad.folders import prelude_folder
from vlad.syntax.reader import Syntax, read
from vlad.syntax.source import Source, Span, VladError
from vlad.syntax.toplevel import (
    YIELDING,
    Declare,
    Define,
    Expression,
    Include,
    claimed_keywords,
    expand,
    spliced,
    with_expectations,
)

Form: TypeAlias = Define | Declare | Expression


def decode(name: str, content: bytes, first_line: int = 1) -> Source:
    """UTF-8, with or without a BOM, and with any kind of line end."""
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        # NUL marks the place. It is valid UTF-8, but UTF-16 and binary files are all that have it.
        text = error.object[: error.start].decode() + "\0"
    text, nul, _ = text.replace("\r\n", "\n").replace("\r", "\n").partition("\0")
    source = Source(name, text, first_line=first_line)
    if nul:
        raise VladError(f"{name} is not UTF-8 text; save it as UTF-8", Span(source, len(text), len(text)))
    return source


class Loader:
    """Remembers the files that it has loaded, and the names that they define."""

    def __init__(self, include_folders: Sequence[str] = ()) -> None:
        self.include_folders = tuple(include_folders)
        self.defined: set[str] = set()
        self._loaded: set[str] = set()
        self._paths: dict[Source, str] = {}

    def copy(self) -> Loader:
        copy = Loader(self.include_folders)
        copy.defined, copy._loaded, copy._paths = set(self.defined), set(self._loaded), dict(self._paths)
        return copy

    def open(self, path: str) -> Source:
        """The text of a file, which from now on counts as loaded. May raise OSError."""
        with open(path, "rb") as file:
            source = decode(path, file.read())
        self._loaded.add(os.path.realpath(path))
        self._paths[source] = path
        return source

    def load(self, source: Source) -> list[Form]:
        """The forms of a program in order, with those of each include in its place."""
        return self.expand(_written_forms(source), source)

    def expand(self, written: list[Syntax], home: Source) -> list[Form]:
        """The same, from forms that are already read. Their includes are sought beside `home`."""
        self.foresee(written, home)
        forms: list[Form] = []
        pending: list[tuple[Syntax | Form | Include, Source]] = [(syntax, home) for syntax in reversed(written)]
        while pending:
            item, home = pending.pop()
            if isinstance(item, Syntax):
                pending += [(form, home) for form in reversed(expand(item, self.defined))]
            elif not isinstance(item, Include):
                forms.append(item)
            else:
                pending += [(syntax, syntax.source) for syntax in reversed(self._include(item, self._paths.get(home)))]
        return forms

    def foresee(self, written: list[Syntax], home: Source) -> None:
        """Note the keywords that these forms or their includes will define. Their errors wait for `expand`."""
        pending, seen = [(written, self._paths.get(home))], set(self._loaded)
        while pending:
            forms, including = pending.pop()
            self.defined |= claimed_keywords(forms)
            for form in spliced(forms):
                if form.head == "include" and isinstance(name := form.items[-1].value, str):
                    with suppress(VladError, OSError):
                        path = self._find(Include(name, form.span), including)
                        if os.path.realpath(path) not in seen and not library_at(path):
                            seen.add(os.path.realpath(path))
                            pending.append((_forms_that_may_claim(path), path))

    def _include(self, include: Include, including: str | None) -> list[Syntax]:
        path = self._find(include, including)
        if os.path.realpath(path) in self._loaded:
            return []
        if library := library_at(path):
            # Its helpers are loaded on first use, as the prelude's are.
            self._loaded.add(os.path.realpath(path))
            return [form for name, span in library_index(library).items() if name[0] != "%" for form in read(*span)]
        try:
            return _written_forms(self.open(path))
        except OSError as error:
            raise VladError(f"cannot read the include {path}: {error.strerror}", include.span) from None

    def _find(self, include: Include, including: str | None) -> str:
        beside = [] if including is None else [os.path.dirname(including)]
        folders = [*beside, *self.include_folders, "", prelude_folder()]
        itself = None if including is None else os.path.realpath(including)
        for folder in folders:
            for name in (include.name + ".vlad", include.name):
                path = os.path.join(folder, name)
                if os.path.isfile(path) and os.path.realpath(path) != itself and not is_internal(path):
                    return path
        searched = ", ".join(dict.fromkeys(map(os.path.abspath, folders)))
        raise VladError(f'cannot find the include "{include.name}"; searched {searched}', include.span)


def _written_forms(source: Source) -> list[Syntax]:
    return [form for form, _ in with_expectations(read(source))]


def _forms_that_may_claim(path: str) -> list[Syntax]:
    """A large file of data is spared a second parse."""
    with open(path, "rb") as file:
        source = decode(path, file.read())
    return read(source) if any(word in source.text for word in ("include", *YIELDING)) else []
