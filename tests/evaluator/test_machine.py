"""The machine: calls, limits, fuel, late binding, and where errors point."""

import gc
import sys
import threading

import pytest

from tests.support.engines import InProcess
from tests.support.profiles import only_long_if
from vlad.driver.program import Program
from vlad.driver.tiering import Settings
from vlad.evaluator.machine import Machine, OutOfFuel
from vlad.syntax.source import Source
from vlad.syntax.toplevel import expression
from vlad.values.consoles import MemoryConsole

run = InProcess("eval")
MODES = {
    "plain": "f",
    "F": "(derivative-F f)",
    "R": "(derivative-R f)",
    "FR": "(derivative-F (derivative-R f))",
    "RF": "(derivative-R (derivative-F f))",
    "RR": "(derivative-R (derivative-R f))",
}
EACH_MODE = pytest.mark.parametrize("mode", MODES)


def square_by(mode, x):
    """x² differentiated as often as the mode says."""
    return x * x if mode == "plain" else 2 * x if len(mode) == 1 else 2


def machine_after(definitions, console=None):
    console = console or MemoryConsole()
    program = Program(console, Settings(engine="eval"))
    for form in program.loader.load(Source("<text>", definitions)):
        program.perform(form)
    return Machine(program.environment, console, 100_000)


def pointed_at(text, **options):
    error = run.error(text, **options)
    return [span.source.text[span.start : span.end] for span in (error.span, *error.calls)]


# Calls


@EACH_MODE
def test_tail_calls_take_no_depth_in_any_mode(mode):
    text = f"""
        (define (ping n y k) (if (zero? n) (k y) (pong (- n 1) y k)))
        (define (pong n y k) (if-procedure #t (lambda () ((identity ping) n y k)) '()))
        (define (f x) (let loop ((i 3000) (y x)) (if (zero? i) (ping 3000 y sqr) (loop (- i 1) (+ y 0)))))
        ({MODES[mode]} 3)"""
    assert run(text, max_depth=20) == square_by(mode, 3)


@EACH_MODE
def test_a_pending_call_counts_once_against_the_depth(mode):
    # Each level has a branch that joins and a tail call, which must not add to the depth in either pass.
    text = f"""
        (define (step n x) (* 1 (if (> n 0) (if (> x 0) ((car (list hop n)) (- n 1) x) 0) (* x x))))
        (define (hop n x) ((car (stop-gradient (list step))) n x))
        (define (f x) (step 2000 x))
        ({MODES[mode]} 3)"""
    assert run(text, max_depth=2010) == square_by(mode, 3)
    assert "--max-depth" in run.error(text, max_depth=1900).message


def test_a_value_may_be_deeper_than_the_program_may_go():
    text = "(define l (iterate 5000 (lambda (l) (cons 1 l)) '())) (sum (tangent (bundle l (plus l l))))"
    assert run(text, max_depth=10) == 10000


NESTS = {
    "operands": ("(+ 0 ", ")"),
    "branches that join": ("(* 1 (if (> x 0) ", " 0))"),
    "first arms": ("(if (> x 0) ", " 0)"),
    "second arms": ("(if (< x 0) 0 ", ")"),
    "lets": ("(let ((x (+ x 0))) ", ")"),
    "lambdas": ("((lambda (x) ", ") x)"),
    "pairs": ("(car (cons ", " x))"),
}


@pytest.mark.parametrize("nest", NESTS)
def test_source_nested_ten_thousand_deep_runs_and_differentiates(nest):
    only_long_if(nest in ("first arms", "second arms", "lets"))
    opener, closer = NESTS[nest]
    count = 10_000 // closer.count(")")
    text = f"(define (f x) {opener * count}(* x x){closer * count}) (list (f 3) ((derivative f) 3) ((gradient f) 3))"
    assert run(text) == [9, 6, 6]


def test_names_and_strings_are_never_read_as_python():
    text = r"""(define (entry run {0} None) (list run {0} None "\"{1}\n" 'raise)) (entry 1 2 3)"""
    assert run.shown(text) == r'(1 2 3 "\"{1}\n" raise)'


