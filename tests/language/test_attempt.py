"""What `attempt` promises besides its values, which are in tests/cases/attempt.vlad."""

import math

import pytest

from tests.support.engines import ENGINES, InProcess
from vlad import NumericalError
from vlad.compiler.pipeline import Compiler
from vlad.driver.program import Program
from vlad.driver.tiering import Settings
from vlad.ir.printer import show_program
from vlad.syntax.source import Source
from vlad.values.consoles import MemoryConsole

ROOT = "(define (root x) (array-sum (cholesky (array (array x)))))\n"
native = InProcess("native")


@pytest.fixture(params=ENGINES)
def run(request):
    return InProcess(request.param)


def compiled(text):
    program = Program(MemoryConsole(), Settings())
    (form,) = program.loader.load(Source("<text>", text))
    return show_program(Compiler(program.environment).lower(form.value).function)


def test_a_failure_has_a_class_of_its_own_and_a_mistake_has_not(run):
    assert type(run.error("(inverse (array (array (real 0))))")) is NumericalError
    assert type(run.error("(fixed-point sqrt (real -1))")) is NumericalError
    assert type(run.error("(inverse (array (array (real 0) 1)))")) is not NumericalError
    assert type(run.error('(error "the matrix is singular")')) is not NumericalError


def test_a_loop_through_the_fallback_takes_no_depth_and_keeps_no_memory(run):
    text = """(let retry ((left (real 3000)))
                (attempt (lambda () (root (- 1 (array-max (make-array 10000 left)))))
                         (lambda () (retry (- left 1)))))"""
    assert run(ROOT + text, max_depth=100, max_memory=20 << 20) == 1


def test_a_failure_gives_back_the_depth_that_it_unwinds(run):
    text = """(define (nest n) (if (= n 0) (root (real -1)) (+ 1 (nest (- n 1)))))
              (iterate (real 50) (lambda (count) (attempt (lambda () (nest (real 80))) (lambda () (+ count 1)))) 0)"""
    assert run(ROOT + text, max_depth=100) == 50


def test_a_limit_is_no_numerical_failure(run):
    text = "(define (f x) (+ (root x) (f x))) (attempt (lambda () (f (real 1))) (lambda () 0))"
    assert "--max-depth" in run.error(ROOT + text, max_depth=1000).message


def test_output_comes_once_when_auto_changes_engine_inside_the_thunk():
    text = """((derivative
                 (lambda (x) (attempt (lambda () (write (read-real)) (root (iterate 3e5 (lambda (y) (- y 1)) x)))
                                      (lambda () (write 2) (* 3 x)))))
               0)"""
    assert InProcess("auto").printed(f"{ROOT}(write {text})", inputs="7") == ["7", "2", "3"]


def test_the_nan_checks_neither_stop_at_a_rejected_trial_nor_keep_its_calls():
    run, solvers = InProcess("eval"), f'(include "numerical") {ROOT}'
    text = "(list (newton (lambda (x) (log (root x))) 10) (minimize (lambda (x) (- (* 50 x) (log (root x)))) 0.5))"
    assert run(solvers + text, debug_nan=True) == pytest.approx([1, 0.01], rel=1e-6)
    error = run.error(ROOT + "(attempt (lambda () (+ 1 (root -1))) (lambda () (sqrt -1)))", debug_nan=True)
    assert "sqrt made a NaN" in error.message and [call.column for call in error.calls] == [1]


def test_a_solver_of_equations_makes_no_nan_of_its_own():
    text = """(include "numerical")
              (list (newton (lambda (x) (sqr (- x 1))) 1) (root-between log 0 3)
                    ((gradient (lambda (a) (car (fixed-point (lambda (x y) (cons (+ a (/ x y)) 2)) '(0 . 2))))) 1))"""
    assert InProcess("eval")(text, debug_nan=True) == pytest.approx([1, 1, 2])


def test_a_search_for_a_minimum_makes_no_nan_of_its_own():
    text = """(include "numerical")
              (list (car (minimize (lambda (x y) (expt (- x 1) 4)) '(0 . 0)))
                    (car (least-squares-with '((upper 2 . +inf.0)) (lambda (x y) (list (- x 5) (* x y))) '(0 . 1)))
                    (minimize-with '((lower . 3)) sqr 4))"""
    assert InProcess("eval")(text, debug_nan=True) == pytest.approx([1, 2, 3])


def test_a_thunk_that_cannot_fail_compiles_to_the_same_code_as_its_body():
    gradient = "((gradient (lambda (x) {})) (read-real))"
    body = "(sum-n (read-real) (lambda (i) (sin (* i x))))"
    attempt = f"(attempt (lambda () {body}) (lambda () (write x)))"
    assert compiled(gradient.format(attempt)) == compiled(gradient.format(body))


def test_a_thunk_runs_once_unless_it_is_differentiated():
    text = "(attempt (lambda () (exp (array-sum (cholesky (array (array (read-real))))))) (lambda () 0))"
    code = compiled(text)
    assert code.count("= exp") == 1 and code.count("call thunk") == 1 and "host seek" not in code


# Each item is the root of 4, but that at the first index fails, and that at the second is an error.
LONG_SUM = """(define (total at-failure at-error)
                (sum-n (real 200000)
                       (lambda (i) (if (= i at-error) (error "too far") (root (if (= i at-failure) -1 4))))))"""


def test_a_failure_on_a_thread_is_caught_without_compiling_again(monkeypatch):
    compilations, lower = [], Compiler.lower
    monkeypatch.setattr(Compiler, "lower", lambda *given: compilations.append(lower(*given)) or compilations[-1])
    text = "(map (lambda (i) (attempt (lambda () (total i -1)) (lambda () i))) (list (real 5) 199999 -1))"
    # A small matrix would run in SIMD lanes, which cannot tell which iteration failed.
    root = "(define (root x) (array-ref (cholesky (* x (identity-matrix 7))) 0 0))"
    assert native(root + LONG_SUM + text, threads=2, cache=False) == [5, 199999, 400000]
    assert ["threads]" in show_program(each.function) for each in compilations] == [True]


def test_a_small_matrix_that_is_indefinite_is_caught_without_compiling_again(monkeypatch):
    compilations, lower = [], Compiler.lower
    monkeypatch.setattr(Compiler, "lower", lambda *given: compilations.append(lower(*given)) or compilations[-1])
    factor = "(lambda () (array-ref (cholesky (array (array 1 r) (array r 1))) 1 1))"
    text = f"(map (lambda (r) (attempt {factor} (lambda () -1))) (real '(0.6 1.5)))"
    assert native(text, cache=False) == pytest.approx([0.8, -1]) and len(compilations) == 1


def test_the_first_iteration_to_fail_decides_on_threads_too():
    text = ROOT + LONG_SUM + "(attempt (lambda () (total (real {}) (real {}))) (lambda () 'failed))"
    assert native.shown(text.format(3000, 3200), threads=2) == "failed"
    assert native.error(text.format(3200, 3000), threads=2).message == "too far"


def test_each_thread_catches_its_own_failures():
    text = """((gradient (lambda (a)
                           (sum-n (real 100000)
                                  (lambda (i) (attempt (lambda () (root (* a (cos i)))) (lambda () a))))))
               (real 1))"""
    slope = math.fsum(math.sqrt(math.cos(i)) / 2 if math.cos(i) > 0 else 1 for i in range(100000))
    assert native(ROOT + text, threads=2) == pytest.approx(slope, rel=1e-12)
