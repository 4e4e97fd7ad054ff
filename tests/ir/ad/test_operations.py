"""Walks the table of operations, so that none gets a derivative of zero by being forgotten."""

import math

import pytest

from tests.support.ir_derivatives import MODES, all_but_ints, assert_jacobian, by_differences
from tests.support.ir_interpreter import MEANINGS, results
from tests.support.ir_text import parse
from vlad.ir import nodes as ir
from vlad.ir.ad.forward import forward
from vlad.ir.ad.reverse import Mode, reverse
from vlad.ir.ad.taylor import taylor
from vlad.ir.ad.taylor_arithmetic import SeriesArithmetic
from vlad.ir.analysis.activity import varied_results
from vlad.ir.ops import OPS, Rule
from vlad.ir.printer import PREFIXES
from vlad.primitives.draws import STREAMS

A, B = [0.3, 0.7, 1.9], [1.1, -0.4, 0.6]
BOX, OTHER = (0.3, (0.7, A), 5), (1.3, (0.2, B), 5)

# For those whose arguments are not just any reals.
ARGUMENTS = {
    "select": [(1, 0.3, 0.7), (0, 0.3, 0.7), (1, A, B), (0, BOX, OTHER)],
    "copy": [(0.3,), (A,)],
    "opaque": [(0.3,), (BOX,)],
    "assume_ordinary": [(0.3, 0)],
    "assume_finite": [(0.3,), (BOX,)],
    "assume_all_finite": [(A, 3)],
    "%push": [(0.3, 1.0, 0.7)],
    "%pull": [(0.3, 1.0, 0.7)],
    "expt": [(0.3, 0.7), (1.9, -0.4), (2.2, 2.0)],
    "small_power": [(0.3, 3.0), (1.9, -2.5)],
    "deep_add": [(A, B), (BOX, OTHER)],
    "densify": [(BOX, OTHER)],
    "densify_marked": [(BOX, OTHER, -0.0)],
    "instantiate": [(A, 3)],
    "mark_sparse": [(A,)],
    "load": [(A, 1, 3)],
    "update": [(A, 1, 3, 0.5)],
    "scatter_add": [(A, 1, 3, 0.5)],
}
SMOOTH_POINTS = (0.3, 0.7), (1.9, 0.4), (-1.3, 2.0), (2.2, 1.6)

# What gives a real or a ref, and yet has no derivative.
CONSTANT = {
    "to_real": "its argument is an int",
    "signed_to_real": "its argument is an int",
    "draw_real": "its arguments are ints",
    "alloc": "its argument is an int",
    "zeros": "its argument is an int",
    "stop_gradient": "that is its purpose",
    "reduce_max": "a maximum's derivative is that of a sum over the elements that tie with it",
}


def names(*rules):
    return [name for name, row in OPS.items() if row.derivative.rule in rules]


def applying(name, types):
    parameters = " ".join(f"{PREFIXES[type]}{place}" for place, type in enumerate(types))
    result = PREFIXES[OPS[name].result or types[-1]] + "y"
    return parse(f"function f {parameters}\n {result} = {name} {parameters}\n return {result}")


def types_of(args):
    return [{float: ir.REAL, int: ir.INT}.get(type(arg), ir.REF) for arg in args]


def points(name):
    if name in ARGUMENTS:
        return ARGUMENTS[name]
    assert set(OPS[name].arguments) == {ir.REAL}, f"{name} needs a line in ARGUMENTS"
    some = [point[: len(OPS[name].arguments)] for point in SMOOTH_POINTS]
    return [point for point in some if math.isfinite(MEANINGS[name](*point))]


# These have tests of their own below, since an argument cannot be nudged, or its derivative is not that of the value.
SPECIAL = {"%stand-in", "%with-slope", "%polygamma", "init", *STREAMS}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", sorted(set(OPS) - set(names(Rule.ZERO, Rule.NEVER)) - SPECIAL))
def test_each_operation_has_the_derivative_that_finite_differences_find(name, mode):
    assert points(name)
    for args in points(name):
        function = applying(name, types_of(args))
        assert_jacobian(MODES[mode](function, *args), by_differences(function, *args))


@pytest.mark.parametrize("mode", MODES)
def test_a_stand_in_has_the_value_of_its_first_argument_and_the_derivative_of_its_second(mode):
    function = applying("%stand-in", [ir.REAL] * 2)
    assert results(function, 2.0, 3.0) == (2.0,)
    assert_jacobian(MODES[mode](function, 2.0, 3.0), [[0], [1]])


@pytest.mark.parametrize("mode", MODES)
def test_a_value_with_a_given_slope_has_that_slope(mode):
    assert_jacobian(MODES[mode](applying("%with-slope", [ir.REAL] * 2), 2.0, 3.0), [[3], [0]])


@pytest.mark.parametrize("mode", MODES)
def test_the_slope_of_the_digamma_function_at_1_is_zeta_of_2(mode):
    assert_jacobian(MODES[mode](applying("%polygamma", [ir.REAL] * 2), 0.0, 1.0), [[0], [math.pi**2 / 6]])


@pytest.mark.parametrize("mode", MODES)
def test_filling_a_new_array_passes_each_derivative_to_its_element(mode):
    function = parse("""function f xa xb
                          rnew = alloc 2
                          rhalf = init rnew 1 2 xa
                          rfull = init rhalf 0 2 xb
                          return rfull""")
    assert_jacobian(MODES[mode](function, 2.0, 3.0), [[0, 1], [1, 0]])


def test_an_operation_that_gives_a_real_or_a_ref_has_no_derivative_only_by_decision():
    assert {name for name in names(Rule.ZERO) if OPS[name].result != ir.INT} == CONSTANT.keys()


@pytest.mark.parametrize("name", ["stop_gradient", "reduce_max"])
def test_no_derivative_passes_an_operation_that_is_meant_to_stop_it(name):
    function = applying(name, [ir.REAL] * len(OPS[name].arguments))
    assert varied_results(function, 0b11) == 0


TRANSFORMS = {
    "forward": forward,
    "reverse": lambda function, mask: reverse(function, mask, 0b1, Mode(lambda function: function)),
    "taylor": lambda function, mask: taylor(function, mask, SeriesArithmetic()),
}


@pytest.mark.parametrize("mode", TRANSFORMS)
@pytest.mark.parametrize("name", names(Rule.NEVER))
def test_to_differentiate_an_operation_that_comes_after_the_last_derivative_is_a_bug(name, mode):
    function = applying(name, OPS[name].arguments)
    with pytest.raises(ir.CompilerBug, match=f"the operation {name}"):
        TRANSFORMS[mode](function, all_but_ints(function.parameters))