def test_a_string_of_two_letters_is_not_a_pair():
    assert "pair" in run.error('((lambda ((cons a b)) a) (stop-gradient "ab"))').message


def test_eq_compares_discrete_values_and_reals_only():
    text = """(let ((p (cons 1 2)) (same? (stop-gradient eq?)))
                (list (same? 'a 'a) (same? "a" "a") (same? 2 2) (same? 1 #t) (same? 0 #f) (same? p p) (eq? p '())))"""
    assert run(text) == [True, True, True, False, False, False, False]


# A last operand that is a run of operands


def test_a_run_in_last_place_repeats_no_effect():
    text = """
        (define plus-run +) (define minus-run -) (define (add a b) (plus-run a b))
        (let* ((a (write (read-real))) (three (add a (stop-gradient (cons 10 100)))))
          (write (minus-run (write three) (stop-gradient (cons (read-real) 1)))))"""
    assert run.printed(text, inputs="1 2") == ["1", "111", "108"]


def test_a_run_in_last_place_is_differentiated():
    text = """(define times *) (define (product a b) (times a b))
              (list ((gradient-R product) 2 3 5) ((gradient-F product) 2 3 5) (product 2 3))"""
    assert run(text) == [(15, 10, 6), (15, 10, 6), 6]


# Late binding


def test_a_redefinition_reaches_code_that_was_written_in_line():
    text = """
        (define (inner x) (* 2 x)) (define (middle x) (inner x)) (define (outer x) (middle (+ x 1)))
        (define before (list (outer 1) ((gradient outer) 1)))
        (define (inner x) (* 5 x)) (define + -)
        (list before (outer 3) ((gradient outer) 3))"""
    assert run(text) == [[4, 2], 10, 5]


def test_a_stored_pullback_keeps_the_definitions_that_it_ran_with():
    text = "(define k 2) (define (f x) (* k x)) (define back (cdr ((vjp f) 1))) (define k 7) (list (f 1) (back 1))"
    assert run(text) == [7, 2]


def test_one_expression_means_what_each_environment_says():
    shared = expression("(map (lambda (x) (* k x)) '(1))")
    machines = [machine_after(f"(define k {k})") for k in (2, 3)]
    assert [machine.evaluate(shared)[0] for machine in machines * 2] == [2, 3, 2, 3]


# Fuel and interruption


@EACH_MODE
def test_fuel_stops_a_loop_and_leaves_the_machine_usable(mode):
    machine = machine_after("(define (f x) (if (< x 0) (f (* x 1)) (* x x)))")
    with pytest.raises(OutOfFuel):
        machine.evaluate(expression(f"({MODES[mode]} -1)"), fuel=1000)
    assert machine.evaluate(expression(f"({MODES[mode]} 3)"), fuel=1000) == square_by(mode, 3)


def test_fuel_is_the_same_whether_or_not_code_is_translated_yet():
    console = MemoryConsole()
    machine = machine_after("(define (count n) (write ((gradient sqr) n)) (count (+ n 1)))", console)
    counts = []
    for _ in range(2):
        console.reset()
        with pytest.raises(OutOfFuel):
            machine.evaluate(expression("(count 0)"), fuel=500)
        counts.append(len(console.lines))
    assert 0 < counts[0] == counts[1] < 500


def test_an_interrupt_leaves_the_machine_and_python_as_they_were():
    class Interrupting(MemoryConsole):
        def read_token(self):
            raise KeyboardInterrupt

    machine = machine_after("(define (f n) (if (zero? n) (read-real) (+ 1 (f (- n 1)))))", Interrupting())
    before = sys.getrecursionlimit(), gc.isenabled()
    with pytest.raises(KeyboardInterrupt):
        machine.evaluate(expression("(f 5000)"))
    assert (sys.getrecursionlimit(), gc.isenabled()) == before
    assert machine.evaluate(expression("((gradient sqr) 4)")) == 8


