"""The derivative toolbox, beyond `cases/toolbox.vlad`: nesting, effects, memory and bad input."""

import math
from itertools import product

import pytest
from hypothesis import settings

LONG = settings().max_examples > settings.get_profile("vlad").max_examples

# Each is another way to compute (f x).
WAYS = {
    "custom-jvp": "((custom-jvp f (jvp f)) x)",
    "custom-vjp": "((custom-vjp f (vjp f)) x)",
    "custom-derivatives": "((custom-derivatives f (jvp f) (vjp f)) x)",
    "checkpoint": "((checkpoint f) x)",
    "iterate-checkpointed": "(iterate-checkpointed 17 (lambda (total) (+ total (/ (f x) 17))) 0)",
    "fixed-point": "(fixed-point (lambda (u) (let ((y (f x))) (+ y (* 0.01 (sin (- u y)))))) 0)",
    "implicit-root": "(implicit-root (lambda (u) (- (exp u) (exp (f x)))) (lambda (g u0) (f x)) 0)",
    "jvp-many": "(second ((jvp-many (lambda (k) (* k (f x)))) 1 '(1 2)))",
}
SECOND_DERIVATIVES = [
    *[f"((derivative-{outer} (derivative-{inner} h)) 0.5)" for outer, inner in product("FR", repeat=2)],
    "(* 2 (last ((taylor h 2) 0.5)))",
]


def nested(*names):
    """h is exp(t³), with t both captured by the innermost procedure and in its argument."""
    procedure = "(lambda (x) (exp (* t x)))"
    for name in names:
        procedure = f"(let ((f {procedure})) (lambda (x) {WAYS[name]}))"
    return f"(define (h t) ({procedure} (* t t)))"


CURVATURE = (6 * 0.5 + 9 * 0.5**4) * math.exp(0.5**3)


@pytest.mark.parametrize("name", WAYS)
def test_an_operator_has_second_derivatives(run, name):
    nestings = SECOND_DERIVATIVES if LONG else SECOND_DERIVATIVES[1::2]
    assert run(f"{nested(name)} (list {' '.join(nestings)})") == pytest.approx([CURVATURE] * len(nestings), rel=1e-11)


PAIRS = list(enumerate(product(WAYS, repeat=2)))


@pytest.mark.parametrize(("index", "names"), PAIRS if LONG else PAIRS[11::17], ids=str)
def test_an_operator_works_inside_another(run, index, names):
    assert run(f"{nested(*names)} {SECOND_DERIVATIVES[index % 5]}") == pytest.approx(CURVATURE, rel=1e-11)


# Custom derivatives

SNAP = "(define snap (custom-jvp round (lambda (x dx) (cons (round x) dx))))"


def test_the_value_of_a_ruled_call_keeps_its_rule_under_an_inner_derivative(run):
    inner = "(lambda (x) ((derivative (lambda (y) (* y (snap x)))) 1))"
    assert run(f"{SNAP} (list ((derivative {inner}) 2.25) ((derivative-R {inner}) 2.25))") == [1, 1]


def test_a_rule_gives_a_slope_to_a_constant(run):
    f = "(custom-jvp (lambda (x) 5) (lambda (x dx) (cons 5 (* 3 dx))))"
    assert run(f"(list ((derivative {f}) 1) ((gradient {f}) 1))") == [3, 3]


def test_rules_may_call_each_other_at_any_order(run):
    text = """
    (define s (custom-jvp (lambda (x) (sin (stop-gradient x))) (lambda (x dx) (cons (s x) (* (c x) dx)))))
    (define c (custom-jvp (lambda (x) (cos (stop-gradient x))) (lambda (x dx) (cons (c x) (- (* (s x) dx))))))
    (map (derivative-R (derivative-R (derivative-R s))) '(0 1))"""
    assert run(text) == pytest.approx([-1, -math.cos(1)])


def test_each_mode_takes_its_own_rule(run):
    f = "(custom-derivatives sqr (lambda (x dx) (cons 9 (* 10 dx))) (lambda (x) (cons 9 (lambda (dy) (* 20 dy)))))"
    assert run(f"(let ((f {f})) (list (f 3) ((derivative-F f) 3) ((derivative-R f) 3)))") == [9, 10, 20]


def test_a_rule_that_takes_a_short_cut_at_zero_is_transposed(run):
    """Both rules solve u = dx + u/2, and stop at once when they are given 0."""
    text = """
    (define (doubled d) (let go ((u 0)) (let ((next (+ d (/ u 2)))) (if (= next u) u (go next)))))
    (define by-pullback (custom-vjp identity (lambda (x) (cons x doubled))))
    (list ((derivative-R (custom-jvp identity (lambda (x dx) (cons x (doubled dx))))) 1)
          ((derivative-F by-pullback) 1)
          (second ((jvp-many by-pullback) 1 '(1))))"""
    assert run(text) == pytest.approx([2, 2, 2])


