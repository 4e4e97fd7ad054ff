"""Loading a program, and reaching its definitions."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any, Unpack

from vlad.api import locking, pickling
from vlad.api.options import Options, include_folders, settings_of
from vlad.api.procedure import converter, named
from vlad.api.session import Session
from vlad.driver.loader import decode
from vlad.driver.spelling import nearest
from vlad.syntax.source import Source, VladError
from vlad.values.representation import Value


class _NoAttribute(VladError, AttributeError):
    pass


class _NoItem(VladError, KeyError):
    pass


class Module:
    """The definitions of a program: `module["log-likelihood"]`, or `module.log_likelihood`."""

    # The instance's own dictionary holds the procedures found so far, so that finding one again costs nothing.
    __slots__ = ("__dict__", "__session", "__weakref__")

    def __init__(self, session: Session) -> None:
        self.__session = session

    def __getitem__(self, name: str) -> Any:
        session = self.__session
        if name not in self:
            raise _NoItem(_not_defined(name, list(self)))
        value = session.environment.user[name].value
        return named(session, name) if type(value) is list else converter(session).convert(value)

    def __getattr__(self, attribute: str) -> Any:
        names = {name.replace("-", "_"): name for name in self}
        name = attribute if attribute in self else names.get(attribute)
        if name is None:
            raise _NoAttribute(_not_defined(attribute, list(names)))
        if callable(found := self[name]):
            self.__session.dependents.add(self)
            self.__dict__[attribute] = found
        return found

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name in self.__session.environment.user

    def __iter__(self) -> Iterator[str]:
        return iter(list(self.__session.environment.user))

    def __dir__(self) -> list[str]:
        return [attribute for name in self if (attribute := name.replace("-", "_")).isidentifier()]

    def __repr__(self) -> str:
        names = list(self)
        return f"<vlad module: {' '.join(names[:8])}{' ...' * (len(names) > 8)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (pickling.dump_session(self.__session),)

    def _forget(self) -> None:
        self.__dict__.clear()


def evaluate(source: str, **options: Unpack[Options]) -> Any:
    """Run a program, and give the value of its last form."""
    session = Session(settings_of(options), include_folders(options))
    return converter(session).convert(_run(session, text_source(source)))


def loads(source: str, **options: Unpack[Options]) -> Module:
    """Run a program, and give its definitions."""
    session = Session(settings_of(options), include_folders(options))
    _run(session, text_source(source))
    return Module(session)


def load(path: str | os.PathLike[str], **options: Unpack[Options]) -> Module:
    """As `loads`, from a file."""
    session = Session(settings_of(options), include_folders(options))
    if not isinstance(path, str | os.PathLike):
        raise VladError(f"load needs the path of a file, but got a {type(path).__name__}")
    try:
        source = session.program.loader.open(os.fspath(path))
    except (OSError, ValueError) as error:
        hint = "; for a program's text, use loads" * os.fspath(path).lstrip().startswith(("(", ";"))
        raise VladError(f"cannot read {os.fspath(path)}: {getattr(error, 'strerror', error)}{hint}") from None
    _run(session, source)
    return Module(session)


def text_source(text: str, name: str = "<text>") -> Source:
    if not isinstance(text, str):
        raise VladError(f"a program's text must be a str, but is a {type(text).__name__}")
    return decode(name, text.encode("utf-8", "surrogatepass"))


def _run(session: Session, source: Source) -> Value:
    try:
        with locking.lock:
            return session.perform(session.program.loader.load(source))
    except VladError as error:
        raise error.with_traceback(None) from None


def _not_defined(name: object, names: list[str]) -> str:
    near = nearest(str(name), names)
    return f"the program does not define {name}" + (f"; did you mean {near}?" if near else "")


def _unpickled(package: bytes) -> Module:
    return Module(pickling.load_session(package))
