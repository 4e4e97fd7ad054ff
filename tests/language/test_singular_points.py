"""Through a pole, a branch point or an overflow, each derivative is true or NaN, and the engines agree on which."""

import math

import numpy as np
import pytest

from tests.support.engines import InProcess
from tests.support.profiles import only_long

# A function of x, the point, and its first two derivatives there. Those at the end of a domain are one-sided.
SINGULAR = [
    ("(/ 1 (/ (+ 1 x) x))", 0, 1, -2),
    ("(/ (* (+ 1 x) (/ x)))", 0, 1, -2),
    ("(atan (/ x))", 0, -1, 0),
    ("(/ 1 (+ 1 (expt x -1)))", 0, 1, -2),
    ("(tanh (atanh x))", 1, 1, 0),
    ("(expm1 (log1p x))", -1, 1, 0),
    ("(exp (- (lgamma x)))", 0, 1, 2 * np.euler_gamma),
    ("(sqr (acos x))", 1, -2, 2 / 3),
    ("(cosh (acosh x))", 1, 1, 0),
    ("(expt (cbrt x) 3)", 0, 1, 0),
    ("(cbrt x)", 0, math.inf, -math.inf),
    ("(expt (expt x 0.5) 2)", 0, 1, 0),
    ("(expt (sqrt x) 1.4)", 0, math.inf, -math.inf),
    ("(/ 1 (+ 1 (/ 1 (exp x))))", -1000, 0, 0),
    ("(log (exp x))", -800, 1, 0),
    ("(log (* 2 (sigmoid x)))", -800, 1, 0),
    ("(log (/ 1 (+ 1 (exp x))))", 800, -1, 0),
    ("(log1p (exp x))", 800, 1, 0),
    ("(log (cosh x))", 800, 1, 0),
    ("(sqrt (exp x))", 800, math.exp(400) / 2, math.exp(400) / 4),
]
# Here no NaN is allowed.
SATURATED = [
    ("(/ x (+ 1 (exp (- x))))", -1000, 0, 0),
    ("(/ 1 (+ 1 (expt (/ x (real 0)) 1.5)))", 1, 0, 0),
    ("(log (/ 1 (+ 1 (exp x))))", 400, -1, 0),
    ("(log (/ (exp x) (+ (exp 400) (exp x))))", 0, 1, 0),
    ("(log (+ 1 (exp x)))", 400, 1, 0),
    ("(* x (tanh (log (+ 1 (exp x)))))", 800, 1, 0),
    ("(/ 1 (sqrt (+ 1 (exp x))))", 2000, 0, 0),
    ("(/ 1 (+ 1 (* x (exp x)) (exp (* 2 x))))", 800, 0, 0),
    ("(expt (+ 1 (expt 10 x)) -2)", 400, 0, 0),
    ("(+ (atan (exp x)) (exp (- (exp x))) (erf (sinh x)) (expt 0.5 (cosh x)))", 800, 0, 0),
    ("(+ (min 5 (/ 1 x)) (max -5 (log x)) (floor (sqrt x)) (expt x 2.5) (expt x 2))", 0, 0, 2),
]
FORMS = {"a real": "{}", "an element": "(let ((x (* x (array (real 1) (real 1))))) (array-ref {} 1))"}
ORDERS = [1, 1, 1, 2, 2, 2, 2, 2]


def derivatives(engine, body, x):
    return InProcess(engine)(f"""
        (define (f x) {body}) (define F derivative-F) (define R derivative-R)
        (let* ((x (real {x})) (series ((taylor f 2) x)))
          (list ((F f) x) ((R f) x) (second series)
                ((F (F f)) x) ((F (R f)) x) ((R (F f)) x) ((R (R f)) x) (* 2 (third series))))""")


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("text", "x", "slope", "curvature"), SINGULAR + SATURATED)
def test_each_mode_gives_the_truth_or_else_nan_at_a_singular_point(form, text, x, slope, curvature):
    found = derivatives("eval", FORMS[form].format(text), x)
    expected = [slope if order == 1 else curvature for order in ORDERS]
    if (text, x, slope, curvature) in SINGULAR:
        expected = [got if math.isnan(got) else wanted for got, wanted in zip(found, expected, strict=True)]
    assert found == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize("form", ["a real", only_long("an element")])
@pytest.mark.parametrize(("text", "x"), [row[:2] for row in SINGULAR + SATURATED])
def test_the_engines_agree_on_which_are_nan(form, text, x):
    body = FORMS[form].format(text)
    assert derivatives("native", body, x) == pytest.approx(derivatives("eval", body, x), nan_ok=True)


def test_effects_happen_once_though_the_code_starts_again_with_care(run):
    text = "(let ((x (read-real))) (write 1) (write ((gradient (lambda (x) (/ (+ 1 (exp x))))) x)) (write (read-real)))"
    assert run.printed(text, "1000 7") == ["1", "0", "7"]
