"""`det` and its derivatives agree with exact arithmetic, at any rank and in any units."""

import math
from fractions import Fraction
from functools import cache
from itertools import permutations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import hilbert

import vlad
from tests.support.profiles import examples, only_long

SOURCE = """
(define (value a) (det a))
(define (cofactors a) ((gradient det) a))
(define ((along a e) t) (det (+ a (* t e))))
(define (second-order a e) (array-sum (* e ((hvp det) a e))))
(define (nests a e)
  (let ((f (along a e)))
    (list ((derivative-F f) 0) ((derivative-R (derivative-R f)) 0) ((derivative-F (derivative-F (derivative-R f))) 0))))
(define (series a e n) ((taylor (along a e) n) 0))
(define (series-of-squares a e n) ((taylor (compose (along a e) sqr) n) 0))
(define (series-of-slope a e n) ((taylor (derivative-R (along a e)) n) 0))
(define ((toward derive e f) a) ((derive (lambda (t) (f (+ a (* t e))))) 0))
(define (mixed a e f g h)
  ((toward derivative-F h (toward derivative-F g (toward derivative-F f (toward derivative-R e det)))) a))
(define (curvature-of-series a e) ((derivative-F (derivative-F (lambda (t) (last ((taylor (along a e) 2) t))))) 0))
(define (series-of-series a e n) ((taylor (lambda (t) (last ((taylor (along a e) 1) t))) n) 0))
"""
BOTH = pytest.mark.parametrize("engine", ["eval", "native"])
SLOW_TO_COMPILE = pytest.mark.parametrize("engine", ["eval", only_long("native")])
seeds = st.integers(0, 2**32)
exactly = np.vectorize(Fraction, otypes=[object])


@cache
def model(engine):
    return vlad.loads(SOURCE, engine=engine, cache=False)


def exact_det(m):
    rows, product = [list(row) for row in m], Fraction(1)
    while rows:
        place = next((i for i, row in enumerate(rows) if row[0]), None)
        if place is None:
            return Fraction(0)
        pivot, *others = rows.pop(place)
        product *= pivot * (-1) ** place
        rows = [[x - first / pivot * y for x, y in zip(rest, others, strict=True)] for first, *rest in rows]
    return product


def exact_series(a, e):
    """The coefficients of det(a + t e), by Newton's interpolation."""
    n = len(a)
    differences = [exact_det(exactly(a) + t * exactly(e)) for t in range(n + 1)]
    for k in range(1, n + 1):
        differences[k:] = [(b - a) / k for a, b in zip(differences[k - 1 :], differences[k:], strict=False)]
    series = []
    for k in reversed(range(n + 1)):
        series = [low - k * same for low, same in zip([differences[k], *series], [*series, 0], strict=True)]
    return np.array([*series, 0, 0, 0], dtype=float)


def exact_cofactors(a):
    def cofactor(i, j):
        return (-1) ** (i + j) * exact_det(np.delete(np.delete(exactly(a), i, 0), j, 1))

    return np.array([[cofactor(i, j) for j in range(len(a))] for i in range(len(a))], dtype=float)


def exact_mixed_derivative(a, directions):
    """The determinant is linear in each row, so each direction takes the place of a different one."""
    total = 0
    for places in permutations(range(len(a)), len(directions)):
        rows = exactly(a)
        for i, e in zip(places, directions, strict=True):
            rows[i] = exactly(e[i])
        total += exact_det(rows)
    return float(total)


def of_rank(random, n, rank):
    return (random.integers(-3, 4, (n, rank)) @ random.integers(-3, 4, (rank, n))).astype(float)


def assert_near(found, expected, tolerance=1e-10):
    assert_allclose(found, expected, rtol=0, atol=tolerance * max(1, np.abs(expected).max()))


def assert_derivatives(engine, a, e, order, check):
    series = exact_series(a, e)
    check(model(engine).nests(a, e), series[1:4] * [1, 2, 6])
    check(model(engine).series(a, e, order)[1:], series[1 : order + 1])


