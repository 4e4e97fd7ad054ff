"""The five jobs of examples/ print their reference values, none of which is from vlad."""

import re
import runpy

import numpy as np
import pytest

from tests.support.commands import CommandHere
from tests.support.paths import ROOT
from tests.support.profiles import only_long
from vlad.bench import jobs
from vlad.bench.jax_peers import Jax
from vlad.bench.vlad_engines import Compiler
from vlad.cli.selection import select


def printed(name, engine="native", stdin=""):
    """What follows the colon of each line."""
    result = CommandHere(ROOT)("run", "--engine", engine, f"examples/{name}.vlad", stdin=stdin)
    assert result.returncode == 0, result.stderr
    return [line.partition(": ")[2] for line in result.stdout.splitlines() if ": " in line]


def reals(*lines):
    return [float(word) for word in re.sub("[#()]", " ", " ".join(lines)).split()]


def within(tolerance, expected):
    return pytest.approx(list(expected), rel=tolerance, abs=0)


def test_hares_and_lynxes():
    lines = printed("hare-lynx")
    assert reals(*lines) == within(1e-6, jobs.HARE_LYNX.answer)
    assert reals(lines[0], lines[3]) == within(1e-7, [11.03620324, 2.018661155])


def test_greeks(engine):
    answer = jobs.GREEKS.answer
    assert reals(*printed("greeks", engine)) == within(1e-9, answer[:12] + 3 * answer[12:])


def test_the_double_pendulum():
    start, end = (-7.640661735298, 5.886323851951), (0.181826303989, 0.937934915103, 2.776467669651, -3.237707636348)
    assert reals(*printed("double-pendulum")) == within(1e-8, start + end + jobs.DOUBLE_PENDULUM.answer)


def test_expression_trees():
    tree, *sums, minima = printed("expression-trees", "auto", stdin="21")
    assert tree == "(* (+ (q 1.5 x) (sin x)) (+ (- x 1.5) (* x x)))"
    assert reals(*sums) == within(1e-10, jobs.EXPRESSION_TREES.answer[:2])
    assert reals(minima) == within(1e-6, jobs.EXPRESSION_TREES.answer[2:])


def test_keplers_equation():
    by_loop, by_newton, summed, at_zero = printed("kepler")
    assert reals(by_loop, by_newton, at_zero) == within(1e-9, [*2 * jobs.KEPLER.answer, 2.98005054016])
    assert reals(summed) == within(1e-12, [1.393747071813677])


def test_each_job_is_a_benchmark_with_a_peer_in_jax(tmp_path):
    chosen = select(["job"], 1)
    assert len(chosen) == 5
    assert all(job.program.is_file() and Jax(tmp_path, 1).program(job) for job in chosen)


@pytest.mark.parametrize("name", [only_long(name) for name in jobs.JOBS])
def test_a_timed_job_gives_the_reference_values(tmp_path, name):
    assert Compiler(tmp_path, 300).run(jobs.JOBS[name], 2).count == 2


slow = only_long().marks[0]


def drawn(name):
    return runpy.run_path(ROOT / "examples" / "python" / f"{name}.py")["draw"]()


def test_the_picture_of_keplers_series_shows_each_order_doing_better():
    errors = [np.interp(0.4, *line.get_data()) for line in drawn("kepler").axes[0].lines]
    assert errors == sorted(errors, reverse=True) and errors[-1] < 1e-12


@slow
def test_the_picture_of_the_pelts_starts_at_the_fit():
    starts = [line.get_ydata()[0] for line in drawn("hare_lynx").axes[0].lines]
    assert starts == within(1e-6, [34.602424, 5.8445061])


@slow
def test_the_picture_of_the_pendulum_ends_at_the_reference_angles():
    end = drawn("double_pendulum").axes[0].lines[1].get_xdata()[-1]
    assert end == pytest.approx(1.1 * np.sin(0.181826303989) + 0.9 * np.sin(0.937934915103), rel=1e-7)


@slow
def test_the_picture_of_the_trees_shows_each_nearer_its_target():
    for axes in drawn("expression_trees").axes:
        target, before, after = (line.get_ydata() for line in axes.lines)
        assert np.linalg.norm(after - target) <= np.linalg.norm(before - target)
