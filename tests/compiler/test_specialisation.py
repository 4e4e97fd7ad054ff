"""Specialising takes shapes that only run time knows, nested derivatives, top-level values and large constants.

`(real n)` hides a constant from the compiler, so `(iota (real 3))` is a list of a length known only at run time.
"""

import itertools
import math
import re

import mpmath
import numpy as np
import pytest
from pytest import approx

from tests.support.compiling import INTERPRETER, cap_memory

NTH = "(define (nth operator n f) (if (= n 0) f (operator (nth operator (- n 1) f))))"

# The first of (chain n x) takes y to x^n y, through the list that it captures.
CHAIN = """
(define (chain n x)
  (if (= n 0) '()
      (let ((others (chain (- n 1) x)))
        (cons (lambda (y) (if (null? others) (* x y) ((car others) (* x y)))) others))))
"""

SECOND_ORDERS = [f"({a} ({b} f))" for a, b in itertools.product(("derivative", "gradient"), repeat=2)]


# Dynamic shapes


@pytest.mark.parametrize(("x", "expected"), [("-1", "none"), ("2", "(2 . 4)"), ("7", "#<procedure sin>")])
def test_a_branch_may_join_unlike_shapes(native, x, expected):
    text = "(let ((x (read-real))) (cond ((< x 0) 'none) ((< x 5) (cons x (* x x))) (else sin)))"
    assert native.shown(text, inputs=x) == expected


def test_a_gradient_has_the_shape_of_a_list_made_at_run_time(native):
    text = """((gradient (lambda (l) (sum (map sqr (filter real? l)))))
               (map-n (lambda (i) (if (even? i) 'gap i)) (real 4)))"""
    assert native.shown(text) == "(gap 2 gap 6)"


def test_a_hessian_over_a_list_made_at_run_time(native):
    x = np.arange(3.0)
    expected = 2 * (x[:, None] + x[None, :]) + 2 * x.sum() * np.eye(3)
    assert native("((hessian (lambda (l) (* (sum l) (dot l l)))) (iota (real 3)))") == expected.tolist()


def test_a_gradient_follows_a_sort(native):
    text = """
    (define (insert x l) (if (or (null? l) (< x (car l))) (cons x l) (cons (car l) (insert x (cdr l)))))
    ((gradient (lambda (l) (dot ((reduce insert '()) l) (iota (real 20))))) (map sin (iota (real 20))))"""
    assert native(text) == np.sin(np.arange(20)).argsort().argsort().tolist()


@pytest.mark.parametrize("operator", SECOND_ORDERS)
def test_both_modes_nest_through_an_interpreter_with_closures(native, operator):
    text = f"""{INTERPRETER}
    (define power '(let p (lambda self (lambda n (if0 n 1 (* x ((self self) (+ n -1)))))) ((p p) k)))
    (define (f x) (ev power (list (cons 'x x) (cons 'k (real 50)))))
    ({operator} 1.01)"""
    assert native(text) == approx(50 * 49 * 1.01**48)


@pytest.mark.parametrize("operator", SECOND_ORDERS)
def test_both_modes_nest_through_a_state_machine(native, operator):
    text = f"""
    (define (a n x) (cond ((<= n 0) x) ((> x 0.5) (b (- n 1) (* x x) x)) (else (c (- n 1) (list x (sin x))))))
    (define (b n x y)
      (let loop ((i 0) (z x))
        (cond ((> z 1.5) (c n (list z y))) ((> i 2) (a n (- z y))) (else (loop (+ i 1) (+ z (* y y)))))))
    (define (c n (list p q)) (if (< n 2) (* p q) (b (- n 1) (cos p) (* 0.5 (cos q)))))
    (define (f x) (a (real 9) x))
    ({operator} 0.6)"""

    def a(n, x):
        return x if n <= 0 else b(n - 1, x * x, x) if x > 0.5 else c(n - 1, x, mpmath.sin(x))

    def b(n, z, y, i=0):
        return c(n, z, y) if z > 1.5 else a(n, z - y) if i > 2 else b(n, z + y * y, y, i + 1)

    def c(n, p, q):
        return p * q if n < 2 else b(n - 1, mpmath.cos(p), mpmath.cos(q) / 2)

    assert native(text) == approx(float(mpmath.diff(lambda x: a(9, x), 0.6, 2)))


