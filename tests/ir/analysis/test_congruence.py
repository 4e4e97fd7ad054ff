import pytest

from tests.support.ir_text import loops, parse
from vlad.ir.analysis.congruence import congruent


def equal_places(starts, second, following="xc xd"):
    """Of a loop in which a becomes a k, b becomes `second`, and the last two variables take `following`."""
    (loop,) = loops(
        parse(f"""function f xk igo
                    xa xb xc xd = loop {starts}
                      while igo
                      xanext = * xa xk
                      xbnext = {second}
                      next xanext xbnext {following}
                    return""")
    )
    return {loop.outs.index(a): loop.outs.index(b) for a, b in congruent(loop, list(loop.outs)).items()}


@pytest.mark.parametrize("second", ["* xb xk", "* xk xb", "* xa xk"])
def test_variables_that_start_alike_and_step_alike_are_equal(second):
    assert equal_places("1.0 1.0 2.0 3.0", second) == {1: 0}


@pytest.mark.parametrize(("starts", "second"), [("0.0 -0.0 2.0 3.0", "* xb xk"), ("1.0 1.0 2.0 3.0", "+ xb xk")])
def test_variables_that_start_or_step_differently_are_not(starts, second):
    assert equal_places(starts, second) == {}


def test_variables_that_first_differ_on_the_second_iteration_are_not():
    assert equal_places("1.0 1.0 1.0 1.0", "* xb xk", "xa xb") == {1: 0, 3: 2}
    assert equal_places("1.0 1.0 1.0 1.0", "+ xb xk", "xa xb") == {}
