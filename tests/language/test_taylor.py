"""Taylor mode, against mpmath and closed forms."""

import itertools
import math

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from tests.fuzz.cases import written
from tests.fuzz.generator import THEMES, generate
from tests.support.engines import InProcess
from tests.support.profiles import examples, only_long

evaluate = InProcess("eval")
compiled_if_long = pytest.mark.parametrize("engine", ["eval", only_long("native")])
only_if_long = pytest.mark.parametrize("engine", [only_long("eval"), only_long("native")])


def series(f, x, n):
    with mp.workdps(40):
        return [float(c) for c in mp.taylor(f, mp.mpf(x), n)]


def assert_series(run, functions, x, n, names="", definitions=""):
    """`functions` maps VLAD text in t to the same in mpmath. They run as one, so that it compiles once."""
    found = run(f"{definitions} ((taylor (lambda (t) (let* ({names}) (list {' '.join(functions)}))) {n}) (real {x}))")
    for (text, f), coefficients in zip(functions.items(), zip(*found, strict=True), strict=True):
        assert_allclose(coefficients, series(f, x, n), rtol=1e-10, atol=1e-12, err_msg=text)


UNARY = {
    **{name: getattr(mp, name) for name in ["sqrt", "exp", "log", "sin", "cos", "tan", "asin", "acos", "atan"]},
    **{name: getattr(mp, name) for name in ["sinh", "cosh", "tanh", "log1p", "expm1", "erf", "erfc"]},
    **{"lgamma": mp.loggamma, "abs": abs, "floor": lambda u: 0, "-": lambda u: -u, "/": lambda u: 1 / u},
}
BINARY = {
    **{"+": mp.fadd, "-": mp.fsub, "*": mp.fmul, "/": mp.fdiv, "expt": mp.power, "hypot": mp.hypot, "atan": mp.atan2},
    **{"min": min, "max": max, "modulo": mp.fmod},
}


@compiled_if_long
def test_every_primitive_has_mpmaths_series(run):
    functions = {f"({name} u)": lambda t, f=f: f(t * t + t) for name, f in UNARY.items()}
    functions |= {f"({name} v u)": lambda t, f=f: f(mp.exp(t), t * t + t) for name, f in BINARY.items()}
    assert_series(run, functions, 0.4, 5, "(u (+ (* t t) t)) (v (exp t))")


def test_either_operand_may_be_a_constant_or_an_array():
    functions = {}
    for name, f in BINARY.items():
        functions[f"({name} 1.3 u)"] = lambda t, f=f: f(mp.mpf(1.3), mp.sin(t))
        functions[f"({name} u 1.3)"] = lambda t, f=f: f(mp.sin(t), mp.mpf(1.3))
        functions[f"(array-sum ({name} (array t u) #(#(3) #(1.3))))"] = lambda t, f=f: sum(
            f(a, mp.mpf(b)) for a in (t, mp.sin(t)) for b in (3, 1.3)
        )
    assert_series(evaluate, functions, 0.4, 4, "(u (sin t))")


@compiled_if_long
def test_a_power_keeps_its_digits_at_and_near_base_zero_and_below_it(run):
    found = run("""(define (power x c) ((taylor (lambda (t) (expt (sin t) c)) 5) x))
                   (array->list (array-map (lambda (x c) (list->array (power x c)))
                                           #(0 0 1e-9 -0.5 -0.5 0) #(3 0 2 3 -2 2.5)))""")
    cases = [(0, 3), (0, 0), (1e-9, 2), (-0.5, 3), (-0.5, -2)]
    expected = [series(lambda t, c=c: mp.sin(t) ** c, x, 5) for x, c in cases]
    assert_allclose(found[:-1], expected, rtol=1e-12, atol=1e-30)
    assert found[-1][:4] == [0, 0, 0, math.inf]


def test_a_whole_exponent_still_has_a_derivative():
    found = evaluate("((derivative-R (lambda (c) (last ((taylor (lambda (t) (expt t c)) 2) 3)))) 2)")
    assert found == pytest.approx(1.5 + math.log(3), rel=1e-13)


@compiled_if_long
def test_zero_times_infinity_is_zero_as_in_the_other_modes(run):
    text = "((jet (lambda (x y z) (+ x (sqrt y) (/ (+ 1 (exp (- z))))))) '((1 0 . -1000) (1 0 . 1) (2 0 . 0)))"
    assert run(text) == [1, 1, 2]


OPERATORS = """
(define (F f) (derivative-F f))
(define (R f) (derivative-R f))
(define ((T f) x) (* 2 (third ((taylor f 2) x))))
"""


def assert_nests(run, nests, text, f, x, tolerance=1e-10):
    calls = [f"({''.join(f'({letter} ' for letter in nest)}f{')' * len(nest)} {x})" for nest in nests]
    with mp.workdps(40):
        expected = [float(mp.diff(f, x, len(nest) + nest.count("T"))) for nest in nests]
    assert_allclose(run(f"{OPERATORS} {text} (list {' '.join(calls)})"), expected, rtol=tolerance)


