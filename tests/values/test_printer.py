"""How values print."""

import pytest

from tests.support.engines import run_text
from vlad.syntax.data import NIL
from vlad.values.printer import display_line, show

SCALE = "(define (scale a) (letrec ((times (lambda (x) (* a x)))) times))"


@pytest.mark.parametrize(
    "text",
    ["3", "0.1", "1e+21", "-0.0", "+inf.0", "-inf.0", "+nan.0", "()", "(1 (a #t) #f . 2)", r'"a \"b\" \\ \n"'],
)
def test_a_datum_prints_as_it_is_written(text):
    assert show(run_text(f"'{text}")) == text


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("(list (j* (*j sin)) (zero (scale 1)))", "(#<procedure sin> #<procedure times>)"),
        ("(cdr ((*j sin) 1))", "#<procedure backpropagator>"),
        ("(j* (bundle 1 2))", "#<bundle #<bundle 1 2> #<bundle 0 0>>"),
    ],
)
def test_procedures_and_bundles_print_without_their_insides(text, shown):
    assert show(run_text(f"{SCALE} {text}")) == shown


def test_print_leaves_its_string_arguments_bare():
    assert display_line(["at", 1.0, ("a", NIL)]) == 'at 1 ("a")'
