"""The odeint family, beyond `cases/odes.vlad`."""

import re

import pytest

from tests.support.paths import ROOT
from tests.support.profiles import only_long

RUNS = [(name, engine) for name in ("stiff_odes", "odes_with_switches") for engine in ("eval", "native", "auto")]


@pytest.mark.parametrize(("name", "engine"), [only_long(*run) for run in RUNS])
def test_every_case_passes(here, name, engine):
    result = here("test", ROOT / "tests" / "libraries" / f"{name}.vlad", "--engine", engine)
    assert re.fullmatch(r"[1-9]\d* passed, 0 failed\n", result.stdout), result.stdout + result.stderr


@pytest.mark.parametrize("method", [only_long("auto")])
def test_the_implicit_method_is_not_compiled_before_it_is_needed(here, method):
    def operations(method):
        text = f"""(include "numerical") (odeint-with '((method . {method})) (lambda (t y) (sin y)) (read-real) 0 1)"""
        return int(re.search(r"([\d,]+) operations", here("explain", "-e", text).stdout)[1].replace(",", ""))

    assert operations(method) < 0.7 * operations("stiff")
