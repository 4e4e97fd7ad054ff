"""Costs only choose among loops, so these tests compare them and fix no figure."""

from tests.support.ir_text import TARGET, checked, loops, parse
from vlad.ir.analysis.costs import UNKNOWN_ITERATIONS, iteration_cost, iteration_in_lanes, iterations_of
from vlad.ir.analysis.uniformity import lanes_for


def loop_of(body, count="in"):
    text = f"""function f ra in
                 i = parallel 0 below {count}
                   x = to_real i
                   {body}
                   inext = iadd i 1
                   next inext
                 return"""
    return loops(parse(text))[0]


def alone(body):
    return iteration_cost(loop_of(body), lambda inner: 0.0)


def in_lanes(body):
    loop = loop_of(body)
    return iteration_in_lanes(loop, lanes_for(loop, 8), TARGET)


def branch(yes, no):
    return f"ilow = < x 1.0\n if ilow\n {yes}\n yield\n else\n {no}\n yield"


def test_a_count_is_guessed_only_if_it_is_not_a_constant():
    assert (iterations_of(loop_of("", "3")), iterations_of(loop_of(""))) == (3, UNKNOWN_ITERATIONS)


def test_a_product_is_cheaper_than_a_quotient_and_that_than_an_exponential():
    assert alone("xy = * x x") < alone("xy = / x x") < alone("xy = exp x")


def test_a_branch_costs_its_dearer_arm_but_in_lanes_both():
    one, both = branch("xy = exp x", ""), branch("xy = exp x", "xz = log x")
    assert alone(one) == alone(both)
    assert in_lanes(one) < in_lanes(both)


def test_an_arm_that_fails_costs_nothing():
    assert alone(f"ilow = < x 1.0\n{checked('ilow')}") == alone(branch("", ""))


def test_in_lanes_elements_that_lie_apart_cost_more_than_those_side_by_side():
    assert in_lanes("ij = iadd i 2\n xy = load ra ij in") < in_lanes("ij = imul i 2\n xy = load ra ij in")
