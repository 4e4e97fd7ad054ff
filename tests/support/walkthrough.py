"""Does what the blocks of a page show, in order and in one scratch folder, as a reader would.

| fence       | what is done |
| `scheme`    | joined with the page's others, for `vlad test` |
| `console`   | each `$ command` is run, and must print what follows it |
| `sh`        | each line is run, and must succeed |
| `repl`      | each `vlad> entry` is run, and must print what follows it |
| `pycon`     | run by doctest |
| `ipython`   | run as a cell of a notebook |
| `diagram`   | nothing; it must be drawn with lines |
| `KIND FILE` | if the repository has that file, the block is a part of it. Otherwise it is saved for a later block |

In what is printed, `...` stands for anything and reals need only agree to rounding. A command that installs, measures
or runs tests is not run: see `unrun_commands`.
"""

import doctest
import math
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.paths import ROOT
from tests.support.profiles import is_usual_run
from tests.support.unrun_commands import check_without_running, is_unrun
from vlad.driver.tiering import Settings
from vlad.repl.commands import obey
from vlad.repl.session import Session
from vlad.syntax.source import Source
from vlad.values.consoles import MemoryConsole

_KINDS = ("scheme", "console", "sh", "repl", "pycon", "ipython", "diagram")
_REAL = re.compile(r"(-?\d+\.\d+(?:e[-+]?\d+)?)")
# It measures, but only for seconds, so the long profile runs it as written.
_BRIEF = "vlad bench models/"


def is_shown(printed, shown):
    parts = _REAL.split(shown.strip("\n"))
    words = [".*?".join(map(re.escape, part.split("..."))) for part in parts[::2]]
    found = re.fullmatch(_REAL.pattern.join(words), printed.strip("\n"))
    reals = zip(found.groups(), parts[1::2], strict=True) if found else ()
    return bool(found) and all(math.isclose(float(a), float(b), rel_tol=1e-9) for a, b in reals)


def exchanges(block, prompt, continuation="(?!)"):
    """What is typed after each prompt, with what is shown below it."""
    before, *exchanges = re.split(f"(?m)^{re.escape(prompt)}", block.text)
    assert not before and exchanges, f"{block.place}: a {block.kind} block starts with {prompt}"
    for exchange in exchanges:
        typed, shown = re.fullmatch(f"(.*\n(?:{continuation}.*\n)*)((?s:.*))", exchange).groups()
        yield re.sub(f"(?m)^{continuation}", "", typed).rstrip(), shown


class Walkthrough:
    def __init__(self, here, monkeypatch):
        self.here, self.monkeypatch = here, monkeypatch
        self.cases, self.python_names, self.notebook = [], {}, None
        self.session = Session(MemoryConsole(), Settings())
        for name in ("examples", "benchmarks"):
            (here.folder / name).symlink_to(ROOT / name)
        for name, words in ("python", ""), ("vlad", "-m vlad"):
            here.write(f".bin/{name}", f'#!/bin/sh\nexec {shlex.quote(sys.executable)} {words} "$@"\n')
            (here.folder / ".bin" / name).chmod(0o755)
        monkeypatch.chdir(here.folder)
        monkeypatch.setenv("PATH", str(here.folder / ".bin"), prepend=os.pathsep)
        for name, value in {"PYTHONPATH": ROOT, "IPYTHONDIR": here.folder, "COLUMNS": 72, "LINES": 16}.items():
            monkeypatch.setenv(name, str(value))

    def follow(self, blocks, engines=("eval",)):
        try:
            for index, block in enumerate(blocks):
                if block.file:
                    self.file(block, blocks[index + 1 :])
                else:
                    assert block.kind in _KINDS, f"{block.place}: no test knows how to run a block of {block.kind!r}"
                    getattr(self, block.kind)(block)
        finally:
            if self.notebook:
                self.notebook.clear_instance()
        for engine in engines if self.cases else ():
            self.test(self.here.write("page.vlad", "".join(self.cases)), engine)

    def test(self, file, engine):
        arrows = Path(file).read_text(encoding="utf-8").count("===>")
        assert self.here("test", file, "--engine", engine).stdout == f"{arrows} passed, 0 failed\n"

    def file(self, block, later):
        if (ROOT / block.file).exists():
            whole = (ROOT / block.file).read_text(encoding="utf-8")
            assert " ".join(block.text.split()) in " ".join(whole.split()), f"{block.place} is not in {block.file}"
            return
        assert any(Path(block.file).parts[0] in other.text for other in later), f"{block.place} is never used"
        self.here.write(block.file, block.text)
        if "===>" in block.text:
            self.test(block.file, "eval")

    def scheme(self, block):
        self.cases.append(block.text)

    def console(self, block):
        for command, shown in exchanges(block, "$ "):
            result = self.shell(command)
            assert is_shown(result.stdout, shown), f"{block.place}: {command} printed\n{result.stdout}"
            assert bool(result.returncode) == ("error:" in shown), f"{block.place}: {command} gave {result.returncode}"

    def sh(self, block):
        for command in block.text.replace("\\\n", " ").splitlines():
            if is_unrun(command) and (is_usual_run() or not command.startswith(_BRIEF)):
                check_without_running(command, self.here)
            else:
                result = self.shell(command)
                assert result.returncode == 0, f"{block.place}: {command} printed\n{result.stdout}"

    def shell(self, command):
        if re.match("cc |vlad build ", command) and not shutil.which("cc"):
            pytest.skip("there is no C compiler")
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.run(command, shell=True, encoding="utf-8", timeout=300, **pipes)

    def repl(self, block):
        for entry, shown in exchanges(block, "vlad> ", r"  \.\.\. "):
            self.session.console.reset()
            obey(self.session, Source("<repl>", entry))
            printed = "\n".join(self.session.console.lines)
            assert is_shown(printed, shown), f"{block.place}: {entry} printed\n{printed}"

    def pycon(self, block):
        test = doctest.DocTestParser().get_doctest(block.text, self.python_names, block.place, None, 0)
        failed, tried = doctest.DocTestRunner(verbose=False).run(test, clear_globs=False)
        assert tried and not failed, block.place
        self.python_names = test.globs

    def ipython(self, block):
        if self.notebook is None:
            shells = pytest.importorskip("IPython.core.interactiveshell")
            # A shell puts its own namespace there.
            self.monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
            self.notebook = shells.InteractiveShell.instance(user_ns=dict(self.python_names))
        self.notebook.run_cell(block.text).raise_error()

    def diagram(self, block):
        assert "─" in block.text, f"{block.place} is no diagram"
