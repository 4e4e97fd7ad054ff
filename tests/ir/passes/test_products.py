from functools import partial

import pytest

from tests.support.ir_text import TARGET, census, checked, transformed
from vlad.ir.passes.schedule import schedule

# Five rows make two whole blocks and a part of one.
run = partial(schedule, target=TARGET._replace(least_product_side=2, rows_in_block=2, threads=False))
A, B = [1.5 + k % 7 for k in range(25)], [0.25 + k % 4 for k in range(25)]
INPUTS = [(A, B, 5, 3, 4), (A, B, 5, 0, 4), (A, B, 5, 3, 0), (A, B, 1, 2, 2)]


def nest(inner="xt = * xa xb", middle="xm = tanh xs\n i1 = store rc iij 25 xm", before="", after="", count="ip"):
    """Of a[i, k] and b[k, j]. The inner loop sums xt."""
    return f"""function f ra rb im in ip [hot]
                 rc = zeros 25
                 ii xtotal = parallel 0 0.0 below im
                   rown = zeros 5
                   {before}
                   ij = parallel 0 below in
                     iij = index ii in ij
                     xg = load ra iij 25
                     ik xs = parallel 0 0.5 below {count}
                       iik = index ii ip ik
                       ikj = index ik in ij
                       xa = load ra iik 25
                       xb = load rb ikj 25
                       {inner}
                       xsum = reduce_add xs xt
                       iknext = iadd ik 1
                       next iknext xsum
                     {middle}
                     ijnext = iadd ij 1
                     next ijnext
                   {after}
                   xfirst = load rown 0 5
                   xmore = reduce_add xtotal xfirst
                   iinext = iadd ii 1
                   next iinext xmore
                 return rc xtotal"""


def products(text):
    return census(transformed(run, text, *INPUTS))["product_add"]


@pytest.mark.parametrize(
    "parts",
    [
        {},
        {"middle": "i1 = store rc iij 25 xs"},
        {"middle": "i1 = store rown ij 5 xs"},
        {"inner": "xe = exp xa\n xl = log xb\n xt = * xe xl"},
        {"before": "xw = load rb ii 25", "inner": "xwa = * xw xa\n xt = * xwa xb"},
        {"before": "xw = load rb ii 25", "middle": "xm = * xw xs\n i1 = store_add rown 0 5 xm"},
        {"inner": "xga = * xg xa\n xt = d* xga xb"},
        {"inner": "xab = d* xa xb\n xtwice = d* xab 2.0\n xt = %negate xtwice"},
    ],
)
def test_a_sum_of_products_of_two_matrices_is_one_product(parts):
    assert products(nest(**parts)) == 1


@pytest.mark.parametrize(
    "addition",
    [
        "xd = d* xg xa\n i2 = store_add rc ikj 25 xd",
        "xd = d* xg xb\n i2 = store_add rc iik 25 xd",
        "xd = d* xg xb\n i2 = store_add rown ik 5 xd",
        "xr = load rb ii 25\n xq = floor xr\n ir = to_int xq\n irk = index ir ip ik\n xd = d* xg xb\n"
        "i2 = store_add rc irk 25 xd",
    ],
)
def test_so_is_each_adjoint_of_one(addition):
    assert products(nest(f"xt = + xa xb\n {addition}", middle="")) == 1


def test_a_tangent_of_one_is_two_products():
    assert products(nest("xe = exp xa\n xp = d* xe xb\n xq = d* xa xb\n xt = d+ xp xq")) == 2


@pytest.mark.parametrize(
    "parts",
    [
        {"inner": "xd = - xa xb\n xt = * xd xd"},
        {"inner": "xab = * xa xb\n xt = * xab xa"},
        {"inner": "xt = %scale xa xb"},
        {"inner": "xt = * xa xb", "count": "ij"},
        {"inner": f"iok = < xa 99.0\n{checked('iok')}\n xt = * xa xb"},
        {"inner": "xo = load rown ik 5\n xt = * xo xb", "middle": "i1 = store rown 4 5 xg\n i2 = store rc iij 25 xs"},
    ],
    ids=["a distance", "strict factors", "a product with a guard", "a triangle", "a check", "a factor that changes"],
)
def test_other_sums_are_left_as_loops(parts):
    assert products(nest(**parts)) == 0


