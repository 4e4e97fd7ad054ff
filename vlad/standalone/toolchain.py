"""The C compiler, which compiles the host and links it with the compiled units.

It works in a folder of its own, on files of fixed names, so no name or path of a program is ever part of its command.
"""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from vlad.driver.tiering import Settings
from vlad.native import llvm
from vlad.native.abi import OptLevel
from vlad.recursion import UNLIMITED, with_limit
from vlad.standalone.constants import constants_header
from vlad.standalone.description import POOL_FILE, describe
from vlad.standalone.units import Units
from vlad.syntax.source import VladError

_HOST = Path(__file__).parent / "host"
_USUAL = ("cc", "gcc", "clang")
_FLAGS = ("-std=gnu11", "-O2", "-fPIC", "-pthread")
_USUAL_LAPACK = ("-llapack", "-lblas")
_LINES_SHOWN = 12


def find_compiler() -> list[str]:
    """The words that start the C compiler's command."""
    chosen = os.environ.get("CC", "").strip()
    for name, *options in [_words_of("CC")] if chosen else [[name] for name in _USUAL]:
        if path := shutil.which(name):
            return [os.path.abspath(path), *options, *_FLAGS, *_words_of("CFLAGS")]
    missing = f"CC is {chosen}, which was not found" if chosen else f"none of {', '.join(_USUAL)} is on the PATH"
    raise VladError(f"vlad build needs a C compiler, but {missing}; install gcc or clang, or set CC to one")


def _words_of(variable: str) -> list[str]:
    try:
        return shlex.split(os.environ.get(variable, ""))
    except ValueError as error:
        raise VladError(f"cannot run the C compiler as {variable} says: {error}") from None


def link(compiler: list[str], units: Units, settings: Settings, output: Path, functions: str | None = None) -> None:
    """Make an executable or, given the C of its `functions`, a library."""
    objects = [code for unit in units.linked for version in unit.versions for code in version.executable.objects]
    objects.append(llvm.object_code((_HOST / "stack.ll").read_text(encoding="utf-8"), OptLevel.NONE, units.target.cpu))
    files = {f"unit{number}.o": code for number, code in enumerate(objects)}
    files["program.c"] = (with_limit(UNLIMITED, lambda: describe(units, settings)) + (functions or "")).encode()
    host = ["executable.c"] if functions is None else ["library.c", "-shared"]
    command = [*compiler, *host, *files, "-o", "built", "-lm"]
    if units.target.library:
        command += ["-DWITH_LAPACK", *(_words_of("LAPACK_LIBS") or _USUAL_LAPACK), "-ldl"]
    files |= {POOL_FILE: bytes(units.pool.data), "constants.h": constants_header().encode()}
    files |= {path.name: path.read_bytes() for path in _HOST.glob("*.[ch]")}
    with tempfile.TemporaryDirectory(prefix="vlad-build-") as folder:
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        done = subprocess.run(
            command, cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        if done.returncode or not Path(folder, "built").exists():
            said = done.stdout.decode(errors="replace").splitlines()[-_LINES_SHOWN:]
            raise VladError("\n  ".join([f"the C compiler {compiler[0]} failed, with status {done.returncode}", *said]))
        with replacing(output) as partial:
            shutil.copy(Path(folder, "built"), partial)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file that takes the place of `path` once it is whole. A process that is running the old one keeps it."""
    partial = path.with_name(f".vlad-build-{os.getpid()}")
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        partial.unlink(missing_ok=True)
