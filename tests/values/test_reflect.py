"""How the compiler reads the evaluator's values, and makes them."""

import pytest

from tests.support.engines import run_text
from vlad.driver.program import Program
from vlad.driver.tiering import Settings
from vlad.syntax.data import NIL
from vlad.syntax.source import Source, VladError
from vlad.values.consoles import MemoryConsole
from vlad.values.environment import Definition
from vlad.values.printer import show
from vlad.values.reflect import Builtin, Foreign, Forward, Opaque, Plain, Reverse, build, describe

SCALE = "(define (scale a) (letrec ((times (lambda (x) (* a x)))) times))"


def with_value(value, text):
    """The value of `text`, in which `v` is `value`."""
    program = Program(MemoryConsole(), Settings(engine="eval"))
    program.environment.define("v", Definition(value))
    (form,) = program.loader.load(Source("<text>", text))
    return program.perform(form)


def test_a_description_has_its_zeros_written_out():
    primal, tangent = describe(run_text(f"{SCALE} (j* (scale (list 1 2)))"))
    assert describe(primal).captured == ((1.0, (2.0, NIL)),)
    assert describe(tangent) == Plain(describe(primal).code, ((0.0, (0.0, NIL)),))


def test_a_description_opens_only_the_outermost_transform():
    outer = describe(run_text("(*j (j* sin))"))
    assert isinstance(outer, Reverse)
    assert [describe(half) for half in describe(outer.procedure)] == [Builtin("sin")] * 2
    assert describe(run_text("(bundle 1 2)")) == Forward(1.0, 2.0)
    assert describe(run_text("(cdr ((*j sin) 1))")) == Opaque()


@pytest.mark.parametrize(
    ("text", "use", "expected"),
    [
        ("(scale 3)", "(v 5)", 15),
        ("max", "(v 1 5 2)", 5),
        ("(bundle (scale 3) (scale 10))", "(tangent (v (bundle 5 1)))", 53),
        ("(bundle (bundle 1 2) (bundle 3 4))", "(primal (tangent v))", 3),
        ("(*j (scale 3))", "(cdr ((cdr (v 5)) 2))", 6),
    ],
)
def test_building_a_description_gives_the_value_again(text, use, expected):
    assert with_value(build(describe(run_text(f"{SCALE} {text}"))), use) == expected


def test_a_foreign_backpropagator_is_passed_along_but_never_called():
    foreign = build(Foreign("saved"))
    assert describe(with_value(foreign, "(car (list v))")) == Foreign("saved")
    assert describe(with_value(foreign, "(zero v)")) == Opaque()
    assert show(foreign) == "#<procedure backpropagator>"
    for call in ("(v 1)", "((gradient v) 1)"):
        with pytest.raises(VladError, match="compiled code"):
            with_value(foreign, call)
