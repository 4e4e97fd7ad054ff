"""A failure in a call from Python is a `VladError`, and spoils nothing."""

import math

import numpy as np
import pytest

import vlad
from tests.support.python_api import MODULES


def holding_itself():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ("text", "needs an array"),
        ([[1, 2], [3]], "needs an array"),
        (1.0, "needs an array"),
        (np.array([[1, 2], [3]], dtype=object), "ragged"),
        (1j, "complex"),
        (np.array([1j, 2]), "complex"),
        (np.array(["1", "2"]), "text"),
        (np.ones((3, 3)), "real"),
        (np.ma.array([1.0, 2.0], mask=[0, 1]), "masked"),
        ({"x": 1}, "needs an array"),
        ({1, 2}, "the set"),
        (math.sin, "written in VLAD"),
        (10**400, "too large"),
        (holding_itself(), "holds itself"),
    ],
    ids=lambda item: item if isinstance(item, str) else "",
)
def test_a_wrong_argument_is_an_error_and_spoils_nothing(model, given, words):
    f = model.sine_of_first
    assert f(np.zeros(2)) == 0
    with pytest.raises(vlad.VladError, match=words) as caught:
        f(given)
    assert caught.value.file == "<text>"
    assert f(np.ones(2)) == pytest.approx(math.sin(1))


def test_an_int_that_is_too_large_is_an_error_on_a_warm_call(compiled):
    compiled.wave(1)
    with pytest.raises(vlad.VladError, match="too large"):
        compiled.wave(10**400)


def test_an_error_has_its_place_in_the_program(model):
    for _ in range(2):
        assert model.pick(np.ones(3), 2) == 1
        with pytest.raises(vlad.VladError, match="below 3, but got 3") as caught:
            model.pick(np.ones(3), 3)
        assert (caught.value.file, caught.value.line, caught.value.column) == ("<text>", 7, 20)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda m: m.wavy, "did you mean wave"),
        (lambda m: m["sum_of_squares"], "did you mean sum-of-squares"),
        (lambda m: m.cubic(1), "takes 2 arguments"),
        (lambda m: m.wave(x=1), "by position"),
        (lambda m: vlad.grad(math.sin), "written in VLAD"),
        (lambda m: vlad.grad(m.cubic, 2)(1, 2), "argnums=2, but got 2 arguments"),
        (lambda m: vlad.grad(m.cubic, (0, -2))(1, 2), "twice"),
        (lambda m: vlad.grad(m.cubic, "x"), "argnums must"),
        (lambda m: vlad.grad(m.same)(np.ones(2)), "result is a real"),
        (lambda m: vlad.hvp(m.wave)(1), "a point and a vector"),
        (lambda m: vlad.vmap(m.wave, 1), "in_axes must"),
        (lambda m: vlad.vmap(m.wave, (0, 0))(np.ones(2)), "got 1 argument"),
        (lambda m: vlad.vmap(m.wave)(1), "needs an array"),
        (lambda m: vlad.vmap(m.cubic)(np.ones(2), np.ones(3)), "lengths 2 and 3"),
        (lambda m: vlad.vmap(vlad.evaluate("zero?", engine="eval"))(np.ones(2)), "reals and arrays"),
        (lambda m: vlad.evaluate("(j* 1)"), "bundle"),
        (lambda m: vlad.evaluate("(+ 1"), "syntax"),
        (lambda m: vlad.evaluate("(lambda (x) (sinn x))", engine="eval")(1), "sinn is not defined.*sin"),
        (lambda m: vlad.evaluate(b"1"), "must be a str"),
        (lambda m: vlad.evaluate("1", engine="fast"), "engine must"),
        (lambda m: vlad.evaluate("1", threads=0), "threads must"),
        (lambda m: vlad.evaluate("1", fast_math="no"), "fast_math must"),
        (lambda m: vlad.evaluate("1", thread=2), "no option thread"),
        (lambda m: vlad.evaluate("1", include="lib"), "list of folders"),
        (lambda m: vlad.load("missing.vlad"), "cannot read missing.vlad"),
        (lambda m: vlad.load("(define x 1)"), "use loads"),
    ],
    ids=lambda item: item if isinstance(item, str) else "",
)
def test_every_failure_is_a_vlad_error(mistake, words):
    with pytest.raises(vlad.VladError, match=words):
        mistake(MODULES["eval"])


def test_a_missing_name_is_also_the_error_that_python_expects(compiled):
    assert not hasattr(compiled, "missing")
    with pytest.raises(KeyError):
        compiled["missing"]
