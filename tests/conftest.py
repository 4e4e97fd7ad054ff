"""Ways to run VLAD: as text under each engine, and as the command, here or in a process of its own."""

import compileall
import contextlib
import io
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from capped import Child, WarmProcess
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

from vlad.cli.main import main
from vlad.driver.program import Program
from vlad.driver.tiering import Settings
from vlad.syntax.data import NIL, VOID
from vlad.syntax.source import Source, VladError
from vlad.values.consoles import MemoryConsole
from vlad.values.printer import show

ENGINES = ["eval", "native"]
ROOT = Path(__file__).parent.parent

settings.register_profile(
    "vlad", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("long", settings.get_profile("vlad"), derandomize=False, max_examples=2500)
settings.load_profile("vlad")
# Hypothesis also draws the literals of whichever modules are loaded, so examples would vary with the order of tests.
providers.is_local_module_file = lambda path: False


def examples(count):
    """Settings for a property that is tried `count` times, and proportionally more under a longer profile."""
    return settings(max_examples=count * settings().max_examples // settings.get_profile("vlad").max_examples)


def is_usual_run():
    return settings().max_examples <= settings.get_profile("vlad").max_examples


def only_long(*values):
    """Parameters of a test that is too slow for every run. The `long` profile has it."""
    return pytest.param(*values, marks=pytest.mark.skipif(is_usual_run(), reason="needs --hypothesis-profile long"))


def only_long_if(slow):
    """As `only_long`, from inside a test."""
    if slow and is_usual_run():
        pytest.skip("needs --hypothesis-profile long")


def pytest_configure(config):
    # A shell's background job ignores Ctrl-C, and so would every command that a test starts.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if not hasattr(config, "workerinput"):
        # Under PYTHONDONTWRITEBYTECODE each command would otherwise compile vlad's source again.
        compileall.compile_dir(ROOT / "vlad", quiet=2)


def run_text(text, engine="eval", inputs="", console=None, **options):
    """The value of the last form of `text`, run as a program of its own."""
    program = Program(console or MemoryConsole(inputs.split()), Settings(engine=engine, **options))
    value = VOID
    for form in program.loader.load(Source("<text>", text)):
        value = program.perform(form)
    return value


def to_python(value):
    """A proper list becomes a Python list, all the way down; any other pair stays a tuple."""
    items = []
    while isinstance(value, tuple):
        items.append(to_python(value[0]))
        value = value[1]
    if value is NIL:
        return items
    return (*items, value) if items else value


class InProcess:
    """Runs text under one engine. Calling it gives the last value, as `to_python` makes it."""

    def __init__(self, engine):
        self.engine = engine

    def __call__(self, text, **options):
        return to_python(run_text(text, self.engine, **options))

    def shown(self, text, **options):
        return show(run_text(text, self.engine, **options))

    def printed(self, text, inputs=""):
        console = MemoryConsole(inputs.split())
        run_text(text, self.engine, console=console)
        return console.lines

    def error(self, text, **options):
        with pytest.raises(VladError) as caught:
            run_text(text, self.engine, **options)
        return caught.value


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


@pytest.fixture(scope="session", autouse=True)
def session_cache(tmp_path_factory):
    """Keeps fixtures of a wider scope than a test out of the user's cache too."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VLAD_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def cache_folder(tmp_path, monkeypatch):
    folder = tmp_path / "cache"
    monkeypatch.setenv("VLAD_CACHE_DIR", str(folder))
    return folder


@pytest.fixture(params=ENGINES)
def engine(request):
    return request.param


@pytest.fixture
def run(engine):
    return InProcess(engine)


@pytest.fixture
def cli(tmp_path):
    folder = tmp_path / "work"
    folder.mkdir()
    return Command(folder)


@pytest.fixture
def here(cli):
    """Like `cli`, and in its folder, for a test that needs no process: no signal, limit, pipe or risk of a crash."""
    return CommandHere(cli.folder)


@pytest.fixture(scope="session")
def warm_process():
    if sys.platform != "linux":
        pytest.skip("the caps need Linux")
    with contextlib.closing(WarmProcess(ROOT)) as warm:
        yield warm


@pytest.fixture(params=[*ENGINES, "auto"])
def capped(request, cli, warm_process):
    return CappedCommand(cli.folder, warm_process, request.param)
