"""(include "numerical"). Compiling every case takes long, so some engines run a file only under the long profile."""

import math
import re
from collections import Counter

import pytest

from tests.support.paths import ROOT
from tests.support.profiles import only_long
from vlad.driver.library import LIBRARIES, library_index, prelude_index

CORNERS = ROOT / "tests" / "libraries" / "numerical_corners.vlad"


@pytest.mark.parametrize("engine", ["eval", only_long("native")])
def test_the_corners(here, engine):
    result = here("test", CORNERS, "--engine", engine)
    assert re.fullmatch(r"[1-9]\d* passed, 0 failed\n", result.stdout), result.stdout + result.stderr


@pytest.mark.parametrize("engine", [only_long(engine) for engine in ("eval", "native", "auto")])
def test_hard_integrals(here, engine):
    result = here("test", CORNERS.with_name("integrals.vlad"), "--engine", engine)
    assert re.fullmatch(r"[1-9]\d* passed, 0 failed\n", result.stdout), result.stdout + result.stderr


def test_a_name_needs_its_include(run):
    assert 'it needs (include "numerical")' in run.error("(minimize sqr 1)").message


def test_no_two_libraries_define_one_name():
    counts = Counter(name for index in (prelude_index(), *map(library_index, LIBRARIES)) for name in index)
    assert [name for name, count in counts.items() if count > 1] == []


def test_no_name_is_defined_twice_in_the_prelude():
    """The later definition would silently take the place of the earlier, in every file."""
    text = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "prelude").rglob("*.vlad"))
    counts = Counter(re.findall(r"^\(define \(*([^\s)]+)", text, re.MULTILINE))
    assert [name for name, count in counts.items() if count > 1] == []


def test_small_systems_of_lists_are_solved_with_pivots(run):
    assert run.shown("(solve (real '((0 2 1) (1 0 0) (3 0 1))) (real '(7 1 6)))") == "#(1 2 3)"
    assert run("((gradient (lambda (a) (array-sum (solve (list (list a 1) '(1 0)) '(2 3))))) 0)") == -3
    assert "singular" in run.error("(solve (real '((1 2) (2 4))) '(1 1))").message


def test_a_list_of_loops_is_not_unrolled(here):
    def loops(count):
        text = f"(let ((n (read-real))) (map-n (lambda (i) (iterate n cos i)) {count}))"
        return re.search(r"(\d+) operations", here("explain", "-e", text).stdout)[1]

    assert loops(20) == loops(40)


def test_a_gradient_through_odeint_prints_no_more_than_its_value_does(run):
    """The steps are taken again for the derivative. y is exp(-2 k t)."""
    text = """(include "numerical")
              (define (decay k) (odeint (lambda (t y) (print t) (* -2 k y)) 1 0 0.1))"""
    plain = run.printed(text + "(decay 1)")
    *times, slope = run.printed(text + "(print ((gradient decay) 1))")
    assert times == plain
    assert float(slope) == pytest.approx(-0.2 * math.exp(-0.2), rel=1e-7)


def test_a_derivative_through_odeint_never_reads_input(here):
    """It calls f where the value did not, so no input could be replayed there."""
    text = """(include "numerical") ((gradient (lambda (k) (odeint (lambda (t y) (* k (read-real))) 1 0 1))) 1)"""
    result = here("run", "--engine", "eval", "-e", text, stdin="2 " * 5000)
    assert "read-real cannot be called by a derivative rule" in result.stderr
