"""Executables on disk, so that a second run skips the analysis and LLVM.

An entry is a checksum, then a pickle. Its name covers the program, the options, the assumptions that are disabled,
vlad's own files, LLVM and the CPU. It is written under another name and then renamed, so no reader sees half of one.
The cache is disposable: an entry that cannot be read is rebuilt, and one that cannot be written is done without.
"""

from __future__ import annotations

import contextlib
import hashlib
import io
import os
import pickle
import sys
import threading
from collections.abc import Hashable, Iterable
from functools import cache
from pathlib import Path
from typing import Any, Literal, TypeAlias, assert_never

from vlad.compiler.fingerprint import Fingerprint
from vlad.flow.call_pattern import Application
from vlad.folders import package_folder, prelude_folder
from vlad.native import llvm
from vlad.native.host.executable import Executable
from vlad.recursion import with_limit
from vlad.syntax import core
from vlad.syntax.core import Expr, Lambda
from vlad.syntax.data import NIL, VOID, Marker, Symbol
from vlad.syntax.source import Source
from vlad.values.environment import Environment

# The objects that an entry names and does not hold, since each must come back as the very same object.
_Form: TypeAlias = Literal["source", "returned", "symbol", "marker"]

MOST_ENTRIES = 2000
_SUFFIX = ".vladc"
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def folder() -> Path | None:
    """None for a user who has no home folder."""
    if chosen := os.environ.get("VLAD_CACHE_DIR"):
        return Path(chosen)
    import platformdirs

    try:
        usual = platformdirs.user_cache_path("vlad")
    except (KeyError, OSError, RuntimeError):
        return None
    # Some versions of platformdirs leave the ~ that they could not expand.
    return usual if usual.is_absolute() else None


@cache
def _stamp() -> str:
    """A digest of all that compiled code depends on, besides the program: any file of vlad may change it."""
    digest = hashlib.sha256(f"{sys.version} {llvm.target()}".encode())
    for root, suffixes in (package_folder(), (".py", ".ll")), (prelude_folder(), (".vlad",)):
        for place, folders, names in os.walk(root):
            folders[:] = sorted(set(folders) - {"__pycache__"})
            for path in [Path(place, name) for name in sorted(names) if name.endswith(suffixes)]:
                digest.update(f"\0{path.relative_to(root)}\0".encode() + path.read_bytes())
    return digest.hexdigest()


class Entry:
    def __init__(
        self,
        place: Path,
        expr: Expr | Application,
        environment: Environment,
        options: tuple[object, ...],
        disabled: Iterable[Hashable],
    ) -> None:
        """Beside the `disabled` assumptions, the `repr` of the `options` must say all that the code depends on."""
        self.fingerprint = Fingerprint(expr, environment)
        # This walk is slower, and only a result that holds closures needs it.
        self.reachable_lambdas = cache(lambda: Fingerprint(expr, environment, into_library=True).lambdas)
        without = sorted(map(self.fingerprint.digest_of, disabled))
        self._name = hashlib.sha256(f"{_stamp()} {options!r} {self.fingerprint.digest} {without}".encode()).hexdigest()
        self._path = place / (self._name + _SUFFIX)

    def _checksum(self, payload: bytes) -> bytes:
        return hashlib.sha256(self._name.encode() + payload).digest()

    def read(self) -> Executable | None:
        try:
            content = self._path.read_bytes()
        except OSError:
            return None
        payload = content[_CHECKSUM_BYTES:]
        if not self.fingerprint.repeatable or content[:_CHECKSUM_BYTES] != self._checksum(payload):
            return None
        unpickler = _Unpickler(io.BytesIO(payload))
        unpickler.entry = self
        executable: Executable = unpickler.load()
        return executable

    def write(self, executable: Executable, returned: set[Lambda]) -> None:
        """`returned` are the lambdas of closures in the result, which must come back as the same objects."""
        if not self.fingerprint.repeatable:
            return
        payload = io.BytesIO()
        pickler = _Pickler(payload)
        pickler.sources = self.fingerprint.sources
        lambdas = self.reachable_lambdas() if returned else ()
        pickler.returned = {code: index for index, code in enumerate(lambdas) if code in returned}
        try:
            # Pickling recurses on the C stack, so a value that is too deep for it goes uncached.
            with_limit(2000, lambda: pickler.dump(executable))
        except RecursionError:
            return
        partial = self._path.with_suffix(f".{os.getpid()}-{threading.get_ident()}.partial{_SUFFIX}")
        with contextlib.suppress(OSError):
            try:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                partial.write_bytes(self._checksum(payload.getvalue()) + payload.getvalue())
                partial.replace(self._path)
            finally:
                partial.unlink(missing_ok=True)
            _drop_oldest(self._path.parent)


def _drop_oldest(place: Path) -> None:
    entries = list(place.glob("*" + _SUFFIX))
    if len(entries) > MOST_ENTRIES:
        for entry in sorted(entries, key=lambda path: path.stat().st_mtime)[: MOST_ENTRIES // 4]:
            entry.unlink(missing_ok=True)


class _Pickler(pickle.Pickler):
    sources: dict[Source, int]
    returned: dict[Lambda, int]

    def persistent_id(self, item: Any) -> tuple[_Form, Any] | None:
        if isinstance(item, Source):
            return "source", self.sources.get(item)
        if isinstance(item, Lambda) and item in self.returned:
            return "returned", self.returned[item]
        if isinstance(item, Symbol):
            return "symbol", item.name
        return ("marker", item is NIL) if isinstance(item, Marker) else None

    def reducer_override(self, item: Any) -> Any:
        if isinstance(item, Lambda):
            # Any other lambda is only ever named in output or in a message.
            return Lambda, (item.name, item.parameter, item.count, core.Literal(VOID), item.span, item.captured)
        return NotImplemented


class _Unpickler(pickle.Unpickler):
    entry: Entry

    def persistent_load(self, identity: tuple[_Form, Any]) -> Any:
        form, key = identity
        match form:
            case "source":
                return None if key is None else list(self.entry.fingerprint.sources)[key]
            case "returned":
                return self.entry.reachable_lambdas()[key]
            case "symbol":
                return Symbol(key)
            case "marker":
                return NIL if key else VOID
        assert_never(form)