def test_threads_may_share_a_machine():
    machine = machine_after("(define (power x n) (if (zero? n) 1 (* x (power x (- n 1)))))")
    texts = {n: expression(f"((gradient (lambda (x) (power x {n}))) 1)") for n in (20_000, 30_000, 40_000)}
    slopes = {}
    threads = [threading.Thread(target=lambda n=n: slopes.update({n: machine.evaluate(texts[n])})) for n in texts]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert slopes == {n: n for n in texts}


# Positions. Each holds whether the callee is known, and so perhaps written in line, or not.

HIDING = pytest.mark.parametrize("hide", ["{}", "(stop-gradient {})"], ids=["known", "unknown"])


@HIDING
def test_an_error_lists_the_calls_that_are_pending(hide):
    f, g, h = (hide.format(name) for name in "fgh")
    text = f"(define (h x) (sin x)) (define (g x) ({h} x)) (define (f x) (+ 1 ({g} x))) ({f} #t)"
    assert pointed_at(text) == ["(sin x)", f"({g} x)", f"({f} #t)"]


@HIDING
def test_a_mismatch_belongs_to_the_call_even_in_tail_position(hide):
    g = hide.format("g")
    assert pointed_at(f"(define (g a b) a) (define (f x) ({g} x)) (f 1)") == [f"({g} x)", "(f 1)"]


@HIDING
@pytest.mark.parametrize("name", ["length", "car", "last", "sin"])
def test_a_tail_call_into_the_library_stays_pending(hide, name):
    callee = hide.format(name)
    assert pointed_at(f"(define (f l) ({callee} l)) (f #t)") == [f"({callee} l)", "(f #t)"]


@HIDING
def test_it_is_pending_only_until_the_chain_returns_to_the_user(hide):
    both, each = hide.format("(compose bad identity)"), hide.format("map")
    define = "(define (bad x) (sin #f))"
    assert pointed_at(f"{define} (define (f) ({both} 1)) (f)") == ["(sin #f)", "(f)"]
    assert pointed_at(f"{define} (define (f) ({each} bad '(1))) (f)") == ["(sin #f)", f"({each} bad '(1))", "(f)"]


@pytest.mark.parametrize("transform", ["j*", "*j"])
def test_a_transformed_call_fails_like_the_plain_one(transform):
    define = "(define (g a b) (+ 1 (sin b))) (define (f h x) (h x))"
    for argument in ("1", "(cons 1 (list 2))"):
        plain, transformed = (f"{define} (f ({how} g) ({how} {argument}))" for how in ("real", transform))
        assert run.error(transformed).message == run.error(plain).message
        assert pointed_at(transformed)[:-1] == pointed_at(plain)[:-1]


def test_an_error_lists_only_the_innermost_calls():
    error = run.error("(define (f n) (+ 1 (f n))) (f 0)", max_depth=50_000)
    assert "depth" in error.message and len(error.calls) < 10_001


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("(define (f x) (* x 2)) (f 1 2)", "was f given too many arguments"),
        ("(define (f x) (* x 2)) (f)", "was f given too few arguments"),
        ("(define (f x g) (g x)) (f 1 sin cos)", "too many arguments"),
        ("(define (f a b c) a) (f 1 2)", "f takes 3 arguments, but got 2"),
        ("(define (f a (list b)) a) (f 1 '(2 3))", "the end of a list where argument 2, (2 3), has (3)"),
        ("(+ (list 1 2))", "the list (1 2)"),
        ("(atan 1 2 3)", "1 or 2 real arguments"),
        ("(read-real 1)", "no arguments"),
        ("(append '(1) '(2) '(3))", "append takes 2 arguments, but got 3"),
        ("((j* sqr) 3)", "bundle"),
        ("((*j identity) sin)", "*j"),
        ("((cdr ((vjp sqr) 3)) '(1))", "shape"),
        ("(+ (iterate 100 (lambda (t) (cons t t)) 1) 2)", "..."),
    ],
)
def test_a_message_says_what_was_wanted(text, words):
    assert words in run.error(text).message
