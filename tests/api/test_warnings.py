"""A call that is left to the evaluator warns its caller, once it is hot."""

import warnings

import pytest

import vlad
from tests.support.python_api import SOURCE

pytestmark = pytest.mark.filterwarnings("error")

SLOW = """(define (slow n order)
  (let loop ((i 0)) (if (< i n) (loop (+ i 1)) ((iterate order derivative sin) 0))))"""


def test_a_hot_call_warns_once_at_the_callers_line(capsys):
    slow = vlad.loads(SLOW).slow
    with pytest.warns(vlad.PerformanceWarning, match=r"<text>:2:\d+: .*evaluator.*nested") as caught:
        assert [slow(1e5, 1), slow(1e5, 3), vlad.grad(slow)(1e5, 1)] == [1, -1, 0]
    (warning,) = caught
    assert warning.filename == __file__
    assert capsys.readouterr() == ("", "")


def test_a_cheap_call_says_nothing_until_such_calls_add_up():
    slow = vlad.loads(SLOW).slow
    assert slow(1000, 1) == 1
    with pytest.warns(vlad.PerformanceWarning):
        assert [slow(1000, 1) for _ in range(100)] == [1] * 100


def test_a_call_that_turns_hot_has_its_effects_once(capsys):
    f = vlad.evaluate(f"{SLOW} (lambda (n order) (write 'before) (write (slow n order)))")
    with pytest.warns(vlad.PerformanceWarning):
        f(1e5, 1)
    assert capsys.readouterr().out == "before\n1\n"


def test_a_hot_form_warns_whoever_loads_it():
    with pytest.warns(vlad.PerformanceWarning) as caught:
        assert vlad.evaluate(f"{SLOW} (slow 1e5 (real 1))") == 1
    assert [warning.filename for warning in caught] == [__file__]


def test_an_argument_that_cannot_be_compiled_for_is_blamed_on_the_procedure():
    module = vlad.loads(f"{SLOW}\n(define (f l) (slow 1e5 1))")
    with pytest.warns(vlad.PerformanceWarning, match="<text>:3:1: .*holds a procedure"):
        assert module.f([module.slow] * 20) == 1


def test_the_evaluator_says_nothing_when_it_is_asked_for():
    assert vlad.loads(SLOW, engine="eval").slow(1e5, 1) == 1


@pytest.mark.parametrize("place", ["vlad.compiler.pipeline.Compiler._lower", "vlad.native.host.fast_call.trampoline"])
def test_a_fault_of_the_compilers_is_called_a_bug_however_cheap_the_call(monkeypatch, place):
    monkeypatch.setattr(place, lambda *_: 1 / 0)
    module = vlad.loads(SOURCE)
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert [module.cubic(1, 2), module.cubic(1, 3), module.same(4)] == [2, 3, 4]
    (warning,) = caught
    assert "ZeroDivisionError" in str(warning.message) and "bug in vlad" in str(warning.message)
    with pytest.raises(vlad.VladError, match="bug in vlad"):
        vlad.loads(SOURCE, engine="native").cubic(1, 2)
