"""`auto` evaluates what is cheap and compiles what is hot, and nothing but the time tells which it did."""

import json
import math
import subprocess
import sys

import pytest
from pytest import approx

from tests.support.engines import InProcess
from tests.support.paths import ROOT
from vlad.driver.program import Program
from vlad.driver.tiering import Settings
from vlad.syntax.source import Source, VladError
from vlad.values.consoles import MemoryConsole

COUNT = "(define (count n) (let loop ((i 0)) (if (< i n) (loop (+ i 1)) i)))"
NTH = "(define (nth n f) (if (= n 0) f (derivative (nth (- n 1) f))))"


class Transcript(MemoryConsole):
    """Notes each read among the lines, so that their order shows."""

    def read_token(self):
        token = super().read_token()
        self.lines.append(f"read {token}")
        return token


def perform(text, console=None):
    """The last value, and how many expressions were evaluated and compiled."""
    program = Program(console or MemoryConsole(), Settings())
    values = [program.perform(form) for form in program.loader.load(Source("<text>", f"{COUNT} {NTH} {text}"))]
    return values[-1], (program.engine.timings.evaluated, program.engine.timings.compiled)


def test_a_sum_imports_neither_llvmlite_nor_numpy():
    command = [sys.executable, "-X", "importtime", "-m", "vlad", "-e", "(+ 1 2)"]
    result = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, check=True)
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in result.stderr.splitlines()}
    assert result.stdout == "3\n"
    assert "vlad" in imported and not imported & {"llvmlite", "numpy"}


def test_cheap_work_is_evaluated_and_hot_work_is_compiled():
    assert perform("((gradient sqr) 3) (count 10) (count 1e7)") == (1e7, (2, 1))


def test_auto_is_the_default(cli):
    result = cli("--timings", "-e", f"{COUNT} (count 1e7)")
    assert result.stdout == "10000000\n"
    assert json.loads(result.stderr)["compiled"] == 1


def test_effects_before_and_after_it_turns_hot_happen_once_and_in_order():
    console = Transcript(["1", "2", "3"])
    text = """(begin (write 'first) (write (read-real)) (write 'held)
                     (write (count 1e6)) (write (read-real)) (write 'last))
              (read-real)"""
    assert perform(text, console) == (3, (1, 1))
    assert console.lines == ["first", "read 1", "1", "held", "1000000", "read 2", "2", "last", "read 3"]


def test_a_loop_that_reads_and_writes_as_it_turns_hot_misses_nothing():
    console = Transcript(map(str, range(300)))
    text = "(iterate 300 (lambda (total) (write (+ total (read-real) (- (count 1e4) 1e4)))) 0)"
    assert perform(text, console) == (sum(range(300)), (0, 1))
    assert console.lines == [line for i in range(300) for line in (f"read {i}", str(i * (i + 1) // 2))]


def test_a_hot_define_has_its_effects_once():
    console = Transcript(["5"])
    assert perform("(define n (+ (write (read-real)) (count 1e6))) n", console)[0] == 1_000_005
    assert console.lines == ["read 5", "5"]


@pytest.mark.parametrize("n", ["10", "1e6"])
def test_what_was_written_before_an_error_stays_written(n):
    console = MemoryConsole()
    with pytest.raises(VladError, match="pair"):
        perform(f"(begin (write 'before) (car (count {n})))", console)
    assert console.lines == ["before"]


def test_hot_work_that_cannot_be_compiled_is_evaluated_with_its_effects_once():
    console = Transcript(["3"])
    value, counts = perform("(begin (write 'go) (write (count 3e5)) ((nth (read-real) sin) 1))", console)
    assert value == approx(-math.cos(1))
    assert counts == (1, 0)
    assert console.lines == ["go", "300000", "read 3"]


@pytest.mark.parametrize("operators", ["derivative " * 12, "gradient " * 12, "derivative gradient " * 6])
def test_a_deep_nest_of_derivatives_is_hot_although_it_does_little_arithmetic(operators):
    nest = "".join(f"({name} " for name in operators.split()) + "(lambda (x) (exp (* 2 x)))" + ")" * 12
    assert perform(f"({nest} 0)") == (2**12, (0, 1))


def test_a_shallow_nest_is_not():
    assert perform("((nth 4 (lambda (x) (exp (* 2 x)))) 0)") == (16, (1, 0))


def test_each_engine_can_use_the_closures_of_the_other():
    text = f"""{COUNT}
    (define cheap (let ((k 2)) (lambda (x) (* k x x))))
    (define hot (let ((k (count 1e6))) (lambda (x) (* k (cheap x)))))
    (list ((derivative hot) 1) ((gradient hot) 1))"""
    assert InProcess("auto")(text) == [4e6, 4e6]


def test_the_pullback_of_a_hot_function_works_in_cheap_and_in_hot_expressions():
    text = """(define pullback (cdr ((vjp (lambda (x) (* (count 3e5) x x))) 1)))
              (define cheap (pullback 1))
              (+ cheap (pullback (count 3e5)))"""
    assert perform(text)[0] == 6e5 + 6e5 * 3e5


def test_a_redefinition_reaches_code_that_was_compiled():
    text = """(define (f x) (* x x)) (define (g) ((gradient f) (count 1e6))) (g)
              (define (f x) (* 5 x)) (g)"""
    assert perform(text) == (5, (0, 2))
