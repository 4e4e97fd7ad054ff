"""Runs the `vlad` command: in this process, in a new one, or in one with caps on memory and time."""

import contextlib
import io
import os
import subprocess
import sys

import pytest

from tests.support.capped import Child
from tests.support.paths import ROOT
from vlad.cli.main import main


class Command:
    """Runs `vlad` in a subprocess, in a scratch folder. No run may end in a traceback."""

    def __init__(self, folder):
        self.folder = folder

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    def start(self, *words, **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [sys.executable, "-m", "vlad", *map(str, words)]
        return subprocess.Popen(command, cwd=self.folder, env=os.environ | {"PYTHONPATH": str(ROOT)}, **pipes | options)

    def __call__(self, *words, stdin="", timeout=300, **options):
        with self.start(*words, **options) as process:
            try:
                output, errors = process.communicate(stdin.encode() if isinstance(stdin, str) else stdin, timeout)
            finally:
                process.kill()
        result = subprocess.CompletedProcess(words, process.returncode, (output or b"").decode(), errors.decode())
        assert "Traceback" not in result.stderr, result.stderr
        return result


class CommandHere(Command):
    """Calls the command's `main` in this process, which saves starting Python and loading LLVM for each run."""

    def __call__(self, *words, stdin=""):
        given = stdin.encode() if isinstance(stdin, str) else stdin
        streams = {"stdin": io.BytesIO(given), "stdout": io.BytesIO(), "stderr": io.BytesIO()}
        with pytest.MonkeyPatch.context() as patch, contextlib.chdir(self.folder):
            for name, stream in streams.items():
                patch.setattr(sys, name, io.TextIOWrapper(stream, newline="\n", write_through=True))
            try:
                status = main([str(word) for word in words])
            except SystemExit as stop:
                status = stop.code
            output, errors = (streams[name].getvalue().decode() for name in ("stdout", "stderr"))
        assert "Traceback" not in errors, errors
        return subprocess.CompletedProcess(words, status, output, errors)


class CappedCommand(Command):
    """Runs `vlad` under one engine, in a subprocess with caps on memory and time. See `capped.py`."""

    def __init__(self, folder, warm, engine):
        super().__init__(folder)
        self.warm, self.engine = warm, engine

    def start(self, command, *words, **options):
        return Child(self.warm, self.folder, [command, "--engine", self.engine, *words], **options)

    def __call__(self, *words, stdin="", **options):
        with self.start(*words, stdin=stdin, **options) as child:
            return child.finish()
