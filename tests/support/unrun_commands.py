"""The manual's commands that install, measure or run tests. Each must parse, and what it names must exist."""

import argparse
import contextlib
import re
import runpy
import shlex
import subprocess
import sys
import tomllib
from functools import cache, partial
from pathlib import Path

import pytest

from tests.support.paths import ROOT

_UNRUN = re.compile(
    r"(\w+=\S* )*(\.venv/bin/)?"
    r"(pip install|pytest|vlad bench(?! --list)|python3? (-m venv|-m tests\.|benchmarks/|examples/))"
)
_FLAG = r"(?<!\S)(?:--[\w-]+|-\w)"


class _Parsed(BaseException):
    pass


def is_unrun(command):
    return bool(_UNRUN.match(command))


def check_without_running(line, here):
    for command in line.split(" && "):
        words = shlex.split(command.partition(" > ")[0], comments=True)
        while re.match(r"\w+=", words[0]):
            words.pop(0)
        for word in words:
            if re.match("(benchmarks|examples|tests)/", word):
                assert (ROOT / word.partition("::")[0]).exists(), f"{line}: there is no {word}"
        match [Path(words[0]).name, *words[1:]]:
            case ["vlad", "bench", *arguments]:
                result = here("bench", *arguments, "--list")
                assert result.returncode == 0 and result.stdout, f"{line}: {result.stderr}"
            case ["pip", "install", *arguments]:
                project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
                extras = {extra for group in re.findall(r"\[(.*?)]", command) for extra in group.split(",")}
                assert extras <= project["optional-dependencies"].keys(), line
            case ["python", "-m", module, *arguments]:
                _parse(ROOT.joinpath(*module.split(".")), arguments, partial(runpy.run_module, module))
            case ["python", script, *arguments]:
                _parse(ROOT / script, arguments, partial(runpy.run_path, str(ROOT / script)))
            case ["pytest", *arguments]:
                flags = {found[0] for word in arguments if (found := re.match(_FLAG, word))}
                assert flags <= _flags_of_pytest(), line
            case ["python3", "-m", "venv", _] | ["vlad", "run", _]:
                pass
            case _:
                pytest.fail(f"no test knows how to check {command}")


@cache
def _flags_of_pytest():
    usage = subprocess.run([sys.executable, "-m", "pytest", "--help"], cwd=ROOT, capture_output=True, text=True).stdout
    return set(re.findall(_FLAG, usage))


def _parse(path, arguments, start):
    """Starts a script or a module, and stops it as soon as it has parsed its arguments."""
    source = (path / "__main__.py" if path.is_dir() else path.with_suffix(".py")).read_text(encoding="utf-8")
    if "parse_args(" not in source or "--help" in arguments:
        compile(source, path, "exec")
        assert not arguments or re.search("sys.argv|argparse", source), f"{path} takes no arguments"
        return
    parse_args = argparse.ArgumentParser.parse_args

    def parse_and_stop(parser, *given):
        parse_args(parser, *given)
        raise _Parsed

    with pytest.MonkeyPatch.context() as patch, contextlib.chdir(ROOT), pytest.raises(_Parsed):
        patch.setattr(argparse.ArgumentParser, "parse_args", parse_and_stop)
        patch.setattr(sys, "argv", [str(path), *arguments])
        # As Python itself does, for a script and for a module.
        patch.syspath_prepend(path.parent if path.suffix else ROOT)
        start(run_name="__main__")
