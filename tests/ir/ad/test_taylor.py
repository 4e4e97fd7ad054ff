from math import factorial

import pytest

from tests.support.ir_interpreter import results
from tests.support.ir_text import parse
from vlad.ir.ad.taylor import taylor
from vlad.ir.ad.taylor_arithmetic import SeriesArithmetic


@pytest.mark.parametrize(
    ("body", "coefficient"),
    [
        ("xy = exp x", lambda k: 1 / factorial(k)),
        ("xy = sin x", lambda k: [0, 1, 0, -1][k % 4] / factorial(k)),
        ("xy = log1p x", lambda k: (-1) ** (k + 1) / k),
        ("xd = - 1.0 x\n xy = / 1.0 xd", lambda k: 1),
        ("xe = exp x\n xy = * x xe", lambda k: 1 / factorial(k - 1)),
    ],
    ids=["exp x", "sin x", "log (1 + x)", "1 / (1 - x)", "x exp x"],
)
def test_one_function_gives_the_maclaurin_series_to_any_order(body, coefficient):
    series = taylor(parse(f"function f x\n {body}\n return xy"), 0b1, SeriesArithmetic())
    for order in 1, 2, 7:
        _, found = results(series, 0.0, [1.0] + [0.0] * (order - 1), order)
        assert found == pytest.approx([coefficient(k) for k in range(1, order + 1)])