def test_a_pullback_that_clips_is_linear_to_forward_mode(run):
    clip = "(custom-vjp identity (lambda (x) (cons x (lambda (dy) (max -0.01 (min 0.01 dy))))))"
    assert run(f"((derivative (derivative (lambda (x) ({clip} (* x x))))) 0)") == 2


@pytest.mark.parametrize(
    "rule",
    [
        "(stop-gradient dx)",
        "(* 1e-200 dx dx)",
        "(+ dx x)",
        "(/ x dx)",
        "(if (> x 0) x dx)",
        "(if (> dx 0) dx 0)",
        "(iterate (real 3) (lambda (total) (+ total dx)) x)",
        "(array-sum (array-set (make-array 3 x) 1 dx))",
        "(let go ((n (real 3))) (if (= n 0) (abs dx) (* 2 (go (- n 1)))))",
        "((custom-vjp identity (lambda (u) (cons u (lambda (dy) (* 2 dy))))) dx)",
    ],
)
def test_a_rule_with_no_transpose_is_refused(run, rule):
    error = run.error(f"((gradient (custom-jvp identity (lambda (x dx) (cons x {rule})))) (real 2))")
    assert "cannot transpose" in error.message


@pytest.mark.parametrize("engine", ["eval"])
def test_debug_nan_ignores_the_values_with_which_a_rule_is_tested(run):
    f = "(custom-jvp array-sum (lambda (x dx) (cons 0 (array-sum (/ dx x)))))"
    assert list(run(f"((gradient {f}) #(0 2))", debug_nan=True)) == [math.inf, 0.5]


def test_a_rule_takes_a_list_whose_length_is_read_at_run_time(run):
    text = """
    (define doubled (custom-vjp identity (lambda (l) (cons l (lambda (dl) (k*v 2 dl))))))
    (define (f l) (magnitude-squared (doubled l)))
    (let ((l (iota (read-real)))) (list ((gradient f) l) (cdr ((jvp f) l l))))"""
    assert run(text, inputs="3") == [[0, 4, 8], 20]


def test_a_rule_works_on_each_element_of_an_array(run):
    f = "(lambda (a) (array-sum (array-map (lambda (x) (* x (snap x))) a)))"
    assert run.shown(f"{SNAP} ((gradient {f}) #(0.25 1.75 3))") == "#(0.25 3.75 6)"


def test_a_procedure_may_recurse_through_its_rule_or_its_checkpoint(run):
    text = """
    (define (power a n)
      (define (ruled x k)
        (if (= k 0)
            x
            ((custom-jvp (lambda (x) (* a (ruled x (- k 1)))) (lambda (x dx) (cons 0 (* (expt a k) dx)))) x)))
      (ruled a n))
    (define (cubed x n) (if (= n 0) x ((checkpoint (lambda (x) (* x (cubed x (- n 1))))) x)))
    (let ((n (read-real)))
      (list ((gradient (lambda (a) (power a n))) 2) ((derivative-R (derivative-R (lambda (x) (cubed x n)))) 2)))"""
    assert run(text, inputs="2") == [12, 12]


@pytest.mark.parametrize("engine", ["native"])
def test_a_rule_may_fail_in_a_loop_that_would_be_parallel(run):
    f = '(custom-jvp sin (lambda (x dx) (if (> x 7000) (error "too far" x) (cons x dx))))'
    error = run.error(f"((gradient (lambda (a) (sum-n (real 100000) (lambda (i) ({f} (* i a)))))) 1)")
    assert "too far" in error.message


def test_a_rule_adds_nothing_for_a_value_that_is_not_used(run):
    rule = "(custom-vjp sqrt (lambda (x) (cons 0 (lambda (dy) (/ dy (* 2 (sqrt x)))))))"
    f = f"(lambda (x y) (let ((root ({rule} y))) (if (> (real x) 5) root x)))"
    assert run(f"((gradient {f}) 1 0)") == (1, 0)


@pytest.mark.parametrize("name", ["custom-jvp", "custom-vjp", "checkpoint", "implicit-root"])
def test_output_happens_once_under_two_transforms(run, name):
    way = WAYS[name].replace("(lambda (g u0) (f x))", "(lambda (g u0) (write-real (sqr x)))")
    text = f"(define (h x) (let ((f (lambda (u) (write-real (* x u))))) {way})) ((gradient (gradient h)) 3)"
    assert run.printed(text) == ["9"]


