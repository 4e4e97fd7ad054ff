"""LLVM changes no bit of a program's own arithmetic and, under `--fast-math`, none on which a result may jump."""

import math
import random
import re

import llvmlite.binding as llvm
import pytest

from tests.support.building import build, execute
from tests.support.engines import InProcess, run_text
from vlad.compiler.pipeline import Compiler
from vlad.driver.program import Program
from vlad.driver.tiering import Settings
from vlad.ir.target import Target
from vlad.native.llvm import _optimised
from vlad.syntax.source import Source
from vlad.values.consoles import MemoryConsole
from vlad.values.printer import show

N = 4900
JUMPS = {
    "(modulo i 49)": lambda i: i % 49,
    "(quotient i 49)": lambda i: i // 49,
    "(floor (/ i 49))": lambda i: i // 49,
    "(array-ref #(0 1 2) (modulo (floor (/ i 49)) 3))": lambda i: i // 49 % 3,
    "(ceiling (* 10 (* 0.1 i)))": lambda i: math.ceil(10 * (0.1 * i)),
    "(round (+ (* i 0.7) -0.2))": lambda i: round(i * 0.7 - 0.2),
    "(if (< (- (* i 0.1) (/ i 10)) 0) 1 0)": lambda i: i * 0.1 < i / 10,
    "(if (= (- (+ (* i 0.1) 0.3) 0.3) (* i 0.1)) 1 0)": lambda i: i * 0.1 + 0.3 - 0.3 == i * 0.1,
    "((derivative (lambda (x) (abs (+ x (- (* i 0.1) (/ i 10)))))) 0)": lambda i: (
        (i * 0.1 > i / 10) - (i * 0.1 < i / 10)
    ),
}
LOOPS = [
    "(sum-n {n} (lambda (i) {term}))",
    "(let loop ((i 0) (total 0)) (if (< i {n}) (loop (+ i 1) (+ total {term})) total))",
]


@pytest.mark.parametrize("loop", LOOPS, ids=["lanes", "scalar"])
@pytest.mark.parametrize("term", JUMPS)
def test_fast_math_moves_no_jump(loop, term):
    text = loop.format(n=f"(real {N})", term=term)
    assert run_text(text, "native", fast_math=True) == sum(map(JUMPS[term], range(N)))


@pytest.mark.parametrize(
    "text",
    [
        "(define xs (array-build (real {n}) f)) (array-sum (ceiling xs))",
        "(sum (map ceiling (map-n f (real {n}))))",
        "(array-sum (ceiling (array-scan (lambda (last i) (f i)) 0 (array-build (real {n}) identity))))",
    ],
)
def test_nor_one_whose_argument_was_stored_first(text):
    program = "(define (f i) (* 10 (* 0.1 i)))" + text.format(n=N)
    assert run_text(program, "native", fast_math=True) == sum(math.ceil(10 * (0.1 * i)) for i in range(N))


def test_fast_math_still_frees_what_is_continuous(cli):
    text = "(let ((x (read-real))) (+ (* x x) (floor (* x 0.1))))"
    llvm = cli("repl", "--fast-math", stdin=f",explain --emit llvm {text}\n").stdout
    assert (llvm.count("fmul reassoc"), llvm.count("fadd reassoc"), llvm.count("fmul double")) == (1, 1, 1)


POWERS = [f"(expt {base} x)" for base in (2, 4, 8, 10, 0.5, 0.125)]
POWERS += [f"(expt x {exponent})" for exponent in (2, -1, 0.5, -0.5, 3, "(real 2)", "(real -1)", "(real 0.5)")]
POWERS += ["(expt 8 (floor x))", "(expt (exp (/ x 99)) 7)", "((derivative (lambda (y) (expt 8 y))) x)"]
POINTS = [random.Random(seed).uniform(1, 300) for seed in range(1500)]
INPUT = " ".join(map(repr, POINTS))


def test_each_power_is_the_evaluators_to_the_bit(tmp_path):
    text = f"(iterate {len(POINTS)} (lambda (ignored) (let ((x (read-real))) (print {' '.join(POWERS)}))) 0)"
    expected = InProcess("eval").printed(text, INPUT)
    assert [float(line.split()[2]) for line in expected] == [math.pow(8, x) for x in POINTS]
    assert InProcess("native").printed(text, INPUT) == expected
    build("-e", text, "-o", tmp_path / "out")
    assert execute(tmp_path / "out", stdin=INPUT)[1].splitlines() == expected


def test_so_it_is_on_arrays(run):
    powers = [power for power in POWERS if "(exp " not in power and "derivative" not in power]
    each = f"(list {' '.join(f'(list->array (map (lambda (x) {power}) xs))' for power in powers)})"
    whole = f"(let ((x (list->array xs))) (list {' '.join(powers)}))"
    assert run.shown(f"(define xs '({INPUT})) {whole}") == show(run_text(f"(define xs '({INPUT})) {each}"))


PROCESSORS = [
    ("aarch64-unknown-linux-gnu", "neoverse-n1"),
    ("arm64-apple-macosx", "apple-m1"),
    ("x86_64-unknown-linux-gnu", "skylake"),
]


def multiply_adds(function, operator, triple, cpu):
    """How many there are in the assembly of a hot loop around the function's slope."""
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    try:
        machine = llvm.Target.from_triple(triple).create_target_machine(cpu=cpu, opt=2)
    except RuntimeError:
        pytest.skip(f"this LLVM has no target for {triple}")
    program = Program(MemoryConsole(), Settings())
    text = f"""(let ((a (read-real)) (b (read-real)) (c (read-real)))
                 (let loop ((x (read-real))) (if (< x 9) (loop (({operator} {function}) x)) x)))"""
    (form,) = program.loader.load(Source("<text>", text))
    modules = Compiler(program.environment, target=Target(cpu, 2)).lower(form.value).modules()
    assert any(module.level for module in modules)
    assembly = "".join(machine.emit_assembly(_optimised(*module, machine)) for module in modules)
    return len(re.findall(r"^\s+(?:v?fn?m(?:add|sub)|fml[as])", assembly, re.M))


@pytest.mark.parametrize(("triple", "cpu"), PROCESSORS)
@pytest.mark.parametrize("operator", ["derivative", "gradient"])
def test_a_slope_is_fused_only_with_an_exact_product_so_that_equal_products_cancel(operator, triple, cpu):
    assert multiply_adds("(lambda (x) (- (* a (sin x)) (* b (exp x))))", operator, triple, cpu) == 0
    assert multiply_adds("(lambda (x) (+ (* a (sin x)) (* 4 (exp x))))", operator, triple, cpu) == 1
