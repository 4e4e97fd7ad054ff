"""What the solvers see inside f: prelude/numerical/switches.vlad, and the watch transform of each engine."""

import math

import pytest

from tests.support.engines import to_python
from tests.support.profiles import only_long
from vlad.driver.program import Program
from vlad.driver.tiering import Settings
from vlad.syntax.source import Source
from vlad.values.consoles import MemoryConsole

DEFINITIONS = """
(define (regime-at f x) (%regime f (real x) (%fresh-search 1)))
(define (held-from f x y) ((%held f (regime-at f x)) (real y)))
(define (margins-from f x y) (array->list (%margins f (regime-at f x) (real y))))
(define (switches f from to)
  (let next ((t from) (search (%fresh-search (* 0.01 (abs (- to from))))) (found '()))
    (let* ((regime (%regime f t search))
           ((list found? before after row search)
            (%first-switch "a test" regime (lambda (t) (%margins f regime t)) t to search)))
      (if found? (next after search (cons after found)) (reverse found)))))
"""
EVALUATED = ["eval", only_long("native")]


def inside(text, engine, **options):
    """The value of text that sees the library's own names."""
    program = Program(MemoryConsole([]), Settings(engine=engine, **options))
    (form,) = program.loader.load(Source("<text>", f"(let () {DEFINITIONS} {text})", library=True))
    return to_python(program.perform(form))


@pytest.mark.parametrize("engine", EVALUATED)
@pytest.mark.parametrize(
    ("body", "held", "margins"),
    [
        ("(if (< x 2) (* 10 x) 0)", 35, [-1.5]),
        ("(if (>= x 2) 0 (* 10 x))", 35, [-1.5]),
        ("(abs (- x 2))", -1.5, [-1.5]),
        ("(sign (- x 2))", -1, [-1.5]),
        ("(max x 2)", 2, [-1.5]),
        ("(min x 2)", 3.5, [-1.5]),
        ("(floor x)", 1, [2.5, -1.5]),
        ("(ceiling x)", 2, [2.5, -1.5]),
        ("(round x)", 1, [3, -2]),
        ("(modulo x 2)", 3.5, [1.75, -0.75]),
        ("(quotient x -2)", 0, [-0.75, 2.75]),
        ("(atan (- 2.5 x) -1)", 1.25 * math.pi, [-1]),
        ("(array-sum (abs (- #(0 2 5) x)))", 3.5 - 1.5 + 1.5, [3.5, -1.5, 1.5]),
    ],
)
def test_a_held_switch_goes_on_past_its_place(engine, body, held, margins):
    got = inside(f"(let ((f (lambda (x) {body}))) (cons (held-from f 1.25 3.5) (margins-from f 1.25 3.5)))", engine)
    assert got == pytest.approx([held, *margins])


SMOOTH = [
    "(let loop ((i 0) (s 0)) (if (< i k) (loop (+ i 1) (+ s x)) s))",
    "(if (> (abs k) 1) (* x (max k 2)) x)",
    "(if (= x 0) 1 (/ (sin x) x))",
    "(+ (softplus x) (logsumexp (* x #(1 2 3))) (magnitude (list x k)) (magnitude (* x #(1 2))))",
    "(array-sum (solve (array (array x 1) (array 1 k)) #(1 2)))",
    "(let ((m (array (array x 1) (array 1 k)))) (+ (det m) (log-det m) (array-sum (cholesky m))))",
    "(array-sum (expm (* x #(#(1 2) #(3 4)))))",
    "(let ((m (array (array x 1) (array 1 k)))) (+ (array-sum (car (eigh m))) (array-sum (second (svd m)))))",
    "(let ((m (array (array x 1) (array 1 k)))) (+ (array-sum (cdr (qr m))) (array-sum (lstsq m #(1 2)))))",
    "(array-sum (solve (+ (diagonal (make-array 8 k)) (make-array 8 (make-array 8 x))) (make-array 8 1)))",
    "(newton (lambda (y) (- (* y y y) x)) 1)",
    "(fixed-point (lambda (y) (cos (* 0.1 x y))) 1)",
    "((derivative (lambda (y) (* x (exp y)))) x)",
    "(nint (lambda (y) (exp (* x y))) 0 x)",
]


@pytest.mark.parametrize("engine", EVALUATED)
@pytest.mark.parametrize("body", SMOOTH)
def test_counters_constants_and_the_insides_of_smooth_procedures_are_no_switches(engine, body):
    assert inside(f"(let ((k (real 3))) (%switching? (lambda (x) {body}) (real 1.5)))", engine) is False


