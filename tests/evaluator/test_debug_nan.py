"""`--debug-nan` stops at the operation that made a NaN, and changes nothing else."""

import math

import pytest

from tests.support.engines import InProcess

evaluate = InProcess("eval")

# The text of the culprit, then words of the message.
NANS = {
    "a root": ("(+ 1 (sqrt -1))", "(sqrt", "sqrt made a NaN from -1"),
    "the first of two": ("(list (/ 0 0) (log -1))", "(/ 0", "/ made a NaN from 0 and 0"),
    "one that a comparison hides": ("(if (< (log -1) 0) 1 2)", "(log", "log"),
    "a primitive as a value": ("(length (map asin '(1 2)))", "(map", "asin made a NaN from 2"),
    "a run of operands": ("(+ 1 (+ (cons* 1 +inf.0 -inf.0)))", "(+ (cons", "+ made"),
    "inside the prelude": ("(+ 1 (dot '(0 1) '(+inf.0 1)))", "(dot", "* made"),
    "a sum of structures": ("(plus '(1 +inf.0) '(1 -inf.0))", "(plus", "plus"),
    "one that was written": ("(list (+ 1 +nan.0))", "(+ 1", "wrote or read"),
    "an element": ("(array-sum (log #(#(1 2) #(3 -4))))", "(log", "element (1 1) from -4"),
    "a reduction": ("(+ 1 (array-sum #(+inf.0 -inf.0)))", "(array-sum", "sum"),
    "a loop's sum": ("(+ 1 (sum-n 2 (lambda (i) (/ (- i 0.5) 0))))", "(sum-n", "+ made"),
    "a matrix product": ("(list (matmul #(#(0 1)) #(+inf.0 1)))", "(matmul", "product"),
    "a primal under a gradient": ("((gradient (lambda (x) (* x (log x)))) -1)", "(log", "log made"),
    "a tangent": ("((derivative (lambda (y) (+ 1 (expt -2 y)))) 2)", "(expt", "derivative of expt at -2 and 2"),
    "a sensitivity": ("((gradient (lambda (y) (+ 1 (expt -2 y)))) 2)", "(expt", "derivative of expt at -2 and 2"),
    "an array's tangent": ("((jvp (lambda (a) (- (expt #(2 -2) a)))) #(1 2) #(1 1))", "(expt", "element (1)"),
    "an array's sensitivity": ("((gradient (lambda (a) (array-sum (expt #(2 -2) a)))) #(1 2))", "(expt", "element (1)"),
    "infinite tangents": ("((derivative (lambda (x) (- (sqrt x) (expt x 0.5)))) 0)", "(- (sqrt", "derivative of -"),
    "infinite sensitivities": ("((gradient (lambda (x) (- (sqrt x) (expt x 0.5)))) 0)", "(sqrt", "opposite infinity"),
    "infinity times zero": ("((derivative (lambda (x) (cos (sqrt x)))) 0)", "(cos", "infinite derivative of sqrt"),
    "zero times infinity": ("((gradient (lambda (x) (cos (sqrt x)))) 0)", "(sqrt", "derivative of sqrt at 0"),
    "a matrix rule": ("((gradient (lambda (m) (- (log-det m)))) #(#(1 1) #(1 1)))", "(log-det", "derivative"),
    "after a harmless one": (
        "(define (f x y two) (+ (expt -2 y) (expt x two)))\n((gradient (lambda (x y) (f x y 2))) -3 2)",
        "(expt -2",
        "at -2 and 2",
    ),
}


@pytest.mark.parametrize(("text", "culprit", "words"), NANS.values(), ids=NANS)
def test_it_stops_at_the_operation(text, culprit, words):
    error = evaluate.error(text, debug_nan=True)
    assert error.span.start == text.index(culprit)
    assert "NaN" in error.message and words in error.message


@pytest.mark.parametrize("outer", ["derivative", "gradient"])
@pytest.mark.parametrize("inner", ["derivative", "gradient"])
def test_it_stops_in_a_second_derivative_alone(outer, inner):
    # The slope in x is y·x^(y-1), which is -4 here. Its slope in y needs log(-2).
    slope = f"(define (slope y) (({inner} (lambda (x) (expt x y))) -2))\n"
    assert evaluate(slope + "(slope 2)", debug_nan=True) == -4
    error = evaluate.error(slope + f"(({outer} slope) 2)", debug_nan=True)
    assert error.span.start == slope.index("(expt")


def test_a_backward_pass_names_the_calls_that_it_reverses():
    text = """(define (weigh v) (sqrt (dot v (list 1 1))))
              (define (size v n) (if (= n 0) (cos (weigh v)) (* 2 (size v (- n 1)))))
              ((gradient (lambda (v) (size v 2))) '(1 -1))"""
    error = evaluate.error(text, debug_nan=True)
    assert [span.line for span in (error.span, *error.calls)] == [1, 2, 2, 2, 3]


POWER = "(define (power x n) (if (< n 0) (/ (power x (- n))) (expt x n))) (define (cube x) (power x 3))"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (POWER + "((gradient cube) -2)", 12),
        (POWER + "((hessian cube) -2)", -12),
        (POWER + "((gradient (gradient (gradient cube))) -2)", 6),
        (POWER + "(array->list ((gradient (lambda (a) (array-sum (cube a)))) #(-1 2)))", [3, 12]),
        ("((derivative (lambda (x) (+ x (sqrt (* 0 x))))) 1)", 1),
        ("((gradient (lambda (x) (/ 1 (+ 1 (exp (- x)))))) -1000)", 0),
        ("((gradient (lambda (x) (if (> x 0) (sqrt x) (* x x)))) -3)", -6),
        ("(car ((gradient (lambda (x y) (sqrt (* x y)))) 0 0))", 0),
        ("((gradient magnitude) '(0 0))", [0, 0]),
        ("(max -inf.0 -inf.0 -inf.0)", -math.inf),
        ("(nan? +nan.0)", True),
        ("(let loop ((i 0)) (if (< i 1000) (loop (+ i 1)) i))", 1000),
        ("(define (back x) (cdr ((*j sqr) x))) (procedure? (plus (back 1) (back 2)))", True),
    ],
)
def test_a_program_with_no_nan_of_its_own_is_left_alone(text, expected):
    assert evaluate(text, debug_nan=True, max_depth=100) == expected


def test_it_leaves_no_trace_in_a_later_program():
    text = "(car (map sqrt '(-1)))"
    evaluate.error(text, debug_nan=True)
    assert math.isnan(evaluate(text))


@pytest.mark.parametrize("engine", ["auto", "eval", "native"])
def test_the_flag_works_with_every_engine(cli, engine):
    program = cli.write("p.vlad", "(write 1)\n(define (f x)\n  (log x))\n(f (read-real))")
    result = cli(program, "--debug-nan", "--quiet", "--engine", engine, stdin="-1")
    assert (result.returncode, result.stdout) == (1, "1\n")
    assert result.stderr.startswith("p.vlad:3:3: error: log made a NaN from -1\n    (log x))\n")
