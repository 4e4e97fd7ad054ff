"""Expression graphs: their values, gradients, cuts, constants, drawings and errors."""

import html
import math
import operator
import re
import runpy
import sys

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vlad
from tests.support.paths import ROOT
from tests.support.profiles import examples
from vlad import graph
from vlad.api.session import Session
from vlad.graph import MathConstant, MathFunction, MathVariable, from_csv

SAME_NAME = "acos asin atan cos cosh erf erfc exp expm1 floor ceil log log1p sigmoid sin sinh sqrt tan tanh"
UNARY = {name: (getattr(graph, name), getattr(mpmath, name)) for name in SAME_NAME.split()} | {
    "lgamma": (graph.lgamma, mpmath.loggamma),
    **{function.__name__: (function, function) for function in (operator.neg, operator.pos, abs)},
}
OPERATORS = (operator.add, operator.sub, operator.mul, operator.truediv, operator.pow, operator.mod)
BINARY = {function.__name__: (function, function) for function in OPERATORS} | {
    "atan2": (graph.atan2, mpmath.atan2),
    "hypot": (graph.hypot, mpmath.hypot),
    "maximum": (graph.maximum, max),
    "minimum": (graph.minimum, min),
}


def close_to(expected):
    return pytest.approx(np.array(expected, dtype=float).tolist(), rel=1e-12, abs=1e-15)


@pytest.mark.parametrize("name", UNARY)
def test_a_function_of_one_node_has_mpmaths_value_and_slope(name):
    ours, theirs = UNARY[name]
    x = MathVariable("x")
    f = MathFunction([x], ours(x))
    assert [f.eval([0.7]), *f.grad([0.7])] == close_to([theirs(0.7), mpmath.diff(theirs, 0.7)])


@pytest.mark.parametrize("name", BINARY)
def test_an_operator_takes_a_node_or_a_number_on_either_side(name):
    ours, theirs = BINARY[name]
    x, y = MathVariable("x"), MathVariable("y")
    by_x, by_y = (mpmath.diff(theirs, (2.5, 0.7), orders) for orders in ((1, 0), (0, 1)))
    for output, slopes in [
        (ours(x, y), [by_x, by_y]),
        (ours(x, 0.7), [by_x, 0]),
        (ours(2.5, y), [0, by_y]),
        (ours(np.float64(2.5), y), [0, by_y]),
    ]:
        f = MathFunction([x, y], output)
        assert [f.eval([2.5, 0.7]), *f.grad([2.5, 0.7])] == close_to([theirs(2.5, 0.7), *slopes])


@examples(40)
@given(st.lists(st.tuples(st.sampled_from("+-*s"), st.integers(0, 30), st.integers(0, 30)), max_size=12))
def test_a_random_shared_graph_has_its_complex_step_gradient(steps):
    def last(values, sin):
        for operation, i, j in steps:
            a, b = values[i % len(values)], values[-1 - j % len(values)]
            values = [*values, {"+": a + b, "-": a - b, "*": sin(a) * b, "s": sin(a)}[operation]]
        return values[-1]

    inputs, point = [MathVariable() for _ in range(3)], np.array([0.3, -1.2, 0.9])
    f = MathFunction(inputs, last(inputs, graph.sin))
    slopes = [last(list(point + 1e-30j * unit), np.sin).imag / 1e-30 for unit in np.eye(3)]
    assert [f.eval(point), *f.grad(point)] == pytest.approx([last(list(point), np.sin), *slopes], abs=1e-12)


def test_a_whole_power_of_a_negative_base_has_a_slope():
    x = MathVariable("x")
    assert MathFunction([x], x**3 + x ** (MathConstant(1) + 1)).grad([-2]) == [8]


def test_a_function_may_be_cut_at_any_nodes():
    x, unused, k = MathVariable("x"), MathVariable("unused"), MathConstant(2)
    square = x * x
    output = k * square + x
    assert MathFunction([x, unused], output).grad([3, 1]) == [13, 0]
    assert MathFunction([square, x], output).grad([100, 3]) == [2, 1]
    assert MathFunction([k, x], output).eval([5, 3]) == 48
    assert MathFunction([output], output).grad([7]) == [1]
    assert (MathFunction([], k).eval([]), MathFunction([], k).grad([])) == (2, [])


def test_a_new_constant_or_graph_runs_in_the_code_that_is_already_compiled(monkeypatch):
    x, k = MathVariable("x"), MathConstant(3)
    f = MathFunction([x], k * x)
    assert (f.eval([5]), f.grad([5])) == (15, [3])
    for slow_way in ("_prepare", "evaluate"):
        monkeypatch.delattr(Session, slow_way)
    k.value = 4
    assert (f.eval([5]), f.grad([5])) == (20, [4])
    assert MathFunction([x], k / x).grad([2]) == [-1]