@pytest.mark.parametrize("engine", EVALUATED)
@pytest.mark.parametrize(
    ("body", "places"),
    [
        ("(and (> x 3) (< x 3.000000001))", [3, 3.000000001]),
        ("(< (abs (- x 3)) 1e-9)", [3 - 1e-9, 3, 3 + 1e-9]),
        ("(< (sqr (- x 3)) 1e-18)", [3 - 1e-9, 3 + 1e-9]),
        (
            "(> (sin (* 2 x)) 0.999999)",
            [(math.pi * k + s * math.acos(0.999999)) / 2 for k in (0.5, 2.5) for s in (-1, 1)],
        ),
        ("(< (modulo x 2) 1e-6)", [2, 2.000001, 4, 4.000001]),
        ("(sum-n 2 (lambda (i) (if (< 0 (- x i 1) 1e-6) 1 0)))", [1, 1.000001, 2, 2.000001]),
        ("(let down ((x x)) (if (> x 2) (+ 1 (down (- x 2))) 0))", [2, 4]),
        ("(interpolate #(1 2 4) #(0 1 0) x)", [1, 2, 4]),
        ("(array-max (array 2 x (- (* 3 x) 6)))", [2, 3]),
        ("(sort (array 2 x 4))", [2, 4]),
        ("(argsort (list x 3))", [3]),
        ("((gradient (lambda (y) (* y (max x 2)))) 1)", [2]),
        ("((checkpoint abs) (- x 2))", [2]),
        ("(attempt (lambda () (cholesky (array (array (+ 1 (abs (- x 2))))))) (lambda () 0))", [2]),
    ],
)
def test_every_switch_is_found_however_brief(engine, body, places):
    found = inside(f"(switches (lambda (x) {body}) (real 0.1) 4.9)", engine)
    assert all(min(abs(x - place) for x in found) < 1e-12 for place in places)
    assert len(found) <= 2 * len(places) + 2


@pytest.mark.parametrize("engine", EVALUATED)
def test_the_rounding_errors_of_a_converged_loop_are_not_followed(engine):
    text = """(define (kepler m)
                (let next ((e m))
                  (let ((step (/ (- e (* 0.5 (sin e)) m) (- 1 (* 0.5 (cos e))))))
                    (if (< (abs step) 1e-14) e (next (- e step))))))
              (switches (lambda (x) (if (< 2 x 2.000001) 0 (kepler x))) (real 0.1) 3)"""
    found = inside(text, engine)
    assert len(found) < 200
    assert all(min(abs(x - place) for x in found) < 1e-12 for place in (2, 2.000001))


@pytest.mark.parametrize(("engine", "debug_nan"), [("eval", False), ("eval", True), ("native", False)])
def test_a_switch_moves_to_every_order_in_every_mode(engine, debug_nan):
    """The place is the root of a."""
    text = """(define (place a)
                (let* ((f (lambda (x) (if (< (* x x) a) 0 1)))
                       (regime (regime-at f 1)))
                  (%crossing "a test" (lambda (x) (%item (%margins f regime x) 0)) 2)))
              (cons* ((derivative place) 4) ((gradient (derivative place)) 4) ((derivative (gradient place)) 4)
                     ((taylor place 3) 4))"""
    got = inside(text, engine, debug_nan=debug_nan)
    assert got == pytest.approx([1 / 4, -1 / 32, -1 / 32, 2, 1 / 4, -1 / 64, 1 / 512])


@pytest.mark.parametrize("engine", EVALUATED)
def test_switches_at_one_place_are_turned_one_at_a_time_unless_they_move_together(engine):
    text = """(let* ((a (real 2)) (b (real 2))
                     (f (lambda (x) (+ (if (< x a) 0 1) (if (< x b) 0 10) (if (< x a) 0 100))))
                     (g (lambda (x) (+ (if (< x a) 0 1) (if (> x a) 10 0))))
                     (beyond (lambda (f regime) (%regime-beyond f regime (real 2.000000001) 1 (%fresh-search 1))))
                     (one (beyond f (regime-at f 1))))
                (list ((%held f one) 2) ((%held f (beyond f one)) 2) ((%held g (beyond g (regime-at g 1))) 2)))"""
    first, second, together = inside(text, engine)
    assert first in (1, 101)
    assert second in (11, 111)
    assert together == 11
