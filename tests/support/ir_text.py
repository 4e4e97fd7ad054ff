"""Tests of the IR on a few lines of its text."""

import math
from collections import Counter

from tests.support.ir_interpreter import outcome
from vlad.ir import nodes as ir
from vlad.ir.checker import NOTHING, check
from vlad.ir.parser import parse_program
from vlad.ir.printer import show_program
from vlad.ir.target import Target
from vlad.ir.traversal import reachable, walk

TARGET = Target(cpu=None, register_width=4)


def parse(text):
    function = parse_program(text)
    check(function, "parsing")
    return function


def checked(test):
    """The text of a branch that fails unless `test` holds."""
    return f"if {test}\n yield\n else\n host fail\n unreachable"


def guarded(test):
    """The text of a branch that deoptimises unless `test` holds."""
    return f"if {test}\n yield\n else\n host deoptimise\n unreachable"


def on_body(block_pass):
    """A pass over one block, as one over a program."""
    return lambda function: function.finish(block_pass(function.body))


def transformed(run_pass, text, *inputs, gives=NOTHING):
    """What a pass makes of the text. That must satisfy the checker, and do on each of `inputs` what the text does.

    It may deoptimise where the text fails, since the program is then run again without the pass's assumption.
    """
    before, after = parse(text), run_pass(parse(text))
    check(after, "the pass", gives)
    for args in inputs:
        expected = outcome(before, *args)
        for backwards in False, True:
            found = outcome(after, *args, backwards=backwards)
            if not (expected.stopped_by and found.stopped_by == "deoptimise"):
                assert alike(found, expected), f"on {args}, {expected} became {found} in\n{show_program(after)}"
    return after


def alike(a, b):
    """Equal to rounding, since a sum may be taken in another order."""
    if isinstance(a, list | tuple) and isinstance(b, list | tuple):
        return len(a) == len(b) and all(map(alike, a, b))
    if isinstance(a, float) and isinstance(b, float):
        return math.isclose(a, b, rel_tol=1e-13) or (math.isnan(a) and math.isnan(b))
    return a == b


def assert_ir(function, text):
    """The names of variables aside."""
    found, expected = show_program(function), show_program(parse(text))
    assert found == expected, f"expected\n{expected}\nbut found\n{found}"


def assert_unchanged(run_pass, text, *inputs):
    assert_ir(transformed(run_pass, text, *inputs), text)


def statements(code):
    """Those of a block, or of a function and all that it calls, at any depth."""
    blocks = [code] if isinstance(code, ir.Block) else [function.body for function in reachable(code)]
    return [s for block in blocks for s in walk(block.statements)]


def census(code):
    """How often each operation occurs, by its name, and each other statement, by its class."""
    return Counter(s.name if isinstance(s, ir.Op) else type(s) for s in statements(code))


def loops(function):
    """Those of its body that are inside nothing, in order."""
    return [s for s in function.body.statements if isinstance(s, ir.Loop)]
