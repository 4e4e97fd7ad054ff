"""The conformance cases, through `vlad test`."""

import re

import pytest

from tests.support.paths import ROOT
from tests.support.profiles import only_long

CASES = ROOT / "tests" / "cases"

NAMES = ["syntax", "nesting", "numerics", "control", "dynamic-depth", "scale", "arrays", "array-scale", "toolbox"]
NAMES += ["arguments", "extremes", "fuzzed", "zero-times-infinity", "shared-arrays"]
RUNS = [(name, engine) for name in NAMES for engine in ("eval", "native", "auto")]
RUNS.remove(("dynamic-depth", "native"))
RUNS += [("linear-map", "eval"), ("numerical", "auto"), ("operational", "eval"), ("custom-rules", "eval")]
RUNS += [("array-library", "eval")]
RUNS += [("attempt", "eval"), ("attempt", "native"), ("numerical-failure", "eval")]
RUNS += [("linear-systems", "eval"), ("singular-systems", "eval")]
RUNS += [(name, "eval") for name in ("decompositions", "determinants")]
RUNS += [("records", "eval"), ("records", "native")]
RUNS += [("roots", "eval")]
RUNS += [("minima", "eval")]
RUNS += [("odes", "eval"), ("quadrature", "eval")]
# Most of its cases compile an interpreter of terms, for a minute in all.
LONG_RUNS = [only_long("linear-map", engine) for engine in ("native", "auto")]
LONG_RUNS += [only_long("numerical", engine) for engine in ("eval", "native")]
LONG_RUNS += [only_long(name, engine) for name in ("operational", "custom-rules") for engine in ("native", "auto")]
LONG_RUNS += [only_long("numerical-failure", engine) for engine in ("native", "auto")]
LONG_RUNS += [only_long(f"{name}-systems", engine) for name in ("linear", "singular") for engine in ("native", "auto")]
LONG_RUNS += [only_long("array-library", engine) for engine in ("native", "auto")]
LONG_RUNS += [only_long(name, engine) for name in ("decompositions", "determinants") for engine in ("native", "auto")]
LONG_RUNS += [only_long(name, engine) for name in ("odes", "quadrature") for engine in ("native", "auto")]
LONG_RUNS += [only_long("records", "auto")]
LONG_RUNS += [only_long("minima", engine) for engine in ("native", "auto")]
LONG_RUNS += [only_long("roots", engine) for engine in ("native", "auto")]


@pytest.mark.parametrize(("name", "engine"), RUNS + LONG_RUNS)
def test_every_case_passes(cli, name, engine):
    result = cli("test", CASES / f"{name}.vlad", "--engine", engine)
    assert re.fullmatch(r"[1-9]\d* passed, 0 failed\n", result.stdout), result.stdout + result.stderr
    assert result.returncode == 0


def test_no_file_of_cases_is_left_out():
    assert {path.stem for path in CASES.glob("*.vlad")} == {name for name, _ in RUNS}