def test_a_list_of_pullbacks_can_be_differentiated_again(native):
    text = """
    (define (pullbacks fs x)
      (if (null? fs) '() (let (((cons y pullback) ((vjp (car fs)) x))) (cons pullback (pullbacks (cdr fs) y)))))
    (define (slope x)
      ((reduce (lambda (pullback d) (pullback d)) 1)
       (pullbacks (map-n (lambda (i) (if (even? i) sin sqr)) (real 4)) x)))
    ((gradient slope) 0.9)"""
    assert native(text) == approx(float(mpmath.diff(lambda x: mpmath.sin(mpmath.sin(x) ** 2) ** 2, 0.9, 2)))


def test_an_unused_item_of_a_list_adds_no_nan_to_a_gradient(native):
    text = "((gradient (lambda (x) (car (map (lambda (i) (* x (sqrt (- x i)))) (iota (real 4)))))) 1.5)"
    assert native(text) == approx(1.5 * math.sqrt(1.5))


@pytest.mark.parametrize("operator", ["gradient", "gradient-F"])
@pytest.mark.parametrize(
    ("f", "point", "expected"),
    [
        ("(lambda ((list x y)) (+ x (sqrt y)))", "1 0", [1, math.inf]),
        ("(lambda ((list x)) (/ 1 (+ 1 (exp (- x)))))", "-1000", [0]),
        ("(lambda ((list x)) (let ((u (* x (sqrt x)))) (if (> x 0) u x)))", "-1", [1]),
        ("(lambda ((list x y)) (hypot x y))", "0 0", [0, 0]),
        ("(lambda ((list x y)) (/ x y))", "1e-310 1e-300", [1e300, -1e290]),
        ("(lambda ((list x y z)) (max x y z))", "1 1 1", [1 / 3] * 3),
    ],
)
def test_the_rules_keep_their_zero_guards_in_a_hot_loop(native, operator, f, point, expected):
    text = f"""(let ((point (list {point})))
                 (iterate (real 3) (lambda (g) (({operator} {f}) (map real point))) point))"""
    assert native(text) == approx(expected, rel=1e-9, abs=0)


# Nesting of a constant depth


@pytest.mark.parametrize("operator", ["derivative", "gradient"])
def test_a_recursion_may_build_a_seventh_derivative(native, operator):
    assert native(f"{NTH} ((nth {operator} 7 (lambda (x) (* x (exp x)))) (real 1))") == approx(8 * math.e)


def test_a_fifth_derivative_of_a_loop(native):
    expected = mpmath.diff(lambda x: mpmath.sin(mpmath.sin(mpmath.sin(x))), 1, 5)
    assert native(f"{NTH} ((nth derivative 5 (lambda (x) (iterate (real 3) sin x))) 1)") == approx(float(expected))


def test_a_solver_may_differentiate_a_call_of_itself(native):
    text = """
    (define (newton f x)
      (let ((step (/ (f x) ((derivative f) x)))) (if (< (abs step) 1e-12) x (newton f (- x step)))))
    (newton (lambda (a) (- (newton (lambda (x) (- (* x x) a)) 1) 3)) 5)"""
    assert native(text) == approx(9)


def test_a_depth_that_is_read_is_refused_with_where_and_why(native):
    error = native.error(f"{NTH}\n((nth derivative (read-real) sin) 1)", inputs="2")
    assert "nested" in error.message and "run time" in error.message
    assert str(error.span).startswith("<text>:")


def test_a_run_time_list_may_hold_second_derivatives(native):
    text = """(map (lambda (g) (g 1))
                   (map (lambda (i) (derivative (derivative (lambda (x) (* i x x x x))))) (iota (real 3))))"""
    assert native(text) == [0, 12, 24]