def test_a_checkpoint_reads_its_input_once(run):
    f = "(lambda (x) (* (iterate-checkpointed 20 (lambda (u) (* u (read-real))) x) (read-real)))"
    assert run(f"((gradient {f}) 1)", inputs="2 " + "1 " * 18 + "3 5") == 30


# Memory

# The state is arrays, since a loop over a few reals would carry its slopes forward, and save nothing.
PENDULUM = """
(define ((swing k) q w) (let ((w (- w (* 1e-5 k (sin q))))) (cons (+ q (* 1e-5 w)) w)))
(define ((angle iterate) k)
  (array-sum (car (iterate 300000 (swing k) (cons (make-array (real 20) 1) (make-array (real 20) 0))))))"""


@pytest.mark.parametrize("engine", ["native"])
def test_checkpoints_give_a_gradient_that_plain_iteration_has_no_room_for(run):
    assert "memory" in run.error(f"{PENDULUM} ((gradient (angle iterate)) 2)", max_memory=1 << 20).message
    slope = run(f"{PENDULUM} ((gradient (angle iterate-checkpointed)) 2)", max_memory=1 << 20)
    assert slope == pytest.approx(run(f"{PENDULUM} ((derivative (angle iterate)) 2)"), rel=1e-9)


@pytest.mark.parametrize("engine", ["native"])
def test_a_slow_fixed_point_saves_none_of_its_iterations(run):
    f = "(lambda (a) (array-sum (fixed-point (lambda (x) (+ (* 0.999 x) (* 0.001 a a))) (make-array 100 0))))"
    assert run(f"((gradient {f}) 3)", max_memory=4 << 20) == pytest.approx(600, rel=1e-10)


# Fixed points and roots


def test_a_fixed_point_that_repels_has_its_derivative(run):
    assert run("((gradient (lambda (a) (fixed-point (lambda (x) (- (* 3 x) a)) 1))) 2)") == 0.5


@pytest.mark.parametrize("scale", [1e-20, 1, 1e20])
def test_a_fixed_point_is_as_exact_at_any_scale(run, scale):
    text = f"(fixed-point (lambda ((list x y)) (list (+ (* 0.99 x) {scale}) (* 0.5 y))) (list 0 {scale}))"
    assert run(text) == pytest.approx([100 * scale, 0], rel=1e-11, abs=1e-13 * scale)


@pytest.mark.parametrize("modes", ["FF", "FR", "RF", "RR"] if LONG else ["FR"])
def test_a_large_fixed_point_has_second_derivatives(run, modes):
    """x is a(1 + M + M² + ...)b, where M halves and shifts, so the sum of its squares is a² times a constant."""
    text = f"""
    (define (shifted x) (array-append (array-slice x 1 70) #(0)))
    (define (h a) (magnitude-squared (fixed-point (lambda (x) (+ a (* 0.5 (shifted x)))) (make-array 70 0))))
    ((derivative-{modes[0]} (derivative-{modes[1]} h)) 0)"""
    assert run(text) == pytest.approx(2 * sum((2 - 0.5**k) ** 2 for k in range(70)), rel=1e-11)


def test_a_root_may_be_shaped_unlike_its_equations(run):
    text = """
    (define (root a)
      (implicit-root (lambda ((list tag x v)) (array (- (* x x) a) (- (array-ref v 0) (* a x))))
                     (lambda (f start) (list 'root 2 #(8)))
                     #f))
    ((derivative root) 4)"""
    assert run.shown(text) == "(root 0.25 #(3))"


def test_the_start_of_a_root_may_be_a_bracket(run):
    middle = "(lambda (f (list low high)) (/ (+ low high) 2))"
    assert run(f"((gradient (lambda (a) (implicit-root (lambda (x) (- (* x x) a)) {middle} '(1 3)))) 4)") == 0.25


# jvp-many

DIRECTIONS = {"static": "2", "many": "5", "read": "(read-real)"}


@pytest.mark.parametrize("count", DIRECTIONS.values(), ids=DIRECTIONS)
def test_jvp_many_goes_along_arrays_and_prints_once(run, count):
    text = f"""
    (define (f a) (write-real (array-sum (* a a a))))
    (write ((jvp-many f) #(1 2) (map-n (lambda (k) (array 1 k)) {count})))"""
    slopes = [3 + 12 * k for k in range(int(count) if count.isdigit() else 3)]
    assert run.printed(text, inputs="3") == ["9", f"(9 {' '.join(map(str, slopes))})"]