def twice(between):
    """Two products of an iteration's own array."""
    first, second = [
        f"""ij{n} = parallel 0 below in
              ik{n} xs{n} = parallel 0 0.0 below ip
                ikj{n} = index ik{n} in ij{n}
                xa{n} = load rown ik{n} 5
                xb{n} = load rb ikj{n} 25
                xt{n} = * xa{n} xb{n}
                xsum{n} = reduce_add xs{n} xt{n}
                iknext{n} = iadd ik{n} 1
                next iknext{n} xsum{n}
              iij{n} = index ii in ij{n}
              i{n} = store_add rc iij{n} 25 xs{n}
              ijnext{n} = iadd ij{n} 1
              next ijnext{n}"""
        for n in (7, 8)
    ]
    before = f"xw = load ra ii 25\n i3 = store rown 1 5 xw\n{first}\n{between}\n{second}"
    return nest("xt = + xa xb", middle="", before=before)


def test_a_product_is_not_done_again_unless_a_factor_has_changed():
    assert (products(twice("")), products(twice("i4 = store rown 0 5 3.0"))) == (1, 2)


def with_vector(inner="xt = * xa xv", position="index ii ip ik", before=""):
    return f"""function f ra rb im in ip [hot]
                 rc = zeros 25
                 rd = zeros 25
                 ii = parallel 0 below im
                   xg = load rb ii 25
                   {before}
                   ik xs = parallel 0 0.5 below ip
                     iik = {position}
                     xa = load ra iik 25
                     xv = load rb ik 25
                     {inner}
                     xsum = reduce_add xs xt
                     iknext = iadd ik 1
                     next iknext xsum
                   xm = tanh xs
                   i1 = store rc ii 25 xm
                   iinext = iadd ii 1
                   next iinext
                 return rc rd"""


@pytest.mark.parametrize(
    ("parts", "count"),
    [
        ({}, 1),
        ({"position": "index ik im ii"}, 1),
        ({"inner": "xe = exp xv\n xt = * xa xe"}, 1),
        ({"inner": "xt = * xa xv\n xd = d* xa xg\n xn = %negate xd\n i2 = store_add rd ik 25 xn"}, 2),
        ({"inner": "xt = * xa xv\n xd = d* xv xg\n i2 = store_add rd iik 25 xd"}, 1),
        ({"inner": "xe = exp xa\n xt = * xe xv"}, 0),
        ({"position": "iadd ii ik"}, 0),
        ({"before": f"iok = ult ii 9\n{checked('iok')}"}, 0),
    ],
)
def test_a_matrix_that_is_an_array_already_is_multiplied_by_a_vector_as_a_whole(parts, count):
    assert census(transformed(run, with_vector(**parts), *INPUTS))["matvec_add"] == count


def windowed(factor="load ra iik 25", count="ip"):
    """Each total is over a window of two rows."""
    return f"""function f ra rb im in ip [hot]
                 rc = zeros 25
                 ii = parallel 0 below im
                   ij = parallel 0 below in
                     id xall = parallel 0 0.5 below 2
                       irow = iadd ii id
                       xd = to_real id
                       ik xs = parallel 0 0.0 below {count}
                         iik = index irow ip ik
                         ikj = index ik in ij
                         xplain = load ra iik 25
                         xa = {factor}
                         xb = load rb ikj 25
                         xt = * xa xb
                         xsum = reduce_add xs xt
                         iknext = iadd ik 1
                         next iknext xsum
                       xmore = reduce_add xall xs
                       idnext = iadd id 1
                       next idnext xmore
                     xm = tanh xall
                     iij = index ii in ij
                     i1 = store rc iij 25 xm
                     ijnext = iadd ij 1
                     next ijnext
                   iinext = iadd ii 1
                   next iinext
                 return rc"""


def test_a_sum_over_a_window_is_a_product_for_each_place_in_it():
    assert [products(text) for text in (windowed(), windowed("+ xplain xd"), windowed(count="id"))] == [1, 1, 0]


def test_a_loop_with_a_product_in_each_iteration_changes_places_with_the_loop_over_rows():
    text = """function f ra rb im in ip [hot]
                ii xtotal = parallel 0 0.0 below im
                  xw = load rb ii 25
                  ih xheads = parallel 0 0.25 below 2
                    ifirst = imul ih ip
                    ij xsquares = parallel 0 0.0 below in
                      ik xs = parallel 0 0.0 below ip
                        iik = index ii ip ik
                        irow = iadd ifirst ik
                        ikj = index irow in ij
                        xa = load ra iik 25
                        xb = load rb ikj 25
                        xt = * xa xb
                        xsum = reduce_add xs xt
                        iknext = iadd ik 1
                        next iknext xsum
                      xq = * xs xs
                      xmore = reduce_add xsquares xq
                      ijnext = iadd ij 1
                      next ijnext xmore
                    xweighed = * xw xsquares
                    xall = reduce_add xheads xweighed
                    ihnext = iadd ih 1
                    next ihnext xall
                  xl = log xheads
                  xend = reduce_add xtotal xl
                  iinext = iadd ii 1
                  next iinext xend
                return xtotal"""
    assert products(text) == 1
