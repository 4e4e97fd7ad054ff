import math

import pytest

from tests.support.ir_text import assert_ir, assert_unchanged, transformed
from vlad.ir import nodes as ir
from vlad.ir.passes.share_reciprocals import share_reciprocals


def quotients(operation, attributes):
    return f"""function f xp xq xs {attributes}
                 xa = {operation} xp xs
                 xb = {operation} xq xs
                 return xa xb"""


def test_two_quotients_of_a_hot_derivative_share_one_division():
    expected = """function f xp xq xs [hot]
                    xr = %reciprocal xs
                    xa = d* xp xr
                    xb = d* xq xr
                    return xa xb"""
    assert_ir(transformed(share_reciprocals, quotients("d/", "[hot]"), (1.0, 2.0, 3.0)), expected)


def test_the_programs_own_divisions_keep_their_bits():
    assert_unchanged(share_reciprocals, quotients("/", "[hot]"), (1.0, 2.0, 3.0))


INVERSE_ROOT = """function f xp xs [hot]
                    xroot = sqrt xs
                    xr = %reciprocal xroot
                    xa = d* xp xr
                    return xa {}"""


def test_the_division_in_the_slope_of_a_root_does_not_wait_for_the_root():
    expected = INVERSE_ROOT.replace("xr = %reciprocal xroot", "xq = %reciprocal xs\n xr = d* xroot xq")
    assert_ir(transformed(share_reciprocals, INVERSE_ROOT.format(""), (2.0, 3.0)), expected.format(""))


def test_it_does_if_the_program_uses_that_reciprocal_too():
    assert_unchanged(share_reciprocals, INVERSE_ROOT.format("xr"), (2.0, 3.0))


def powers(exponent, also=""):
    return f"""function f xp xa xy [hot]
                 xpower = expt xa {exponent}
                 xless = d- {exponent} 1.0
                 xlower = expt xa xless
                 xslope = d* xp xlower
                 return xpower xslope {also}"""


BASES = [(2.0, base, 1.3) for base in (0.7, 0.0, 1e-300, 1e300, -1.0, math.inf)] + [(2.0, -1.5, 20.0)]


@pytest.mark.parametrize("exponent", ["xy", "1.3", "0.3"])
def test_the_slope_of_a_power_calls_pow_again_only_at_the_extremes(exponent):
    statements = transformed(share_reciprocals, powers(exponent), *BASES).body.statements
    assert [s.name for s in statements if type(s) is ir.Op].count("expt") == 1


def test_it_always_does_if_the_program_uses_the_lower_power_too():
    assert_unchanged(share_reciprocals, powers("xy", "xlower"), *BASES)
