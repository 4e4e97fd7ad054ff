import math

import pytest

from tests.support.ir_text import assert_unchanged, census, transformed
from vlad.ir.passes.collect_powers import collect_powers


def slope(square="assume_ordinary xgiven 0", last="xf = d+ xc xe", attributes="[hot]"):
    """Twice t / s^1.5, by two ways."""
    return f"""function f xgiven xt {attributes}
                 xs = {square}
                 xroot = %length xs
                 xq = %reciprocal xs
                 xu = %reciprocal xroot
                 xb = d* xu xt
                 xc = d* xq xb
                 xd = d* xq xt
                 xe = d* xd xu
                 {last}
                 return xf"""


def test_like_terms_are_added_up_and_share_one_division():
    counts = census(transformed(collect_powers, slope(), (2.0, 3.0), (1e-60, -1.0), (1e60, 1.0)))
    assert (counts["%reciprocal"], counts["d+"]) == (1, 0)


def test_terms_that_cancel_are_still_subtracted_so_that_no_infinity_is_lost():
    assert census(transformed(collect_powers, slope(last="xf = d- xc xe"), (2.0, math.inf)))["d-"] == 1


@pytest.mark.parametrize("text", [slope(square="abs xgiven"), slope(attributes="")])
def test_a_square_of_any_size_and_cold_code_are_left_alone(text):
    assert_unchanged(collect_powers, text, (2.0, 3.0))


@pytest.mark.parametrize("inner", ["gradient-F", "gradient-R"])
@pytest.mark.parametrize("scale", [1, 1e-25, 1e25])
def test_the_curvature_of_a_potential_in_a_loop_is_that_of_the_formula(run, inner, scale):
    found = run(f"""
        (define force ({inner} (lambda (p) (/ 1 (magnitude p)))))
        (define (total x)
          (let loop ((n (real 5)) (sum 0))
            (if (zero? n) sum (loop (- n 1) (+ sum (first (force (list x (* n {scale})))))))))
        ((derivative total) (real {2 * scale}))""")
    expected = sum(12 * (4 + n * n) ** -2.5 - (4 + n * n) ** -1.5 for n in range(1, 6)) / scale**3
    assert found == pytest.approx(expected, rel=1e-13, abs=0)
