"""Derivatives as terms: the laws of linear algebra, their size, and their errors.

Compiling a term's interpreter takes seconds, so the laws are tried in the evaluator.
"""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal

import vlad
from tests.fuzz.cases import written
from tests.fuzz.generator import FEATURES, THEMES, generate
from tests.support.engines import InProcess
from tests.support.paths import ROOT
from tests.support.profiles import examples, only_long
from vlad.driver.program import Program
from vlad.driver.tiering import Settings
from vlad.syntax.source import Source
from vlad.values.consoles import MemoryConsole

INCLUDE = '(include "linear-map")'
evaluate = InProcess("eval")

LAWS = """
(define (laws term dx dy)
  (let ((simple (linear-simplify term)))
    (list (flatten (linear-apply term dx))
          (flatten (linear-apply (linear-adjoint term) dy))
          (linear->matrix term)
          (linear->matrix simple)
          (linear->matrix (linear-adjoint simple))
          (- (linear-size term) (linear-size simple)))))
(define (by-both-modes f x dx dy) (list (flatten (cdr ((jvp f) x dx))) (flatten ((cdr ((vjp f) x)) dy))))
(define (noise seed like)
  (unflatten like (array-build (array-length (flatten like)) (lambda (i) (sin (* seed (sqr (+ i 1))))))))
(define (check f x)
  (let ((dx (noise 1 x)) (dy (noise 2 (f x))))
    (list (flatten dx) (flatten dy) (laws ((frechet f) x) dx dy) (by-both-modes f x dx dy))))
"""


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-10)


@pytest.fixture(scope="module")
def library():
    """One program for many tests, so that the library is translated once."""
    return vlad.loads(INCLUDE + LAWS, engine="eval")


@pytest.fixture(scope="module")
def program():
    program = Program(MemoryConsole(), Settings(engine="eval"))
    for form in program.loader.load(Source("include", INCLUDE)):
        program.perform(form)
    return program


def check_laws(checked):
    dx, dy, (image, back, matrix, simple, adjoint, nodes_saved), (tangent, sensitivity) = checked
    assert_close(image @ dy, dx @ back)
    assert_close(image, tangent)
    assert_close(back, sensitivity)
    assert_close(matrix @ dx, image)
    assert_close(simple, matrix)
    assert_close(adjoint, matrix.T)
    assert nodes_saved >= 0


def value_of(text):
    return vlad.evaluate(text, engine="eval")


@pytest.mark.parametrize("features", ["closures forward reverse", "lists", "matrices"])
@examples(3)
@given(st.integers(0, 1_000_000))
def test_the_laws_hold_for_random_programs(library, features, seed):
    """⟨Ax, y⟩ = ⟨x, A*y⟩, simplifying keeps the matrix, and the term is what both modes compute."""
    case = generate(seed, always=features.split(), never={*FEATURES, *THEMES} - {*features.split()}, size=3)
    sizes, point, _ = map(written, case.samples[-1])
    check_laws(library.check(value_of(f"{case.definitions} (f {sizes})"), value_of(point)))


@pytest.mark.parametrize(
    "body",
    [
        "(list (cholesky m) (det m) (log-det m) (inverse m) (matmul m m) (solve m v) (transpose m))",
        "(list (+ (array-reshape v '(2 1 1)) m) (array-max-along 0 m) (array-sum-along 1 m) (array-set m 1 v))",
        "(list (outer v m) (diagonal v) (array-append (array-slice v 0 0) v) (array-sum (array-slice v 1 1)))",
        "(let ((x (array-ref v 0))) (list (- (- x)) (+ x (* 2 x) x) (max x 1 x) (/ 1 x v) (atan x 2) (expt 2 x) 'a))",
        "(let ((get (lambda () (sin v)))) (list (plus v v) (tangent ((bundle get (plus get get)))) (primal (j* m))))",
        "(list ((hessian (lambda (u) (det (* m (outer u u))))) v) ((cdr ((vjp (lambda (u) (matmul m (sin u)))) v)) v))",
        only_long("(list ((checkpoint sin) v) (fixed-point (lambda (u) (cos (* u (array-ref v 0) 0.5))) 0))"),
        only_long("(linear-apply (linear-adjoint ((frechet (lambda (u) (* u u (array-ref u 1)))) v)) v)"),
    ],
)
def test_the_laws_hold_for_each_kind_of_operation(library, body):
    point = np.array([1.0, -0.7]), np.array([[2.0, 0.3], [0.5, 1.5]])
    check_laws(library.check(value_of(f"{INCLUDE} (lambda (v m) {body})"), point))


def test_the_term_of_a_composition_is_the_composition_of_the_terms(library):
    f, g = value_of("(lambda (v) (* v (array-sum v)))"), value_of("(lambda (v) (dot v (sin v)))")
    x = np.array([1.0, 2.0])
    y = x * 3
    composed = library.linear_compose(library.frechet(g)(y), library.frechet(f)(x))
    assert_close(library["linear->matrix"](composed), [(np.sin(y) + y * np.cos(y)) @ (3 * np.eye(2) + x[:, None])])


def test_a_term_prints_readably():
    assert evaluate.shown(f"{INCLUDE} ((frechet (lambda (x y) (- (* x y) y))) 2 5)") == (
        "(linear-map (from (0 . 0)) (to 0) (is 7) (where (0 (identity) (of) (size 2))"
        " (1 (project 0) (of 0) (size 1)) (2 (project 1) (of 0) (size 1))"
        " (3 (scale 5) (of 1) (size 1)) (4 (scale 2) (of 2) (size 1)) (5 (sum) (of 3 4) (size 1))"
        " (6 (negate) (of 2) (size 1)) (7 (sum) (of 5 6) (size 1))))"
    )


