"""Builds programs with `vlad build`, and runs what was built."""

import contextlib
import fcntl
import os
import shlex
import shutil
import subprocess

import pytest

from tests.support.commands import CommandHere
from tests.support.paths import ROOT

PROGRAMS = ROOT / "tests" / "standalone" / "programs"
STRICT = ("-Wall", "-Wextra", "-Werror")


def vlad(*words, stdin="", folder="."):
    """The command in this process: its exit status, output and errors."""
    done = CommandHere(folder)(*words, stdin=stdin)
    return done.returncode, done.stdout, done.stderr


def build(*words, folder=".", flags=("-O0",)):
    """What the command says. The host must compile without a warning; optimising it is most of a small build."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CFLAGS", shlex.join([*flags, *STRICT, "-Wno-missing-field-initializers"]))
        status, _, errors = vlad("build", *words, folder=folder)
    assert status == 0, errors
    return errors


def execute(*command, stdin="", **options):
    """Runs a built program with an empty environment, so that no Python is within reach."""
    done = subprocess.run(command, input=stdin.encode(), capture_output=True, env={}, timeout=300, **options)
    return done.returncode, done.stdout.decode(), done.stderr.decode()


def leak_checked(*command, **options):
    valgrind = shutil.which("valgrind") or pytest.skip("there is no valgrind")
    flags = "--quiet", "--leak-check=full", "--show-leak-kinds=all", "--errors-for-leak-kinds=all", "--error-exitcode=9"
    return execute(valgrind, *flags, "--exit-on-first-error=yes", *command, **options)


@contextlib.contextmanager
def shared_folder(tmp_path_factory, name):
    """A folder that all of pytest's workers share under a lock, so that each program is built once."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / f"built-{name}"
    folder.mkdir(exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield folder
