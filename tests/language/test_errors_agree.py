"""An error reads the same from either engine, and from the cache: message, position, excerpt and calls."""

import pytest

from tests.support.engines import run_text
from vlad.driver.report import render
from vlad.syntax.source import VladError
from vlad.values.consoles import MemoryConsole

# Each program reads 3, then 4, and the error must point at the text in the last column.
FAULTS = {
    "a part of a real": ("(+ 1 (car (read-real)))", "pair", "(car"),
    "a procedure passed to the prelude": (
        "(define (heads l) (map car l))\n(length (heads (map-n (lambda (i) (if (< i 2) (list i) i)) (read-real))))",
        "pair",
        "(map car",
    ),
    "too few arguments": ("(define (f x y) (+ x y))\n(+ 1 (f (read-real)))", "argument", "(f (read"),
    "too few under a gradient": ("((gradient (lambda (x y) (* x y))) (read-real))", "argument", "((gradient"),
    "a pattern": ("(let (((list a b) (iota (read-real)))) a)", "pattern", "((list a b)"),
    "an unknown name": ("(define (f x) (+ 1 (missing x)))\n(f (read-real))", "missing", "missing"),
    "no clause": ("(* 2 (cond ((< (read-real) 0) 1)))", "cond", "(cond"),
    "a call of a real": ("(+ 1 ((car (iota (read-real))) 4))", "procedure", "((car"),
    "a list for a run": ("(+ 1 (iota (read-real)))", "real", "(+ 1"),
    "a value before its define": ("(define (f) (define a (+ b 1)) (define b 2) a)\n(f)", "before", "b 1"),
    "the end of mutual tail calls": (
        "(define (f n) (if (= n 0) (length n) (g (- n 1))))\n(define (g n) (f n))\n(+ 1 (f (read-real)))",
        "list",
        "(length",
    ),
    "a loop through the prelude": (
        "(define (f n) (if (= n 0) (car n) (iterate 1 f (- n 1))))\n(+ 1 (f (read-real)))",
        "pair",
        "(car",
    ),
    "the end of an improper list": (
        "(define (f l) (fold + 0 l))\n(f (append (iota (read-real)) 7))",
        "list",
        "(fold",
    ),
    "a recursion": ("(define (f n) (if (= n 0) (car n) (+ 1 (f (- n 1)))))\n(f (read-real))", "pair", "(car"),
    "a recursion too deep to list": (
        "(define (f n) (if (= n 0) (car n) (+ 1 (f (- n 1)))))\n(f (* 10000 (read-real)))",
        "pair",
        "(car",
    ),
    "both modes": (
        '(define (f x) (if (> x 2) (error "too big:" x) x))\n'
        "(define (g x) (* 2 ((derivative f) x)))\n((gradient g) (read-real))",
        "too big: 3",
        "(error",
    ),
    "a gradient of a list": ("((gradient iota) (read-real))", "real", "((gradient"),
    "a pullback's shape": ("((cdr ((vjp (map sqr)) (iota (read-real)))) (list 1 2))", "shape", "((cdr"),
    "a bundle's shape": ("(bundle (iota (read-real)) (iota (read-real)))", "shape", "(bundle"),
    "a direction's shape": ("((jvp sum) (iota (read-real)) '(1 2))", "jvp needs a direction in the shape", "((jvp"),
    "a Hessian's vector": ("((hvp array-sum) (make-array (read-real) 1) #(1))", "hvp needs a direction", "((hvp"),
    **{
        f"the first of two array loops, with {what} between them": (
            "(let* ((n (read-real)) (x (make-array n 1)) (a (sum-n n (lambda (i) (array-ref x (* i i))))))\n"
            f"  {between} (+ a (sum-n n (lambda (i) (array-ref x i)))))",
            "but got 4",
            "(array-ref",
        )
        for what, between in {"output": "(write 1)", "an error": '(when (> n 1) (error "later"))'}.items()
    },
    "the first iteration to fail, though a later one fails in a call": (
        "(define (r k) (if (= k 0) (if (> (real 1) 0) (car k) 1) (+ 1 (r (- k 1)))))\n"
        "(sum-n (* 7 (read-real))\n"
        '  (lambda (i) (if (> i 3) (exp (* i (r (real 2)))) (if (> i 1) (error "first") (exp i)))))',
        "first",
        "(error",
    ),
    "an error in a thunk": (
        "(define (f x) (attempt (lambda () (inverse (array (array x))) (car x)) list))\n(cons 1 (f (read-real)))",
        "pair",
        "(car",
    ),
    "a failure in a fallback": (
        "(define (g x) (cons 1 (cholesky (array (array (- x))))))\n"
        "(define (f x) (attempt (lambda () (cons 1 (g x))) (lambda () (cons 2 (g x)))))\n(cons 3 (f (read-real)))",
        "positive definite",
        "(cholesky",
    ),
    "a sum's shape": ("(plus (iota (read-real)) (list 1 2 'a))", "shape", "(plus"),
    "the primal of a list": ("(primal (iota (read-real)))", "bundle", "(primal"),
    "arithmetic on a bundle": ("(sin (j* (read-real)))", "bundle", "(sin"),
    "an untransformed argument": ("((*j (lambda (f) (f 1))) sin)", "*j", "((*j"),
    "the end of input": ("(let loop ((s 0)) (loop (+ s (write (read-real)))))", "end of input", "(read-real"),
}


def outcome(text, engine, **options):
    console = MemoryConsole(["3", "4"])
    with pytest.raises(VladError) as caught:
        run_text(text, engine, console=console, **options)
    return console.lines, render(caught.value)


@pytest.mark.parametrize(("text", "word", "culprit"), FAULTS.values(), ids=FAULTS)
def test_the_whole_error_is_the_same_evaluated_compiled_and_cached(text, word, culprit):
    evaluated = outcome(text, "eval")
    before = text[: text.index(culprit)].split("\n")
    heading = evaluated[1].splitlines()[0]
    assert heading.startswith(f"<text>:{len(before)}:{len(before[-1]) + 1}: error: ")
    assert word in heading
    assert outcome(text, "native") == evaluated
    assert outcome(text, "native") == evaluated


@pytest.mark.parametrize(
    "text",
    [
        "(define (f x) (+ 1 (f x)))\n(f 1)",
        "(define (f x) (* x (f x)))\n((gradient f) 1)",
        "(define (f x) (map f (list x)))\n(f 1)",
    ],
)
def test_recursion_without_end_reads_the_same(text):
    evaluated = outcome(text, "eval", max_depth=50_000)
    assert "--max-depth" in evaluated[1]
    assert outcome(text, "native", max_depth=50_000) == evaluated


def test_an_error_deep_in_a_mutual_recursion_reads_the_same():
    text = """(define (f n) (if (= n 0) (car n) (+ 1 (g n))))
              (define (g n) (* 2 (f (- n 1))))
              (f (* 10000 (read-real)))"""
    evaluated = outcome(text, "eval")
    assert evaluated[1].count("called from") == 2
    assert outcome(text, "native") == evaluated


def test_an_error_after_auto_has_compiled_reads_the_same():
    text = """(define (f i) (if (< i 3e5) (f (+ i 1)) (+ 1 (car i))))
              (begin (write (read-real)) (* 2 (f 0)))"""
    evaluated = outcome(text, "eval")
    assert evaluated[0] == ["3"]
    assert outcome(text, "auto") == evaluated
