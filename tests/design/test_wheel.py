"""A wheel holds all that vlad needs to compile a program, away from the checkout and with no C compiler."""

import os
import subprocess
import sys
import zipfile

import pytest
from hatchling.builders.wheel import WheelBuilder

from tests.support.paths import ROOT
from vlad.bench.catalogue import PARTICLE


def test_an_unpacked_wheel_runs_particle_natively_with_nothing_on_the_path(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    # The working folder comes before an editable install.
    script = "import sys, vlad.cli.main as cli; print(cli.__file__); sys.exit(cli.main())"
    command = [sys.executable, "-c", script, "run", "--engine", "native", ROOT / "examples" / "particle.vlad"]
    result = subprocess.run(
        command, cwd=tmp_path / "site", env=os.environ | {"PATH": ""}, capture_output=True, text=True
    )
    assert (result.returncode, result.stderr) == (0, "")
    module, answer = result.stdout.splitlines()
    assert module.startswith(str(tmp_path))
    assert [float(answer)] == pytest.approx(list(PARTICLE.answer), rel=1e-10)