EVERY_NEST = ["".join(nest) for n in (2, 3) for nest in itertools.product("FRT", repeat=n) if "T" in nest]
NESTS = pytest.mark.parametrize("nests", [["FT", "RT", "TR", "TT"], only_long(EVERY_NEST)], ids=["some", "all"])


@compiled_if_long
@NESTS
def test_it_nests_with_both_modes_and_itself(run, nests):
    text = "(define (f x) (let loop ((u x)) (if (< u 2) (loop (* u (exp x))) u)))"
    assert_nests(run, nests, text, lambda x: x * mp.exp(3 * x), 0.5)


@compiled_if_long
@NESTS
def test_it_nests_over_arrays(run, nests):
    text = "(define (f x) (let ((a (array-build 3 (lambda (i) (* i x))))) (logsumexp (array-set (* a a) 0 x))))"
    assert_nests(run, nests, text, lambda x: mp.log(mp.exp(x) + mp.exp(x * x) + mp.exp(4 * x * x)), 0.5)


def test_an_inner_series_ignores_the_outer_one():
    assert evaluate("((taylor (lambda (x) (* x (second ((taylor (lambda (y) (+ x y)) 1) x)))) 2) 5)") == [5, 1, 0]


@compiled_if_long
def test_it_passes_through_arrays_and_data_that_grows(run):
    definitions = "(define (powers t n) (if (= n 0) '() (cons (lambda (k) (* k t)) (powers (* t t) (- n 1)))))"
    functions = {
        "(sum (map (lambda (p) (p t)) (powers t (real 3))))": lambda t: t**2 + t**3 + t**5,
        "(dot a (array-set a 1 (* t t)))": lambda t: t**3 + 4 * t * t,
        "(array-max (array-append a (* a a)))": lambda t: 4 * t * t,
        "((derivative-R (lambda (y) (array-sum (* y y a)))) t)": lambda t: 6 * t * t,
        "(* t (stop-gradient t))": lambda t: 0.75 * t,
    }
    assert_series(run, functions, 0.75, 5, "(a (array-build (real 3) (lambda (i) (* i t))))", definitions)


MATRIX = "(m (array (array (+ 2 t) (* t t)) (array (* t t) (+ 3 (* t t t)))))"


def matrix(t):
    return mp.matrix([[2 + t, t * t], [t * t, 3 + t**3]])


def test_it_passes_through_the_matrix_procedures(run):
    functions = {
        "(array-ref (matmul m m) 1 0)": lambda t: (matrix(t) ** 2)[1, 0],
        "(array-ref (solve m (array t 1)) 0)": lambda t: mp.lu_solve(matrix(t), [t, 1])[0],
        "(array-ref (cholesky m) 1 1)": lambda t: mp.cholesky(matrix(t))[1, 1],
        "(det m)": lambda t: mp.det(matrix(t)),
        "(log-det m)": lambda t: mp.log(mp.det(matrix(t))),
    }
    assert_series(run, functions, 0.5, 6, MATRIX)


@pytest.mark.parametrize("nests", [["TR", "RT"], only_long(["TT", "TFR"])], ids=["some", "deeper"])
def test_it_nests_over_the_matrix_procedures(nests):
    text = f"(define (f t) (let ({MATRIX}) (+ (det m) (log-det m) (array-sum (solve m (cholesky m))))))"

    def f(t):
        m = matrix(t)
        return mp.det(m) + mp.log(mp.det(m)) + sum(m**-1 * mp.cholesky(m))

    assert_nests(evaluate, nests, text, f, 0.5)


@pytest.mark.parametrize(("size", "shift"), [(3, 0), (3, 1e-13), (10, 0), (10, 1)])
def test_the_series_of_a_determinant_is_right_at_and_near_a_singular_matrix(size, shift):
    ones = f"(make-array {size} (make-array {size} 1))"
    found = evaluate(f"((taylor (lambda (t) (det (+ {ones} (* t (identity-matrix {size}))))) {size}) {shift})")
    assert_allclose(found, series(lambda t: t ** (size - 1) * (t + size), shift, size), rtol=1e-9, atol=1e-9)


RULES = """
(define (g u) (* u u u))
(define opaque-exp
  (custom-jvp (lambda (x) (exp (stop-gradient x))) (lambda (x dx) (let ((y (opaque-exp x))) (cons y (* y dx))))))
(define (scaled-sine a)
  (custom-vjp (lambda (v) (* a (sin (stop-gradient v))))
              (lambda (v) (cons (* a (sin v)) (lambda (dy) (* a (cos v) dy))))))
(define (root-of-two a) (implicit-root (lambda ((list x y)) (list (- (* x x) a) (- y (* x a)))) solver '(1 1)))
(define (solver f start) (let ((x (sqrt (- (car (f '(0 0))))))) (list x (g x))))
"""


