import pytest

from tests.support.ir_text import parse
from vlad.ir.analysis.continuity import strict_values
from vlad.ir.traversal import reachable


def strict_parameters(text, outlives=False):
    function = parse(text)
    strict = strict_values(reachable(function), function.body.results if outlives else ())
    return [parameter in strict for parameter in function.parameters]


@pytest.mark.parametrize(
    "jump", ["xj = floor xp", "xj = modulo xp 3.0", "xj = %atan2 xp -1.0", "xj = expt -1.0 xp", "ij = < xp 1.0"]
)
def test_only_what_reaches_a_jump_is_strict(jump):
    text = f"function f xa xb\n xp = * xa 0.1\n {jump}\n xq = * xp xb\n return xq"
    assert strict_parameters(text) == [True, False]
    assert strict_parameters(text, outlives=True) == [True, True]


def test_the_slice_goes_through_loops_and_calls():
    text = """function f xa xb igo
                xc xd xe = loop 0.0 xa xb
                  while igo
                  next xd 0.0 xe
                xr = call g xc
                xs = round xr
                return xs xe
              function g x
                xy = sin x
                return xy"""
    assert strict_parameters(text) == [True, False, False]


def test_it_goes_through_an_array_that_a_callee_writes_but_not_through_another():
    text = """function f xa xb
                rone = zeros 1
                rother = zeros 1
                call g rone xa
                istored = store rother 0 1 xb
                xloaded = load rone 0 1
                xs = floor xloaded
                return xs
              function g r x
                istored = store r 0 1 x
                return"""
    assert strict_parameters(text) == [True, False]