@BOTH
@examples(25)
@given(seeds, st.integers(1, 6), st.integers(0, 6), st.sampled_from([0, 1e-15, 1e-9]))
def test_the_gradient_is_the_cofactors_at_any_rank(engine, seed, n, rank, noise):
    random = np.random.default_rng(seed)
    a = of_rank(random, n, min(n, rank)) + noise * random.normal(size=(n, n))
    assert_near(model(engine).value(a), float(exact_det(exactly(a))), 1e-8)
    assert_near(model(engine).cofactors(a), exact_cofactors(a))


@SLOW_TO_COMPILE
@examples(15)
@given(seeds, st.integers(2, 5), st.sampled_from([10, 100, 450]))
def test_rows_and_columns_may_be_in_any_units(engine, seed, n, reach):
    random = np.random.default_rng(seed)
    a, (rows, columns) = random.normal(size=(n, n)), random.integers(-reach, reach, (2, n))
    shifts, total = rows[:, None] + columns, rows.sum() + columns.sum()
    with np.errstate(over="ignore"):
        value, cofactors = np.ldexp(np.linalg.det(a), total), np.ldexp(exact_cofactors(a), total - shifts)
    assert_allclose(model(engine).value(np.ldexp(a, shifts)), value, rtol=1e-9, atol=1e-320)
    assert_allclose(model(engine).cofactors(np.ldexp(a, shifts)), cofactors, rtol=1e-9, atol=1e-320)


@SLOW_TO_COMPILE
@examples(8)
@given(seeds, st.integers(1, 7), st.integers(0, 7), st.sampled_from([0, 1e-15, 1e-9, 1e-4]))
def test_higher_derivatives_are_right_at_any_rank(engine, seed, n, rank, noise):
    random = np.random.default_rng(seed)
    a = of_rank(random, n, min(n, rank)) + noise * random.normal(size=(n, n))
    assert_derivatives(engine, a, random.normal(size=(n, n)), min(n + 1, 5), lambda *pair: assert_near(*pair, 1e-8))


GRADES = np.array([[1e-30], [1], [1e20], [1e-12], [1e6], [1e-21]])
GRADED = {
    "rows that move in their own units": lambda a, e: (GRADES * a, GRADES * e),
    "columns that move in their own units": lambda a, e: (GRADES.T * a, GRADES.T * e),
    "rows that move alike": lambda a, e: (GRADES * a, e),
    "a graded direction": lambda a, e: (a, np.diag([1, 1e-7, 1e-14, 1e-15, 1e-16, 1e-17])),
    "a diagonal": lambda a, e: (GRADES * np.eye(6), np.eye(6)),
    "Hilbert's": lambda a, e: (hilbert(6), e),
}


@SLOW_TO_COMPILE
@pytest.mark.parametrize("kind", GRADED)
def test_each_order_has_its_own_digits_where_sizes_are_graded(engine, kind):
    a, e = GRADED[kind](*np.random.default_rng(1).normal(size=(2, 6, 6)))
    assert_derivatives(engine, a, e, 5, lambda found, expected: assert_allclose(found, expected, rtol=1e-7))


@pytest.mark.parametrize("engine", [only_long("eval"), only_long("native")])
def test_the_whole_series_of_a_dense_matrix_keeps_its_digits(engine):
    a, e = np.random.default_rng(4).integers(-9, 9, (2, 20, 20)) / 8
    assert_derivatives(engine, a, e, 20, lambda found, expected: assert_allclose(found, expected, rtol=1e-10))


@SLOW_TO_COMPILE
@pytest.mark.parametrize("n", [6, 14])
def test_a_series_keeps_its_digits_along_a_direction_with_one_great_singular_value(engine, n):
    a, e = np.eye(n), np.random.default_rng(n).integers(-9, 9, (n, n)) / 8 + 1000
    expected = exact_series(a, e)[:7]
    assert_allclose(model(engine).series(a, e, 6), expected, rtol=1e-9)
    assert_allclose(model(engine).series_of_slope(a, e, 4), (expected * np.arange(7))[1:6], rtol=1e-7)


GREAT_PARTS = {
    "the same": lambda u, v: [np.outer(u[0], v[0])] * 4,
    "opposite": lambda u, v: [np.outer(u[0], v[0]), -np.outer(u[0], v[0])] * 2,
    "two kinds": lambda u, v: [np.outer(u[0], v[0]), np.outer(u[1], v[1])] * 2,
    "a shared column": lambda u, v: [np.outer(u[0], row) for row in v],
    "a shared row": lambda u, v: [np.outer(column, v[0]) for column in u],
}


