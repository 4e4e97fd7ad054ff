"""The kernels of `vlad bench`, which are timed beside their twins in JAX."""

import json
from dataclasses import replace

import pytest

from tests.support.profiles import only_long
from vlad.bench import table
from vlad.bench.kernels import KERNELS
from vlad.bench.runner import measure

pytest.importorskip("jax")


@pytest.mark.parametrize("name", [name if name == "matrices-sort" else only_long(name) for name in KERNELS])
def test_a_kernel_agrees_with_its_twin_and_has_a_ratio(cli, name):
    options = "--rounds", "2", "--min-time", "0.001", "--peers", "jax,two-threads"
    result = cli("bench", name, *options, "--json", "times.json")
    assert result.returncode == 0, result.stderr
    report = json.loads((cli.folder / "times.json").read_text())
    times = {side: report["benchmarks"][name][side]["solve_s"] for side in ("vlad", "jax", "two-threads")}
    assert all(len(each["samples"]) == 2 for each in times.values())
    ours = times.pop("vlad")["best"]
    assert report["geometric_mean_vlad_over"] == pytest.approx({side: ours / times[side]["best"] for side in times})
    assert f"on two threads as on one\n{name}" in result.stdout


def test_a_kernel_that_differs_from_its_twin_has_no_time(tmp_path):
    kernel = KERNELS["matrices-sort"]
    (tmp_path / "suite.py").write_bytes(kernel.program.with_name("suite.py").read_bytes())
    (tmp_path / "sort.vlad").write_text("(define (loss sample quantiles) (mean (sqr (- sample quantiles))))")
    report = measure([replace(kernel, program=tmp_path / "sort.vlad")], ["jax"], 1, 0.001, 120)
    (failure,) = table.failures(report)
    assert "wrong answer" in failure
