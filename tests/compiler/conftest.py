"""Two ways to run text in the compiled engine alone."""

import pytest

from tests.support.compiling import PATIENCE
from tests.support.engines import InProcess


@pytest.fixture
def native():
    return InProcess("native")


@pytest.fixture
def apart(cli):
    """Runs text natively in a process of its own, and gives the lines that it prints."""

    def run(text, *flags, **options):
        result = cli("run", "--engine", "native", *flags, "-e", text, timeout=PATIENCE, **options)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout.splitlines()

    return run
