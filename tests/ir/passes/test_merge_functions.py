import pytest

from tests.support.ir_text import assert_unchanged, transformed
from vlad.ir.passes.merge_functions import merge_functions
from vlad.ir.traversal import callees


def program(in_g, in_h, attributes=""):
    return f"""function f xa xb
                 xg = call g xa xb
                 xh = call h xa xb
                 return xg xh
               function g xa xb {attributes}
                 x = {in_g}
                 return x
               function h xp xq {attributes}
                 xr = {in_h}
                 return xr"""


def test_functions_that_differ_only_in_their_names_become_one():
    assert len(callees(transformed(merge_functions, program("- xa xb", "- xp xq"), (1.0, 3.0)))) == 1


@pytest.mark.parametrize(("in_g", "in_h"), [("- xa xb", "- xq xp"), ("- xa xb", "+ xp xq"), ("/ xa 0.0", "/ xp -0.0")])
def test_functions_that_differ_in_an_operand_or_an_operation_stay_apart(in_g, in_h):
    assert_unchanged(merge_functions, program(in_g, in_h), (1.0, 3.0))


def test_functions_that_steer_derivatives_stay_apart():
    assert_unchanged(merge_functions, program("- xa xb", "- xp xq", "[checkpointed]"), (1.0, 3.0))