@SLOW_TO_COMPILE
@pytest.mark.parametrize(
    ("kind", "rank"), [("a shared row", 2), *[only_long(kind, rank) for kind in GREAT_PARTS for rank in (5, 3)]]
)
def test_nested_derivatives_keep_their_digits_along_directions_with_a_great_part(engine, kind, rank):
    random = np.random.default_rng(rank)
    a = of_rank(random, 5, rank)
    parts = GREAT_PARTS[kind](*random.integers(1, 9, (2, 4, 5)))
    directions = [1e4 * part + random.integers(-9, 9, (5, 5)) for part in parts]
    assert_allclose(model(engine).mixed(a, *directions), exact_mixed_derivative(a, directions), rtol=1e-8)


@pytest.mark.parametrize("engine", [only_long("eval"), only_long("native")])
def test_derivatives_of_a_low_coefficient_keep_their_digits_along_such_a_direction(engine):
    a, e = np.random.default_rng(5).integers(-9, 9, (2, 5, 5)) / 8 + [[[0]], [[1e6]]]
    assert_allclose(model(engine).curvature_of_series(a, e), 12 * exact_series(a, e)[4], rtol=1e-8)


def graded(random, n):
    return 10.0 ** random.integers(-12, 12, n)


HARD = {
    "plain": lambda random, n: random.normal(size=(n, n)),
    "near a low rank": lambda random, n: of_rank(random, n, 2) + 1e-7 * random.normal(size=(n, n)),
    "offset": lambda random, n: random.normal(size=(n, n)) + 1e4,
    "a graded diagonal": lambda random, n: np.diag(graded(random, n)),
    "graded columns": lambda random, n: random.normal(size=(n, n)) * graded(random, n),
    "graded rows": lambda random, n: random.normal(size=(n, n)) * graded(random, n)[:, None],
    "Hilbert's": lambda random, n: hilbert(n),
}
USUAL_PAIRS = [
    ("graded rows", "near a low rank"),
    ("offset", "near a low rank"),
    ("Hilbert's", "near a low rank"),
    ("a graded diagonal", "offset"),
]


def assert_backward_stable(found, exact, *matrices):
    """The error may be what some hundreds of roundings of each element would do to the exact result."""
    random, expected = np.random.default_rng(0), exact(*matrices)
    rounded = [exact(*(m * (1 + 4e-16 * random.normal(size=m.shape)) for m in matrices)) for _ in range(2)]
    allowed = 1e-9 * abs(expected) + 300 * abs(np.array(rounded) - expected).max(axis=0)
    assert np.all(abs(np.array(found) - expected) <= allowed), (found, expected)


@SLOW_TO_COMPILE
@pytest.mark.parametrize(
    ("matrix", "direction"), [pair if pair in USUAL_PAIRS else only_long(*pair) for pair in product(HARD, repeat=2)]
)
def test_high_orders_lose_no_more_than_rounding_the_matrices_would(engine, matrix, direction):
    random = np.random.default_rng(6)
    a, e = HARD[matrix](random, 6), HARD[direction](random, 6)
    found = [*model(engine).series(a, e, 5)[1:], model(engine).nests(a, e)[2] / 6]
    assert_backward_stable(found, lambda a, e: exact_series(a, e)[[1, 2, 3, 4, 5, 3]], a, e)


@BOTH
@pytest.mark.parametrize(("n", "rank"), [(3, 1), (4, 1), (4, 2)])
def test_a_small_matrix_near_a_low_rank_keeps_the_digits_of_its_derivatives(engine, n, rank):
    random = np.random.default_rng(n)
    a = random.normal(size=(n, rank)) @ random.normal(size=(rank, n)) + 1e-9 * random.normal(size=(n, n))
    assert_allclose(model(engine).cofactors(a), exact_cofactors(a), rtol=0, atol=1e-5 * abs(exact_cofactors(a)).max())