@compiled_if_long
def test_it_passes_through_custom_rules_checkpoints_and_roots(run):
    functions = {
        "(opaque-exp (* t t))": lambda t: mp.exp(t * t),
        "(array-sum ((scaled-sine 2) (array t (g t))))": lambda t: 2 * mp.sin(t) + 2 * mp.sin(t**3),
        "((custom-jvp (lambda (u) (* t u)) (lambda (u du) (cons (* t u) (* 2 du)))) t)": (
            lambda t: t * t / 2 + 2 * t - 0.875
        ),
        "(iterate-checkpointed 20 (lambda (u) (* u t)) 1)": lambda t: t**20,
        "(second (root-of-two t))": lambda t: t**1.5,
    }
    assert_series(run, functions, 0.5, 7, definitions=RULES)


@compiled_if_long
@NESTS
def test_it_nests_over_custom_rules_and_fixed_points(run, nests):
    text = f"{RULES} (define (f t) (* (opaque-exp t) (fixed-point (lambda (x) (sqrt (+ t x))) 1)))"
    assert_nests(run, nests, text, lambda t: mp.exp(t) * (1 + mp.sqrt(1 + 4 * t)) / 2, 0.5)


@compiled_if_long
def test_keplers_equation_to_order_20_through_a_fixed_point(run):
    found = run("((taylor (lambda (e) (fixed-point (lambda (x) (+ 1 (* e (sin x)))) 1)) 20) 0.3)")
    assert_allclose(found[-3:], [48.8564320552, -80.8307868866, -119.517584968], rtol=1e-10)


def test_a_large_fixed_point_has_its_series():
    text = "(array-sum (fixed-point (lambda (c) (+ 1 (* x c c))) (make-array 100 1)))"
    assert_allclose(evaluate(f"((taylor (lambda (x) {text}) 4) 0)"), [100, 100, 200, 500, 1400])


def test_a_custom_rule_on_data_that_grows_is_left_to_the_evaluator():
    text = """(define total (custom-jvp (lambda (l) 0) (lambda (l dl) (cons 0 (dot l dl)))))
              ((taylor (lambda (t) (total (map-n (lambda (i) (* i t)) (real 3)))) 3) 1)"""
    assert evaluate(text) == [0, 5, 2.5, 0]
    assert "Taylor mode meets a custom rule" in InProcess("native").error(text).message


AGAINST_FORWARD_MODE = """
(let* ((x {}) (dx {})
       (along (lambda (t) (flatten (f (map-reals (lambda (x dx) (+ x (* t dx))) x dx))))))
  (list ((taylor along 2) 0) (list (along 0) ((derivative along) 0) (/ ((derivative (derivative along)) 0) 2))))"""


@only_if_long
@pytest.mark.parametrize("feature", ["closures", "lists", "arrays"])
@examples(2)
@given(st.integers(0, 1_000_000))
def test_a_random_program_has_the_series_that_forward_mode_gives(engine, feature, seed):
    case = generate(seed, always=[feature], never=["effects", "errors", "mistakes", *THEMES], size=8)
    sizes, x, dx = [f"(real {written(part)})" for part in case.samples[-1]]
    text = f"{case.definitions} (define f (f {sizes})) {AGAINST_FORWARD_MODE.format(x, dx)}"
    found, expected = InProcess(engine)(text)
    assert_allclose(found, expected, rtol=1e-8, atol=1e-9 * max(1, np.abs(expected).max()))


def test_the_result_may_be_any_structure_and_effects_happen_once():
    text = "(write ((jet (lambda (v s) (list 'a (write-real s) (* s v) 7))) '((#(1 2) . 3) (#(0 1) . 1))))"
    assert evaluate.printed(text) == ["3", "((a 3 #(3 6) 7) (a 1 #(1 5) 0))"]


def test_one_compilation_serves_every_order(here):
    text = "(last ((taylor (lambda (x) (/ (exp x) (- 1 x))) (read-real)) 0))"
    assert float(here("run", "--engine", "native", "-e", text, stdin="2000").stdout) == pytest.approx(math.e, rel=1e-14)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("((taylor sin -1) 0)", "taylor needs a whole real"),
        ("((taylor sin 1.5) 0)", "taylor needs a whole real"),
        ("((taylor 3 2) 0)", "taylor needs a procedure"),
        ("((taylor sin 2) #(1))", "taylor needs a real"),
        ("((taylor (lambda (x) sin) 2) 0)", "taylor needs a structure of reals"),
        ("((jet sin) '())", "one or more coefficients"),
        ("((jet sin) '(1 (2)))", "coefficients of one shape"),
        ("((jet sin) '(#(1 2) #(1)))", "coefficients of one shape"),
    ],
)
@compiled_if_long
def test_a_wrong_argument_is_an_error_with_its_place(run, text, words):
    error = run.error(text)
    assert words in error.message and error.span is not None
