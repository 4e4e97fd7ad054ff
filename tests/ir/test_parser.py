import pytest

from tests.support.ir_text import parse
from vlad.ir.parser import ParseError, parse_program
from vlad.ir.printer import show_program

EVERYTHING = """\
function f#0 x0 r1 i2 [checkpointed muted hot loop_depth=2]
  i3 = = x0 -0.0
  x4 r5 = if i3
    host error x0
    unreachable
  else
    yield _ @0
  i6 = loop -1
    i7 = slt i6 i2
    while i7
    next 3
  i8 x9 = parallel 0 1e-07 below i2
    i10 = iadd i8 1
    next i10 -inf
  r11 = box nan r1 i6
  x12 = unbox r11
  x13 = host read
  x14 = tail_call g#1 x12
  return x14

function g#1 x0 [noinline]
  x1 = call g#1 x0
  return x1"""


def test_every_form_of_the_text_reads_back_as_it_was_written():
    assert show_program(parse(EVERYTHING)) == EVERYTHING


def test_names_indentation_and_comments_are_free():
    function = parse_program("; the sine\nfunction f xangle\nxsine = sin xangle ; here\n\n      return xsine")
    assert show_program(function) == "function f#0 x0\n  x1 = sin x0\n  return x1"


def test_only_a_function_on_a_cycle_of_calls_is_recursive():
    function = parse(EVERYTHING)
    assert not function.recursive and function.body.statements[-1].function.recursive


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1: there is no function"),
        ("function f x\n xy = sin x", "line 2: the text ends too soon"),
        ("function f x\n\n xy = sin xz\n return xy", "line 3: xz is not defined"),
        ("function f x\n x = sin x\n return x", "line 2: x is not a new name"),
        ("function f y\n return", "line 1: y is not a new name that starts with x, i or r"),
        ("function f inf\n return", "line 1: inf is not a new name"),
        ("function f x\n xy = sine x\n return xy", "line 2: there is no operation sine"),
        ("function f x\n xy = sin x x\n return xy", "line 2: sin takes 1 operand and has 1 result"),
        ("function f x\n + x x\n return", "line 2: + takes 2 operands and has 1 result"),
        ("function f\n call g\n return", "line 2: there is no function g"),
        ("function f\n host shout\n return", "line 2: there is no effect shout"),
        ("function f\n yield", "line 2: expected return, but found yield"),
        ("function f\nfunction g\n return", "line 2: expected return, but found function"),
        ("function f i\n if i\n yield\n return", "line 4: expected else"),
        ("function f\n i = parallel 0 3\n next i\n return", "line 2: cannot read the statement i = parallel 0 3"),
        ("function f\n return\n return", "line 3: expected a new function, but found return"),
        ("function f\n return\nfunction f\n return", "line 3: the function f is defined twice"),
        ("function f [lanes=4]\n return", "line 1: the attribute lanes=4 cannot be read"),
    ],
)
def test_a_mistake_is_reported_with_its_line(text, message):
    with pytest.raises(ParseError) as raised:
        parse_program(text)
    assert str(raised.value).startswith(message)