@pytest.mark.parametrize("operator", ["derivative", "gradient"])
def test_a_run_time_list_may_be_differentiated_a_fixed_number_of_times(native, operator):
    text = f"""(define (fs) (map (lambda (i) (lambda (x) (* i (exp (* 2 x))))) (iota (real 3))))
               (map (lambda (g) (g 0)) (iterate 5 (map {operator}) (fs)))"""
    assert native(text) == [0, 32, 64]


def test_a_run_time_list_may_hold_third_derivatives_of_run_time_chains(native):
    text = """(define (chain n) (iterate n (lambda (f) (compose sin f)) identity))
              (map (lambda (g) (g 0))
                   (map (lambda (n) (derivative (derivative (derivative (chain n))))) (iota (real 3))))"""
    assert native(text) == [0, -1, -2]


def test_steps_that_take_gradients_may_be_composed_at_run_time(native):
    text = """
    (define ((step f) x) (- x (* 0.1 ((gradient f) x))))
    ((iterate (real 4) (lambda (before) (compose (step (compose sqr sin)) before)) identity) 0.3)"""
    x = 0.3
    for _ in range(4):
        x -= 0.1 * math.sin(2 * x)
    assert native(text) == approx(x)


def test_a_run_time_list_may_hold_derivatives_of_closures_over_lists_of_closures(native):
    text = """
    (define ((total fs) x) (sum (map (lambda (f) (f x)) fs)))
    (define (powers n) (map (lambda (i) (lambda (x) (expt x i))) (iota n)))
    (map (lambda (d) (d 2)) (map (lambda (n) (derivative (total (powers n)))) (iota (real 4))))"""
    assert native(text) == [0, 0, 1, 5]


def test_closures_that_capture_their_own_list_may_be_the_argument_of_a_transform(native):
    assert native(f"{CHAIN} (car ((vjp (lambda (fs) ((car fs) 1))) (chain (real 3) 2)))") == 8


def test_the_derivative_of_an_interpreted_closure_is_a_procedure(native):
    text = f"""{INTERPRETER}
    (define (program n) (if (= n 0) 'f (list 'let 'f '(lambda y (* x (f y))) (program (- n 1)))))
    (((derivative (lambda (x) (ev (program (real 4)) (list (cons 'x x) (cons 'f sin))))) 2) 1)"""
    assert native(text) == approx(4 * 2**3 * math.sin(1))


# Top-level values


def test_a_top_level_pullback_can_be_called_and_differentiated(native):
    text = """(define pullback (cdr ((vjp (lambda (x) (* x x x))) 2)))
              (list (pullback 1) ((gradient (lambda (d) (pullback (* d d)))) 3))"""
    assert native(text) == [12, 72]


def test_a_top_level_backpropagator_gives_the_sensitivity_of_its_closure(apart):
    text = """(define ((parabola k) x) (* k x x))
              (define result ((*j (parabola 3)) 2))
              ((car ((cdr result) 1)) 1)"""
    assert apart(text, preexec_fn=cap_memory) == ["4"]


def test_top_level_backpropagators_of_one_procedure_have_one_shape(native):
    text = """(define a (cdr ((*j sqr) 1))) (define b (cdr ((*j sqr) 2)))
              (cdr ((plus a (zero b)) 1))"""
    assert native(text) == 2


def test_backpropagators_of_closures_over_different_constants_have_one_shape(native):
    text = """(define (back k) (cdr ((*j (lambda (x) (* k x x))) 1)))
              (cdr ((plus (back 3) (zero (back 4))) 1))"""
    assert native(text) == 6


def test_a_backpropagator_made_after_a_redefinition_follows_it(native):
    text = """(define (g x) (* 2 x)) (define (f x) (g x)) (define a (cdr ((*j f) 1)))
              (define (g x) (* 3 x)) (define b (cdr ((*j f) 1)))
              (list (cdr (a 1)) (cdr (b 1)))"""
    assert native(text) == [2, 3]


