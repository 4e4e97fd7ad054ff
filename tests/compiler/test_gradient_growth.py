"""However a program updates or captures its arrays, it and its derivatives allocate in step with their length."""

import numpy as np
import pytest
from pytest import approx

from tests.support.paths import ROOT
from vlad.driver.program import Program
from vlad.driver.tiering import Settings
from vlad.native.codegen.regions import Regions
from vlad.syntax.source import Source, VladError
from vlad.values.consoles import MemoryConsole

PROGRAMS = (ROOT / "benchmarks" / "growth" / "programs.vlad").read_text(encoding="utf-8")
# One copy of the array for each element would take 800,000 bytes an element.
LONG, BYTES_AN_ELEMENT = 100_000, 4_000
# Enough for a lazy array's tree to have two levels, and its last page to be short.
SHORT = 140


@pytest.fixture
def nothing_is_freed(monkeypatch):
    """So the limit on memory is one on all that is ever allocated."""
    monkeypatch.setattr(Regions, "_scan", lambda self, block: False)


def procedures(*texts, max_memory=LONG * BYTES_AN_ELEMENT):
    program = Program(MemoryConsole(), Settings(engine="eval", cache=False, threads=1, max_memory=max_memory))
    values = [program.perform(form) for form in program.loader.load(Source("<text>", " ".join([PROGRAMS, *texts])))]
    return program.engine, *values[-len(texts) :]


def point(n):
    return np.arange(1, n + 1) * 0.618 % 1


def slope_along(engine, f, a, direction):
    """By central differences of the evaluator's values."""
    ahead, behind = [engine.evaluate_call(f, a + step * direction) for step in (1e-6, -1e-6)]
    return (ahead - behind) / 2e-6


@pytest.mark.usefixtures("nothing_is_freed")
@pytest.mark.parametrize(
    "name",
    """window window-in-a-recursion window-of-two-arrays gauss-seidel trial-updates accept-or-reject every-version
    update-on-descent each-of-a-list rows-in-a-list reads-of-a-list tree newton newton-steps newton-in-a-list custom-jvp
    custom-vjp rule-of-the-array checkpointed-updates""".split(),  # noqa: SIM905
)
def test_a_gradient_copies_no_array_for_each_element(name):
    engine, f, gradient = procedures(f"cost-{name}", f"(gradient cost-{name})")
    a, direction = point(SHORT), np.cos(np.arange(SHORT))
    assert engine.call(gradient, a) @ direction == approx(slope_along(engine, f, a, direction), rel=1e-5)
    assert np.isfinite(engine.call(gradient, point(LONG))).all()


@pytest.mark.usefixtures("nothing_is_freed")
@pytest.mark.parametrize(
    "name", ["window", "update-on-return", "update-on-descent", "each-of-a-list", "newton-of-rows", "custom-jvp"]
)
@pytest.mark.parametrize(
    "second",
    ["((hvp {f}) a (cos a))", "((gradient (lambda (b) (dot (cos a) ((gradient {f}) b)))) a)"],
    ids=["forward over reverse", "reverse over reverse"],
)
def test_nor_does_a_second_derivative(name, second):
    texts = f"(gradient cost-{name})", f"(lambda (a) {second.format(f=f'cost-{name}')})"
    engine, gradient, product = procedures(*texts, max_memory=3 * LONG * BYTES_AN_ELEMENT)
    a = point(SHORT)
    assert engine.call(product, a) == approx(slope_along(engine, gradient, a, np.cos(a)), rel=1e-4, abs=1e-6)
    assert np.isfinite(engine.call(product, point(LONG))).all()


def test_a_short_loop_over_an_updated_array_saves_only_what_it_reads():
    engine, gradient = procedures("(gradient cost-window)", max_memory=LONG * 200)
    assert np.isfinite(engine.call(gradient, point(LONG))).all()


@pytest.mark.parametrize("megabytes", [1, 2, 3, 5])
def test_lazy_arrays_that_fill_the_heap_are_an_error(megabytes):
    engine, gradient = procedures("(gradient cost-every-version)", max_memory=megabytes << 20)
    with pytest.raises(VladError, match="memory"):
        engine.call(gradient, point(30_000))
