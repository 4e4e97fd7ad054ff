"""`vlad explain` says what is compiled, what is boxed and where, and what is left to the evaluator."""

import re

import llvmlite.binding as llvm
import pytest

NTH = "(define (nth n f) (if (= n 0) f (derivative (nth (- n 1) f))))"


@pytest.fixture
def explain(here):
    def run(text, *flags):
        result = here("explain", *flags, here.write("p.vlad", text))
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    return run


def test_a_static_program_is_compiled_with_nothing_boxed(explain):
    heading, note = explain("(define (f x) (* x x))\n((gradient f) (read-real))").splitlines()
    assert heading.startswith("p.vlad:2:1: ") and "is compiled" in heading
    assert "nothing is boxed" in note


def test_a_boxed_value_is_traced_to_the_line_that_grows_it(explain):
    text = "(define (grow n)\n  (if (= n 0) '() (cons n (grow (- n 1)))))\n\n(sum (grow (read-real)))"
    assert re.search(r"p\.vlad:[12]:\d+: grow .*boxed", explain(text))


def test_a_list_that_is_boxed_is_not_also_said_to_be_a_union(explain):
    account = explain("(iota (read-real))")
    assert "boxed" in account and "union" not in account


@pytest.mark.parametrize("other", ["(cons 1 2)", "1"])
def test_a_union_is_traced_to_its_branch(explain, other):
    assert re.search(r"p\.vlad:2:\d+: .*union.*none", explain(f"(write\n (if (> (read-real) 0) 'none {other}))"))


def test_what_is_left_to_the_evaluator_has_a_place_and_a_reason(explain):
    account = explain(f"{NTH}\n((nth (read-real) sin) 1)\n((nth 3 sin) 1)")
    assert re.search(r"p\.vlad:2:1: .*left to the evaluator", account)
    assert re.search(r"p\.vlad:\d+:\d+: .*nested.*run time", account)
    assert re.search(r"p\.vlad:3:1: .*is compiled", account)


def test_expressions_are_not_run_and_defines_print_nothing(explain):
    account = explain('(define x (write 12345))\n(print "hello")\n(car x)\n(let loop () (loop))')
    assert account.count("is compiled") == 4
    assert "12345" not in account and "hello" not in account


def test_the_ir_of_a_derivative_is_plain_arithmetic(explain):
    ir = explain("((derivative sin) (read-real))", "--emit", "ir")
    assert re.findall(r"= (\S+)", ir) == ["host", "cos", "-", "%unordered", "ieq"]


def test_the_core_language_is_shown_without_running_anything(explain):
    assert "lambda" in explain("(define (f x) (* x x))\n(define y (car 1))", "--emit", "core")


def test_the_llvm_text_is_a_valid_module(explain):
    module = llvm.parse_assembly(explain("(sin (read-real))", "--emit", "llvm"))
    module.verify()
    assert "vlad_entry" in [function.name for function in module.functions]


def test_the_assembly_has_the_entry_point(explain):
    assert "vlad_entry:" in explain("(sin (read-real))", "--emit", "asm")


def test_a_syntax_error_is_reported_as_by_run(here):
    explained, run = here("explain", "-e", "(if 1 2)"), here("run", "-e", "(if 1 2)")
    assert explained.returncode == 1
    assert explained.stderr == run.stderr


def test_an_unknown_stage_is_a_wrong_command_line(here):
    result = here("explain", "--emit", "bytecode", "-e", "1")
    assert result.returncode == 2 and "--emit" in result.stderr