@SLOW_TO_COMPILE
@pytest.mark.parametrize("n", [3, 4])
@pytest.mark.parametrize("matrix", ["plain", "near"])
@pytest.mark.parametrize("direction", ["plain", "near"])
def test_each_order_of_a_small_matrix_is_as_sound_near_rank_one(engine, n, matrix, direction):
    random = np.random.default_rng(n)
    noise = {"plain": 1, "near": 1e-9}
    a, e = (np.outer(*random.normal(size=(2, n))) + noise[k] * random.normal(size=(n, n)) for k in (matrix, direction))
    assert_backward_stable(model(engine).nests(a, e), lambda a, e: exact_series(a, e)[1:4] * [1, 2, 6], a, e)


def test_a_coefficient_that_is_zero_for_want_of_rank_is_not_nan():
    random = np.random.default_rng(12)
    a, e = np.pad(of_rank(random, 7, 2), (0, 1)), of_rank(random, 8, 5) + 1e-7 * random.normal(size=(8, 8))
    assert_near(model("eval").series(a, e, 4), np.zeros(5), 1e-15)


def test_a_coefficient_that_cancels_in_every_frame_is_right_or_nan():
    a, e = np.eye(8), np.random.default_rng(8).integers(-9, 9, (8, 8)) / 8 + 1000
    found = np.array(model("eval").series_of_squares(a, e, 10))[::2]
    expected = exact_series(a, e)[:6]
    assert not np.isnan(found[:3]).any()
    assert_allclose(np.where(np.isnan(found), expected, found), expected, rtol=1e-7)


@SLOW_TO_COMPILE
def test_a_matrix_may_be_nearly_singular_with_no_small_pivot(engine):
    a, e = np.eye(24) - np.triu(np.ones((24, 24)), 1), np.random.default_rng(3).integers(-3, 4, (24, 24)) * 1.0
    assert_derivatives(engine, a, e, 4, lambda found, expected: assert_allclose(found, expected, rtol=1e-9))


@SLOW_TO_COMPILE
@pytest.mark.parametrize(("n", "rank"), [(33, 33), (33, 32), (60, 59), (60, 58), (60, 1), (60, 0)])
def test_a_large_matrix_of_any_rank_has_its_second_derivative(engine, n, rank):
    random = np.random.default_rng(n + rank)
    values = np.where(np.arange(n) < rank, random.uniform(1, 2, n), 0)
    q, _ = np.linalg.qr(random.normal(size=(n, n)))
    a, series = q * values @ q.T, np.poly(-values)[::-1]
    assert_near(np.trace(model(engine).cofactors(a)), series[1], 1e-12 * series[2] / max(1, series[1]) + 1e-12)
    assert_near(model(engine).second_order(a, np.eye(n)), 2 * series[2])


@SLOW_TO_COMPILE
def test_taylor_mode_nests_at_a_matrix_of_low_rank(engine):
    a, e = np.ones((6, 6)), np.eye(6)
    slope = [0, 0, 0, 0, 30, 6]
    assert_near(model(engine).series_of_slope(a, e, 5), slope)
    assert_near(model(engine).series_of_series(a, e, 5), slope)


def test_a_series_of_a_series_near_a_matrix_of_low_rank_is_right_or_nan():
    a, e = np.diag([1, 1, 1, 1e-9, 2e-9, 3e-9, 4e-9]), np.random.default_rng(2).normal(size=(7, 7))
    found, expected = np.array(model("eval").series_of_series(a, e, 6)), exact_series(a, e)[1:8] * np.arange(1, 8)
    assert not np.isnan(found[:3]).any()
    assert_allclose(np.where(np.isnan(found), expected, found), expected, rtol=1e-7)


def test_debug_nan_finds_none_in_the_derivatives_at_a_singular_matrix(here):
    (here.folder / "ones.vlad").write_text("(print ((hvp det) #(#(1 1) #(1 1)) #(#(1 0) #(0 2))))")
    assert here("run", "--debug-nan", "ones.vlad").stdout == "#(#(2 0) #(0 1))\n"


@SLOW_TO_COMPILE
def test_a_matrix_that_is_empty_or_not_finite_has_numpys_determinant(engine):
    assert model(engine).value(np.zeros((0, 0))) == 1
    assert model(engine).cofactors(np.zeros((0, 0))).shape == (0, 0)
    assert model(engine).value(np.diag([math.inf, -2])) == -math.inf
    assert math.isnan(model(engine).value(np.array([[1, 2], [math.nan, 4]])))