def test_top_level_bundles_and_transformed_closures_are_values_like_any_other(native):
    text = """(define b (bundle 3 1)) (define f (j* (let ((k 2)) (lambda (x) (* k x x))))) (f b)"""
    assert native.shown(text) == "#<bundle 18 12>"


def test_a_gradient_over_a_large_uniform_list_at_top_level(apart):
    text = """(define points (map-n (lambda (i) (list i (* 2 i))) 100000))
              (define (loss a) (sum (map (lambda ((list x y)) (sqr (- y (* a x)))) points)))
              ((gradient loss) 1)"""
    assert float(*apart(text)) == approx(-2 * sum(i * i for i in range(100000)))


# Programs on constants, which must not be unrolled whole


def test_a_small_network_trains_on_top_level_weights(apart):
    text = """
    (define ((layer w) x) (map (lambda (row) (tanh (dot row x))) w))
    (define (loss ws) (sum (fold (lambda (x w) ((layer w) x)) (iota 16) ws)))
    (define (matrix l) (map-n (lambda (i) (map-n (lambda (j) (/ (sin (+ l (* 16 i) j)) 20)) 16)) 16))
    (define ws (map-n matrix 3))
    (loss (iterate 20 (lambda (w) (map-reals (lambda (a g) (- a (* 0.0001 g))) w ((gradient loss) w))) ws))"""
    weights = [np.sin(layer + np.arange(256.0)).reshape(16, 16) / 20 for layer in range(3)]
    for _ in range(21):
        xs = list(itertools.accumulate(weights, lambda x, w: np.tanh(w @ x), initial=np.arange(16.0)))
        sensitivity = np.ones(16)
        for layer in 2, 1, 0:
            inner = sensitivity * (1 - xs[layer + 1] ** 2)
            sensitivity = weights[layer].T @ inner
            weights[layer] = weights[layer] - 0.0001 * np.outer(inner, xs[layer])
    assert float(*apart(text)) == approx(xs[-1].sum())


def test_all_the_subsets_of_a_static_list(apart):
    text = """
    (define (subsets l)
      (if (null? l) '(()) (let ((more (subsets (cdr l)))) (append more (map (lambda (s) (cons (car l) s)) more)))))
    (length (subsets (map real (iota 16))))"""
    assert apart(text) == [str(2**16)]


def test_all_the_permutations_of_a_constant_list(apart):
    text = """
    (define (orders l)
      (define (starting x) (map (lambda (p) (cons x p)) (orders (remove-if (lambda (y) (= x y)) l))))
      (if (null? l) '(()) ((reduce append '()) (map starting l))))
    (length (orders (iota 8)))"""
    assert apart(text) == [str(math.factorial(8))]


def test_the_code_for_filtering_a_static_list_grows_in_step_with_it(here):
    def operations(length):
        account = here("explain", "-e", f"(sum (filter positive? (map real (iota {length}))))").stdout
        return int(re.search(r"(\d+) operation", account)[1])

    assert operations(40) <= 6 * operations(10)


# The IR


def test_no_closure_pair_or_heap_reaches_the_ir_of_a_static_program(here):
    text = """
    (define ((potential k) p) (/ k (distance p (list 3 4))))
    (define (step p) (v- p (k*v 0.1 ((gradient (potential 2)) p))))
    ((derivative (lambda (x) (magnitude (iterate (read-real) step (list x 1))))) (read-real))"""
    ir = here("explain", "--emit", "ir", "-e", text).stdout
    assert "loop" in ir
    assert not re.search(r"\b(box|unbox|deep_add|densify|r\d+)\b", ir)


def test_a_static_kernel_stays_unboxed_when_dynamic_code_calls_it(here):
    text = """(define (kernel x) (magnitude ((gradient magnitude) (map (lambda (k) (sin (* k x))) (list 1 2 3)))))
              (sum (map kernel (iota (read-real))))"""
    notes = here("explain", "-e", text).stdout
    assert "<text>:2:" in notes and "boxed" in notes
    assert "<text>:1:" not in notes