def test_inputs_that_do_not_determine_the_output_are_refused_by_name():
    a, b, c = map(MathVariable, ("apples", "bread", "cheese"))
    with pytest.raises(vlad.VladError, match=r"also needs 'bread', 'cheese'$"):
        MathFunction([a], a * b + c * b)


@pytest.mark.parametrize(
    ("misuse", "words"),
    [
        (lambda x: MathFunction([x, x], x), "'x' twice"),
        (lambda x: MathFunction(x, x), "must be a list"),
        (lambda x: MathFunction([1], x), "must be a node"),
        (lambda x: MathFunction([x], 1), "must be a node"),
        (lambda x: MathFunction([x], x).eval([1, 2]), "each input: 1, but got 2"),
        (lambda x: MathFunction([x], x).grad(1), "must be a list"),
        (lambda x: MathFunction([x], x).eval(["1"]), "real number"),
        (lambda x: MathFunction([x], x).eval(np.ones((1, 1))), "real number"),
        (lambda x: MathConstant(1j), "real number"),
        (lambda x: MathConstant(10**400), "too large"),
        (lambda x: setattr(MathConstant(1), "value", x), "real number"),
        (lambda x: MathVariable(3), "name"),
        (lambda x: graph.sin("x"), "operand of sin"),
        (lambda x: from_csv(3), "path"),
        (lambda x: from_csv("absent.csv"), "absent.csv"),
    ],
)
def test_misuse_is_a_clear_error(misuse, words):
    with pytest.raises(vlad.VladError, match=words):
        misuse(MathVariable("x"))


def test_a_chain_of_100000_nodes():
    x = last = MathVariable("x")
    value, slope = 0.5, 1.0
    for _ in range(50_000):
        last = graph.sin(last) + x
        value, slope = math.sin(value) + 0.5, math.cos(value) * slope + 1
    f = MathFunction([x], last)
    assert [f.eval([0.5]), *f.grad([0.5])] == close_to([value, slope])


def test_100000_nodes_with_more_paths_than_could_ever_be_walked():
    x = last = MathVariable("x")
    for _ in range(50_000):
        last = (last + last) / 2
    f = MathFunction([x], last)
    assert (f.eval([3]), f.grad([3])) == (3, [1])


@pytest.mark.parametrize("name", ['a"]; n9 -> n0 ["', "x[0]{1}<b>|", "ends in \\", "\\N &lt; é", "two\nlines"])
def test_a_name_stays_text_in_a_drawing(name):
    x = MathVariable(name)
    text = MathFunction([x], -x).to_dot()
    quoted = r'"((?:[^"\\\n]|\\.)*)"'
    plain = MathVariable("plain")
    assert re.sub(quoted, "", text) == re.sub(quoted, "", MathFunction([plain], -plain).to_dot())
    label = re.sub(r"\\(.)", lambda escape: {"n": "\n", '"': '"', "\\": "\\"}[escape[1]], re.search(quoted, text)[1])
    assert html.unescape(label) == name


def test_a_drawing_has_each_shared_node_once_and_stops_at_the_inputs():
    cut = graph.exp(MathVariable("hidden"))
    shared = 2 - cut
    text = MathFunction([cut], shared * shared).to_dot()
    assert re.findall(r'label="(.*?)"', text) == ["input 0", "-", "2", "*"]
    assert re.findall(r"\w+ -> \w+", text) == ["n1 -> n1_0", "n1 -> n0", "n2 -> n1", "n2 -> n1"]


def test_a_csv_file_is_read_as_by_read_csv(tmp_path):
    path = tmp_path / "prices.csv"
    path.write_text("count;price\n4;1,5\n5;3\n")
    assert from_csv(path).tolist() == [[4, 1.5], [5, 3]]
    assert from_csv(str(path), "Price").tolist() == [1.5, 3]


def test_the_example_gives_the_papers_answers(capsys, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "argv", ["shopping_cart.py", str(tmp_path / "cart.dot")])
    runpy.run_path(str(ROOT / "examples" / "python" / "shopping_cart.py"))
    answers = [line.split(": ")[1] for line in capsys.readouterr().out.splitlines()]
    assert answers == ["19.0", "[1.0, 3.0]", "9.0", "24.0", "5.0", "[0.6, 0.8]"]
    assert "pasta price" in (tmp_path / "cart.dot").read_text()