@pytest.mark.parametrize("count", DIRECTIONS.values(), ids=DIRECTIONS)
def test_jvp_many_takes_the_forward_rule(run, count):
    f = "(custom-derivatives identity (lambda (x dx) (cons x (* 10 dx))) (lambda (x) (cons x identity)))"
    found = run(f"((jvp-many (compose array-sum {f})) #(1 2) (map-n (lambda (k) (array 1 k)) {count}))", inputs="3")
    assert found == [3, *[10 + 10 * k for k in range(int(count) if count.isdigit() else 3)]]


@pytest.mark.parametrize("engine", ["eval", "auto"])
def test_jvp_many_reads_its_input_once(run):
    text = "(list ((jvp-many (lambda (x) (* x (read-real)))) 2 (iota (read-real))) (read-real))"
    assert run(text, inputs="3 5 7") == [[10, 0, 5, 10], 7]


def test_jvp_many_of_directions_read_at_run_time_can_be_differentiated(run):
    text = """
    (define (f (list x y)) (list (* x x y) 'tag))
    (let ((n (read-real)))
      ((gradient (lambda (x) (sum (map car (cdr ((jvp-many f) (list x 3) (map-n (lambda (k) (list k x)) n))))))) 2))"""
    assert run(text, inputs="3") == 6 * (0 + 1 + 2) + 3 * 3 * 2**2


# Bad input

FAULTS = [
    ("(custom-jvp sin 3)", ["custom-jvp", "procedure", "3"]),
    ("(checkpoint 3)", ["checkpoint", "procedure"]),
    ("(iterate-checkpointed 1.5 sin 0)", ["iterate-checkpointed", "1.5"]),
    ("((derivative (custom-jvp sin (lambda (x dx) dx))) 1)", ["custom-jvp", "pair"]),
    ("((gradient (custom-jvp sin (lambda (x dx) (list x dx)))) 1)", ["custom-jvp", "shape"]),
    ("((gradient (custom-vjp sin (lambda (x) (cons x x)))) 1)", ["custom-vjp", "pullback"]),
    ("((gradient (custom-vjp array-sum (lambda (x) (cons 3 (lambda (dy) (array dy)))))) #(1 2))", ["shape"]),
    ('((gradient (gradient (custom-jvp sin (lambda (x dx) (error "no slope"))))) 1)', ["no slope"]),
    ("((derivative (custom-jvp sin (lambda (x dx) (cons x (read-real))))) 1)", ["read-real", "rule"]),
    ("(define f (custom-jvp - (lambda (x dx) (cons (f x) (f dx))))) ((gradient f) 1)", ["rule needs itself"]),
    *[
        (f"((gradient (custom-jvp sin (lambda (x dx) (cons x {dy})))) 1)", ["custom-jvp", "linear in dx"])
        for dy in ("(* dx dx dx)", "(+ dx 1)", "(abs dx)")
    ],
    ("((derivative (custom-vjp sin (lambda (x) (cons x sqr)))) 1)", ["custom-vjp", "linear in dy"]),
    ("(implicit-root sin (lambda (f x) #(0 0)) 1)", ["implicit-root", "shape", "#(0 0)"]),
    ("((gradient (lambda (a) (car (fixed-point (lambda (x y) (cons x a)) '(0 . 0))))) 1)", ["fixed-point", "singular"]),
    ("(fixed-point - 1)", ["fixed-point", "not converge", "last residual was 2"]),
    ("(fixed-point (lambda (x) (- (sqrt x) 2)) 1)", ["fixed-point", "NaN", "last residual was 2"]),
    ("(fixed-point-with '((max-iterations . 3)) (lambda (x) (/ x 2)) 8)", ["3 iterations", "last residual was 1"]),
    ("(fixed-point-with '((steps . 3)) cos 1)", ["fixed-point", "steps", "max-iterations"]),
    ("(fixed-point (lambda (x) (list x)) 1)", ["fixed-point", "shape"]),
    ("(implicit-root sin (lambda (f x) (sqrt x)) -1)", ["implicit-root", "NaN", "last residual"]),
    ("((gradient (lambda (a) (implicit-root (lambda (x) (list x a)) cdr 0))) 0)", ["implicit-root", "equations"]),
    ("((jvp-many sin) 1 2)", ["jvp-many", "list"]),
    ("((jvp-many sin) 1 '((1 2)))", ["shape"]),
]


@pytest.mark.parametrize(("text", "words"), FAULTS)
def test_a_fault_is_named_and_placed(run, text, words):
    error = run.error(text)
    assert [word for word in words if word not in error.message] == []
    assert error.span is not None
