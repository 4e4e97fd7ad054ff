"""Compiled code keeps the language's promises: tail calls take no depth, and what is out of reach takes no memory."""

import subprocess
import sys

import pytest
from pytest import approx

from tests.support.compiling import INTERPRETER, PATIENCE, cap_memory
from tests.support.paths import ROOT


def value_and_megabytes(text, stdin=""):
    """A process inherits its parent's peak, so a small one stands between the test and vlad."""
    meter = (
        "import resource, subprocess, sys;"
        f"subprocess.run(sys.argv[1:], check=True, timeout={PATIENCE});"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    vlad = [sys.executable, "-m", "vlad", "run", "--engine", "native", "--no-cache", "-e", text]
    result = subprocess.run([sys.executable, "-c", meter, *vlad], input=stdin, capture_output=True, text=True, cwd=ROOT)
    assert result.returncode == 0, result.stderr
    value, peak = result.stdout.split()
    return float(value), int(peak) >> (20 if sys.platform == "darwin" else 10)


# Stack


@pytest.mark.parametrize(
    "text",
    [
        """(define (a n l) (cond ((= n 0) 'done) ((even? n) (b (- n 1) (list n))) (else (c (- n 1) 1 2))))
           (define (b n l) (if (< n 0) l (a n (cons 1 l))))
           (define (c n x y) (if (< n 0) (lambda () x) (b n (list x y))))
           (a (real 1e6) '())""",
        """(define (loop n k) (if (= n 0) (k 'done) (step n (lambda (m) (loop m k)))))
           (define (step n k) (if (> n 0) (k (- n 1)) 'lost))
           (loop (real 1e6) identity)""",
        """(define (wrap n k) (if (= n 0) (k 0) (wrap (- n 1) (lambda (v) (k (+ v 1))))))
           (wrap (real 1e6) (lambda (v) (if (= v 1e6) 'done v)))""",
        f"""{INTERPRETER}
            (ev '(let p (lambda self (lambda n (if0 n end ((self self) (+ n -1))))) ((p p) k))
                (list (cons 'k (real 1e6)) (cons 'end 'done)))""",
    ],
    ids=["unlike states", "a continuation", "a chain of continuations", "an interpreted loop"],
)
def test_tail_calls_need_no_depth(native, text):
    assert native.shown(text, max_depth=100) == "done"


@pytest.mark.parametrize("operator", ["derivative", "gradient"])
def test_mutual_tail_calls_need_no_depth_under_a_transform(native, operator):
    text = f"""(define (f x n) (if (= n 0) x (g (* x 1.000001) (- n 1))))
               (define (g x n) (if (< n 0) 0 (f x n)))
               (({operator} (lambda (x) (f x (real 1e6)))) 1)"""
    assert native(text, max_depth=100) == approx(1.000001**1e6)


# Memory


@pytest.mark.parametrize("start", ["(list 5 6 7)", "(iota (real 3))"], ids=["static", "on the heap"])
def test_ten_million_gradients_take_the_memory_of_ten_thousand(start):
    text = f"""(define (loss w) (sum (map (lambda (x) (sqr (- x 1))) w)))
               (sum (iterate (read-real) (lambda (w) (v- w (k*v 0.1 ((gradient loss) w)))) {start}))"""
    (few, small), (many, large) = value_and_megabytes(text, "1e4"), value_and_megabytes(text, "1e7")
    assert (few, many) == approx((3, 3))
    assert large <= small + 8


def test_a_stream_forgets_what_has_been_passed():
    text = """(define (from n) (cons n (lambda () (from (+ n 1)))))
              (define (each f s) (cons (f (car s)) (lambda () (each f ((cdr s))))))
              (define (item s n) (if (= n 0) (car s) (item ((cdr s)) (- n 1))))
              (item (each sqr (from 0)) (read-real))"""
    (few, small), (many, large) = value_and_megabytes(text, "1e4"), value_and_megabytes(text, "1e7")
    assert (few, many) == (1e8, 1e14)
    assert large <= small + 8


@pytest.mark.parametrize(
    "collect",
    [
        "(let loop ((i 0) (kept '())) (if (= i 1e4) kept (loop (+ i 1) (cons (last-pair (iota n)) kept))))",
        "(map (lambda (i) (last-pair (iota n))) (iota 1e4))",
    ],
    ids=["a loop", "map"],
)
def test_keeping_a_little_of_each_iteration_frees_the_rest(collect):
    text = f"""(define (last-pair l) (if (null? (cdr l)) l (last-pair (cdr l))))
               (let ((n (read-real))) (sum (map car {collect})))"""
    (few, small), (many, large) = value_and_megabytes(text, "2"), value_and_megabytes(text, "401")
    assert (few, many) == (1e4, 4e6)
    assert large <= small + 20


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(leftmost (zero (doubled (real 40) 1)))", "0"),
        ("(let ((t (doubled (real 40) 1))) (leftmost (plus t t)))", "2"),
        ("((gradient (lambda (x) (leftmost (doubled (real 40) (* x x))))) 3)", "6"),
        ("(length ((gradient (lambda (t) (sum (map car t)))) (tails (iota (real 2e4)))))", "20000"),
    ],
)
def test_shared_parts_stay_shared(apart, text, expected):
    definitions = """(define (doubled n t) (if (= n 0) t (doubled (- n 1) (cons t t))))
                     (define (leftmost t) (if (pair? t) (leftmost (car t)) t))
                     (define (tails l) (if (null? l) '() (cons l (tails (cdr l)))))"""
    assert apart(definitions + text, preexec_fn=cap_memory) == [expected]


def test_transforming_a_closure_does_not_copy_the_list_that_it_captures(apart):
    # If it did, this would take 10^11 steps.
    text = """(define (scalers l) (if (null? l) '() (cons (lambda (x) (* x (car l))) (scalers (cdr l)))))
              (define (total k) (sum (map (lambda (f) ((derivative f) 2)) (scalers (k*v k (iota (real 4e5)))))))
              ((derivative total) 1)"""
    assert apart(text) == [str(sum(range(400_000)))]


@pytest.mark.parametrize("outer", ["derivative", "gradient"])
def test_nor_does_transforming_one_of_several_closures(apart, outer):
    text = f"""
    (define (scaler l)
      (cond ((< (car l) 10) (lambda (x) (* x (car l))))
            ((< (car l) 20) (let ((k (car l))) (lambda (x) (* x k))))
            (else (lambda (x) (* (car l) x)))))
    (define (scalers l) (if (null? l) '() (cons (scaler l) (scalers (cdr l)))))
    (define (total k) (sum (map (lambda (f) ((derivative f) 2)) (scalers (k*v k (iota (real 4e5)))))))
    (({outer} total) 1)"""
    assert apart(text) == [str(sum(range(400_000)))]
