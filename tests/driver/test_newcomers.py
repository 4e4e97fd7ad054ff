"""The habits of Python, NumPy and mathematics are answered with what to write, and that does what they would."""

import numpy as np
import pytest
import scipy.special

from tests.support.engines import InProcess
from vlad.driver import foreign_names
from vlad.driver.library import library_defining, public_names
from vlad.syntax.expander import KEYWORDS

evaluate = InProcess("eval")

A, B, M, X, Y, N = np.array([1.5, -2, 4]), np.array([7.0, 8, 9]), np.array([[1.0, 2], [3, 5]]), 0.25, 2.0, 5
NAMES = """(define a #(1.5 -2 4)) (define b #(7 8 9)) (define m #(#(1 2) #(3 5))) (define l '(1 2))
           (define x (real 0.25)) (define y 2) (define n 5) (define k 1) (define (f x) x) (define (t x) #f)\n"""


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("(x + 1)", "(+ x 1)"),
        ("(2 * x + 1)", "(+ (* 2 x) 1)"),
        ("(x - y - 1)", "(- (- x y) 1)"),
        ("(x ^ 2 + y ** 3 ** 2)", "(+ (expt x 2) (expt y (expt 3 2)))"),
        ("(if (0 <= x < 1) 1 2)", "(and (<= 0 x) (< x 1))"),
        ("(x > 0 and y == 2)", "(and (> x 0) (= y 2))"),
        ("(x * (sum (map - l)))", "(* x (sum (map - l)))"),
        ("(m @ m)", "(matmul m m)"),
        ("(sin x + 1)", "(+ a b)"),
        ("(+ 1 x * 2)", "(* a b)"),
        ("(x+1)", "(+ x 1)"),
        ("2*x^2-y", "(- (* 2 (expt x 2)) y)"),
        ("(f n-1)", "(- n 1)"),
        ("(f -x)", "(- x)"),
        ("f(x)", "(f x)"),
        ("(* 2 sin(x + 1))", "(sin (+ x 1))"),
        ("hypot(x, y)", "(hypot x y)"),
        ("hypot(1,2)", "(hypot 1 2)"),
        ("a[0]", "(array-ref a 0)"),
        ("m[k, 0]", "(array-ref m k 0)"),
        ("a[1:3]", "(array-slice a from to)"),
        ("[1, 2, 3]", "#(1 2 3), and a list (list 1 2 3)"),
        ("(sum (1 2 3))", "(list 1 2 3)"),
        ("(hypot x, y)", "with no commas"),
        ("#(1, 2)", "with no commas"),
        ("(* (x) 2)", "write x"),
        ("z = 3", "(define z ...)"),
        ("# a comment", "a semicolon"),
    ],
)
def test_another_notation_is_answered_with_vlads(run, text, written):
    assert run.error(NAMES + text).message.endswith(written)


@pytest.mark.parametrize("text", ["(define (g x) x + 1) (g 5)", "(cond (x > 0 1) (else 2))", "(when x < 0 1)"])
def test_an_infix_body_is_an_error_and_not_its_last_operand(text):
    assert "an operator comes first" in evaluate.error(NAMES + text).message


@pytest.mark.parametrize(
    "text", ["(fold + 0 '(#t))", "(map + '(#t))", "(map-reduce + 0 5 l)", "(x y)", "array-reverse"]
)
def test_a_form_that_is_not_infix_is_not_taken_for_it(text):
    assert ";" not in evaluate.error(NAMES + text).message


@pytest.mark.parametrize(
    ("name", "expected"),
    {
        "zeros": np.zeros(N),
        "ones": np.ones(N),
        "full": np.full(N, X),
        "zeros_like": np.zeros_like(A),
        "ones_like": np.ones_like(A),
        "arange": np.arange(N),
            "where": np.where(A > 0, A, B),
        "vstack": np.vstack([A, B]),
        "column_stack": np.column_stack([A, B]),
        "ndim": np.ndim(M),
        "size": np.size(M),
        "take": np.take(A, [2, 0]),
        "flip": np.flip(A),
        "clip": np.clip(A, X, Y),
        "log2": np.log2(X),
        "log10": np.log10(X),
        "arctan2": np.arctan2(Y, X),
        "logit": scipy.special.logit(X),
        "softmax": scipy.special.softmax(A),
        "log_softmax": scipy.special.log_softmax(A),
        "prod": np.prod(A),
        "cumsum": np.cumsum(A),
        "cumprod": np.cumprod(A),
        "average": np.mean(A),
        "var": np.var(A),
        "std": np.std(A),
        "argmax": np.argmax(A),
        "argmin": np.argmin(A),
        "diff": np.diff(A),
        "trace": np.trace(M),
    }.items(),
)
def test_what_is_offered_for_a_name_of_numpys_gives_numpys_result(name, expected):
    offered = evaluate.error(f"(np.{name} 1)").message.partition("; for that, write ")[2]
    np.testing.assert_allclose(evaluate(NAMES + offered), expected, rtol=1e-14)


@pytest.mark.parametrize(
    ("name", "ending"),
    [
        ("zeros", "write (make-array n 0)"),
        ("np.sum", "did you mean array-sum?"),
        ("jnp.max", "did you mean array-max?"),
        ("np.linalg.inv", "did you mean inverse?"),
        ("np.sin", "did you mean sin?"),
        ("a.shape", "did you mean array-shape?"),
        ("m.T", "did you mean transpose?"),
        ("reshape", "did you mean array-reshape?"),
        ("power", "did you mean expt?"),
        ("maximum", "did you mean max?"),
        ("jax.value_and_grad", "did you mean value-and-gradient?"),
        ("True", "did you mean #t?"),
        ("quad", 'did you mean nint, which needs (include "numerical")?'),
        ("jax.jit", "hot code is compiled"),
    ],
)
def test_a_name_from_elsewhere_is_answered(name, ending):
    assert evaluate.error(name).message.endswith(ending)


def test_a_near_name_of_the_programs_own_is_offered_too():
    assert evaluate.error("(let ((one 1)) (ones 3))").message.endswith("(make-array n 1); or did you mean one?")


def test_every_answer_runs_today():
    for answer in {*foreign_names.ANSWERS.values(), *foreign_names.QUALIFIED.values()}:
        if answer not in KEYWORDS and not library_defining(answer):
            assert evaluate.shown(f"{NAMES} (define (f run) 1) {answer}")


def test_no_name_that_vlad_has_is_answered_with_another():
    assert {*foreign_names.ANSWERS, *foreign_names.REMARKS} & {*public_names(), *KEYWORDS} == set()
