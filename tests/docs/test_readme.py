"""The README's example and commands are true."""

import re

import pytest

from tests.support.pages import blocks_of, text_of
from tests.support.paths import ROOT


def blocks(language):
    return [block.text.strip() for block in blocks_of("README.md") if block.kind == language]


@pytest.mark.parametrize("engine", ["native", "auto"])
def test_the_example_gives_the_values_beside_it(here, engine):
    result = here("test", here.write("example.vlad", blocks("scheme")[0]), "--engine", engine)
    assert result.stdout == "2 passed, 0 failed\n"


def test_the_main_job_prints_the_answer_that_is_promised(cli):
    (command,) = [block for block in blocks("sh") if ".venv/bin/vlad run" in block]
    promised = re.search(r"It prints `(.*?)`", text_of("README.md"))[1]
    assert float(cli("run", ROOT / command.split()[-1]).stdout) == pytest.approx(float(promised), rel=1e-10)


def test_ci_runs_the_test_command():
    (command,) = [block for block in blocks("sh") if "pytest" in block]
    assert command in (ROOT / ".ci" / "run").read_text()
