"""The profiles of Hypothesis, and the fixtures that every test may use."""

import compileall
import contextlib
import signal
import sys

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

from tests.support.capped import WarmProcess
from tests.support.commands import CappedCommand, Command, CommandHere
from tests.support.engines import ENGINES, InProcess
from tests.support.paths import ROOT

settings.register_profile(
    "vlad", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("long", settings.get_profile("vlad"), derandomize=False, max_examples=2500)
settings.load_profile("vlad")
# Hypothesis also draws the literals of whichever modules are loaded, so examples would vary with the order of tests.
providers.is_local_module_file = lambda path: False


def pytest_configure(config):
    # A shell's background job ignores Ctrl-C, and so would every command that a test starts.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if not hasattr(config, "workerinput"):
        # Under PYTHONDONTWRITEBYTECODE each command would otherwise compile vlad's source again.
        compileall.compile_dir(ROOT / "vlad", quiet=2)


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