def test_1000_shared_steps_make_a_few_thousand_nodes_which_simplify_to_one_factor():
    size, simple_size, slope = evaluate(f"""{INCLUDE}
        (define term ((frechet (lambda (x) (iterate 1000 (lambda (u) (/ (+ u (sin u)) 2)) x))) 0.5))
        (let ((simple (linear-simplify term)))
          (list (linear-size term) (linear-size simple) (linear-apply simple 1)))""")
    u, expected = 0.5, 1.0
    for _ in range(1000):
        u, expected = (u + math.sin(u)) / 2, expected * (1 + math.cos(u)) / 2
    assert 1000 <= size <= 3010
    assert (simple_size, slope) == (2, pytest.approx(expected, rel=1e-11))


def test_simplifying_keeps_the_derivative_of_a_factor_that_happens_to_be_0_or_1():
    slope = "(derivative (lambda (a) (linear-apply (linear-simplify ((frechet (lambda (x) (* a x))) 3)) 1)))"
    assert evaluate(f"{INCLUDE} (map {slope} '(0 1))") == [1, 1]


def test_an_unused_value_adds_no_nan():
    term = "((frechet (lambda (x y) (let ((unused (sqrt -1))) (sqrt (- y)) (+ x (sqrt y))))) 1 0)"
    assert evaluate(f"{INCLUDE} (linear-apply {term} (cons 1 0))") == 1


def test_an_inner_derivative_is_followed_and_writes_once(run):
    lines = run.printed(f"""{INCLUDE} (define (cube u) (* u u (write-real u)))
        (write ((frechet (lambda (x) (print 'at x) ((gradient cube) x))) 2))""")
    assert lines[:-1] == ["at 2", "2"]
    assert "(left #(#(12)))" in lines[-1]


def test_compiled_code_makes_simplifies_transposes_and_differentiates_a_term():
    text = f"""{INCLUDE} (define (f v) (dot v (tanh (* (array-ref v 0) v))))
        (define (slopes v) (linear-apply (linear-adjoint (linear-simplify ((frechet f) v))) 1))
        (define (error-at v) (- (cdr ((jvp slopes) v #(1 2))) ((hvp f) v #(1 2))))
        (error-at (array (read-real) 0.5))"""
    assert_close(InProcess("native")(text, inputs="0.3"), [0, 0])


def test_a_redefinition_reaches_a_term_that_is_made_later():
    assert evaluate(f"""{INCLUDE} (define (g x) (* 2 x)) (define (f x) (g x))
        (define (slope) (linear-apply ((frechet f) 1) 1))
        (define before (slope)) (define (g x) (* 3 x)) (list before (slope))""") == [2, 3]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("((frechet 1) 1)", "frechet needs a procedure"),
        ("((frechet car) (cons 1 sin))", "structure of reals as its point"),
        ("((frechet (lambda (x) sin)) 1)", "structure of reals as the result"),
        ("((frechet (lambda (x y) x)) 1)", "takes 2 arguments"),
        ("((frechet (lambda (x) (car x))) 1)", "pair"),
        ("((frechet (lambda (x) (x 1))) 1)", "procedure"),
        ("((frechet (lambda (x) (sqr x x))) 1)", "argument"),
        ("(linear-apply 1 1)", "linear-apply needs a linear map"),
        ("(linear-apply ((frechet sin) #(1 2)) #(1 2 3))", "shape"),
        ("(linear-compose ((frechet sin) 1) ((frechet sin) #(1)))", "shape"),
        ("(linear-add ((frechet array-sum) #(1)) ((frechet sin) #(1)))", "shape"),
        ("(linear-apply '(linear-map (from 0) (to 0) (is 1) (where (1 (negate) (of 1) (size 1)))) 1)", "malformed"),
        ("((frechet (lambda (x) ((j* (vjp sin)) (j* x)))) 1)", "backpropagator"),
        ("((divided-difference sin) 1 #(2))", "two reals"),
    ],
)
def test_misuse_is_an_error_in_the_users_text(program, text, words):
    with pytest.raises(vlad.VladError, match=words) as caught:
        program.perform(*program.loader.load(Source("misuse", text)))
    assert caught.value.file == "misuse"


def test_the_gaussian_mixtures_gradient_is_the_closed_form():
    text = (ROOT / "examples" / "gaussian-mixture.vlad").read_text()
    text += "(define (listed (record logits means factors)) (list logits means factors))"
    example = vlad.loads(text + "(define given (listed parameters)) (define found (listed slopes))", engine="eval")
    (logits, means, factors), points = example.given, example.points
    covariances = [factor @ factor.T for factor in factors]
    densities = [
        multivariate_normal(mean, covariance).logpdf(points)
        for mean, covariance in zip(means, covariances, strict=True)
    ]
    shares = softmax(np.array(densities) + (logits - logsumexp(logits))[:, None], axis=0)
    by_means, by_factors = [], []
    for share, mean, factor, covariance in zip(shares, means, factors, covariances, strict=True):
        precision = np.linalg.inv(covariance)
        pulls = (points - mean) @ precision
        by_means.append(share @ pulls)
        by_factors.append(
            ((pulls.T * share) @ pulls + (2 * example.degrees - share.sum()) * precision) @ factor - factor
        )
    by_logits = shares.sum(axis=1) - len(points) * softmax(logits)
    for actual, expected in zip(example.found, (by_logits, by_means, by_factors), strict=True):
        assert_close(actual, expected)
