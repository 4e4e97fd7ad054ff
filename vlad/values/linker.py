"""Late binding at no cost to a running program.

No definition changes while an expression runs, so translated code takes the value of each top-level name as
a constant: `+` becomes an addition, and a small procedure is written in line. The linker notes which code
relied on which name, and before the next expression discards the code whose names have changed.
"""

from __future__ import annotations

from weakref import WeakSet, WeakValueDictionary

from vlad.syntax.core import Global, Lambda
from vlad.values.environment import Definition, Environment
from vlad.values.representation import LinkedCode, SourceCode


class Linker:
    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        self._version = environment.version
        # Until arithmetic meets an array it is translated for reals alone, and the code that relies on that is noted.
        self.arrays_allowed = False
        self.for_reals_alone: WeakSet[LinkedCode] = WeakSet()
        self._relied_on: dict[str, tuple[Definition | None, WeakSet[LinkedCode]]] = {}

    def resolve(self, reference: Global, user: LinkedCode) -> Definition | None:
        if not reference.span.source.library:
            name = reference.name
            if name not in self._relied_on:
                self._relied_on[name] = self._environment.user.get(name), WeakSet()
            self._relied_on[name][1].add(user)
        return self._environment.lookup(reference)

    def allow_arrays(self) -> None:
        self.arrays_allowed = True
        for code in list(self.for_reals_alone):
            code.forget()
        self.for_reals_alone.clear()

    def discard_stale_code(self) -> None:
        if self._version == self._environment.version:
            return
        for name, (definition, users) in list(self._relied_on.items()):
            if self._environment.user.get(name) is not definition:
                for code in list(users):
                    code.forget()
                del self._relied_on[name]
        self._version = self._environment.version


# Each value keeps its key's object alive, so an id is not reused while it is here.
_linkers: WeakValueDictionary[int, Linker] = WeakValueDictionary()
_codes: WeakValueDictionary[int, SourceCode] = WeakValueDictionary()


def linker_of(environment: Environment) -> Linker:
    """Machines that share an environment share their code."""
    return _linkers.setdefault(id(environment), Linker(environment))


def code_of(source: Lambda, linker: Linker | None) -> SourceCode:
    """The one code of a lambda. Made with no linker, it takes that of the first machine to run it."""
    code = _codes.get(id(source))
    if code is None or (linker is not None and code.linker not in (None, linker)):
        code = _codes[id(source)] = SourceCode(source, linker)
    return code
