"""`qr`, `lstsq`, `eigh`, `svd` and `expm` agree with NumPy, SciPy and mpmath, on both sides of the size for LAPACK."""

import math
from functools import cache

import mpmath as mp
import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import vlad
from tests.support.profiles import examples, only_long

SOURCE = """
(define (of-qr a) (flatten (qr a)))
(define (of-eigh a) (flatten (eigh a)))
(define (of-svd a) (flatten (svd a)))
(define (of-expm a) (flatten (expm a)))
(define (of-lstsq a) (lstsq a (cos (array-sum-along 1 a))))

(define (pulled f a weights) ((gradient (lambda (a) (dot weights (f a)))) a))
(define (pushed f a e) (cdr ((jvp f) a e)))
(define (series f a e n) ((taylor (lambda (t) (f (+ a (* t e)))) n) 0))
(define (nests f a e)
  (let ((g (lambda (t) (f (+ a (* t e))))))
    (list ((derivative-F g) 0) ((derivative-R g) 0)
          ((derivative-F (derivative-F g)) 0) ((derivative-F (derivative-R g)) 0)
          ((derivative-R (derivative-F g)) 0) ((derivative-R (derivative-R g)) 0) (* 2 (third ((taylor g 2) 0))))))

(define (eigenvalues a) (car (eigh a)))
(define (singular-values a) (second (svd a)))
(define (trace-of-exp a) (array-sum (exp (eigenvalues a))))
(define (nuclear-norm a) (array-sum (singular-values a)))
(define (spread a) (array-sum (sqr (- (eigenvalues a) 1))))
(define (squares a) (array-sum (sqr (singular-values a))))
(define (least-eigenvalue a) (array-ref (eigenvalues a) 0))
(define (last-vector a) (array-column (cdr (eigh a)) (- (array-length a) 1)))
(define (null-vector a) (array-ref (third (svd a)) (- (second (array-shape a)) 1)))
(define (rebuilt-by-eigh a) (let (((cons w v) (eigh a))) (array-sum (matmul (* v w) (transpose v)))))
(define (rebuilt-by-svd a) (let (((list u s vt) (svd a))) (array-sum (matmul (* u s) vt))))
(define (rebuilt-by-qr a) (let (((cons q r) (qr a))) (array-sum (matmul q r))))
(define (fit a b) (lstsq a b))
(define (fit-to-sizes a) (lstsq a (abs (array-column a 0))))
(define (fit-by-sides a b weights) (pulled (lambda (b) (lstsq a b)) b weights))
"""
BOTH = pytest.mark.parametrize("engine", ["eval", "native"])
SLOW_TO_COMPILE = pytest.mark.parametrize("engine", ["eval", only_long("native")])
seeds = st.integers(0, 2**32)


@cache
def model(engine):
    return vlad.loads(SOURCE, engine=engine, cache=False)


def flat(*parts):
    return np.concatenate([np.ravel(part) for part in parts])


def signs_of(v):
    return np.sign(v[np.abs(v).argmax(axis=0), np.arange(v.shape[1])])


def by_qr(a):
    q, r = np.linalg.qr(a)
    return flat(q * np.sign(r.diagonal()), r * np.sign(r.diagonal())[:, None])


def by_eigh(a):
    w, v = np.linalg.eigh(a)
    return flat(w, v * signs_of(v))


def by_svd(a):
    u, s, vt = np.linalg.svd(a, full_matrices=False)
    return flat(u * signs_of(u), s, vt * signs_of(u)[:, None])


SQUARE = [(1, 1), (2, 2), (5, 5), (32, 32), (33, 33), (70, 70)]
TALL = [*SQUARE, (3, 1), (7, 4), (128, 8), (129, 8), (90, 40)]
PEERS = {
    "qr": (by_qr, TALL),
    "eigh": (by_eigh, SQUARE),
    "svd": (by_svd, TALL + [shape[::-1] for shape in TALL[len(SQUARE) :]]),
    "expm": (lambda a: flat(scipy.linalg.expm(a)), SQUARE),
    "lstsq": (lambda a: np.linalg.lstsq(a, np.cos(a.sum(axis=1)))[0], TALL),
}


def assert_near(found, expected, tolerance):
    assert_allclose(found, expected, rtol=0, atol=tolerance * max(1, np.abs(expected).max()))


def assert_right_or_nan(found, expected):
    assert_near(np.where(np.isnan(found), expected, found), expected, 1e-9)


def slope_of(f, a, e, step=2e-6):
    return (8 * (f(a + step * e) - f(a - step * e)) - f(a + 2 * step * e) + f(a - 2 * step * e)) / (12 * step)


def with_values(values, seed=0):
    q, _ = np.linalg.qr(np.random.default_rng(seed).normal(size=(len(values),) * 2))
    return q * values @ q.T


def folded(symmetric):
    """The gradient by the lower triangle."""
    return np.tril(symmetric) + np.tril(symmetric, -1)


@BOTH
@pytest.mark.parametrize("name", PEERS)
@examples(2)
@given(seed=seeds)
def test_the_result_is_that_of_numpy(engine, name, seed):
    peer, shapes = PEERS[name]
    for shape in shapes:
        a = np.random.default_rng(seed).normal(size=shape)
        assert_near(model(engine)[f"of-{name}"](a), peer(a), 1e-9)


@SLOW_TO_COMPILE
@pytest.mark.parametrize("name", PEERS)
def test_both_modes_give_the_slope_of_numpys_result(engine, name):
    (peer, shapes), random, m = PEERS[name], np.random.default_rng(2), model(engine)
    for shape in shapes:
        a, e = random.normal(size=(2, *shape))
        slope = slope_of(peer, a, e)
        weights = random.normal(size=slope.shape)
        assert_near(m.pushed(m[f"of-{name}"], a, e), slope, 1e-6)
        assert_near(np.sum(m.pulled(m[f"of-{name}"], a, weights) * e), weights @ slope, 1e-6)


@SLOW_TO_COMPILE
@pytest.mark.parametrize("name", PEERS)
def test_the_series_sums_to_numpys_result_nearby(engine, name):
    (peer, shapes), m = PEERS[name], model(engine)
    for shape in shapes[2], shapes[4], shapes[-1]:
        a, e = np.random.default_rng(3).normal(size=(2, *shape))
        series = m.series(m[f"of-{name}"], a, e, 3)
        step = 1e-3 * (np.abs(series[0]).max() / np.abs(series[3]).max()) ** (1 / 3)
        assert_near(sum(c * step**k for k, c in enumerate(series)), peer(a + step * e), 5e-11)


@BOTH
@pytest.mark.parametrize("scale", [1e-300, 1e-160, 1e160, 1e305])
@pytest.mark.parametrize("n", [4, 33])
def test_a_decomposition_is_the_same_at_any_scale(engine, scale, n):
    a, m = np.random.default_rng(4).normal(size=(n, n)), model(engine)
    for name, scaled in ("qr", slice(n * n, None)), ("eigh", slice(n)), ("svd", slice(n * n, n * n + n)):
        found = m[f"of-{name}"](a * scale)
        found[scaled] /= scale
        assert_near(found, PEERS[name][0](a), 1e-11)


@SLOW_TO_COMPILE
@examples(30)
@given(seeds, st.sampled_from([1, 2, 3, 6, 34]), st.integers(0, 3))
def test_the_factors_of_a_sparse_matrix_of_low_rank_are_orthonormal(engine, seed, n, rank):
    random, m = np.random.default_rng(seed), model(engine)
    a = (random.integers(-1, 2, (n, rank)) @ random.integers(-1, 2, (rank, n))).astype(float)
    w, v = np.split(m.of_eigh(a + a.T), [n])
    u, s, vt = np.split(m.of_svd(a), [n * n, n * n + n])
    v, u, vt, q, r = np.reshape([v, u, vt, *np.split(m.of_qr(a), 2)], (5, n, n))
    assert_near([x.T @ x for x in (v, u, vt, q)], [np.eye(n)] * 4, 1e-12)
    assert_near([v * w @ v.T, u * s @ vt, q @ r], [a + a.T, a, a], 1e-12)
    assert (np.diff(w) >= 0).all() and (np.diff(s) <= 0).all() and s[-1] >= 0 and (r.diagonal() >= 0).all()
    assert (signs_of(v) == 1).all() and (signs_of(u) == 1).all()


@SLOW_TO_COMPILE
@pytest.mark.parametrize("name", PEERS)
def test_a_matrix_that_is_not_finite_gives_nan_and_an_empty_one_nothing(engine, name):
    f = model(engine)[f"of-{name}"]
    for n in 2, 40:
        for bad in math.nan, math.inf:
            assert np.isnan(f(np.where(np.eye(n, k=-1), bad, 1.0))[:2]).all()
    assert f(np.zeros((0, 0))).size == 0


@SLOW_TO_COMPILE
@pytest.mark.parametrize("values", [[1, 1, 1], [0, 0, 2, 2, 3], [0.5] * 20 + [2] * 20], ids=len)
def test_a_symmetric_function_of_repeated_values_has_its_true_gradient(engine, values):
    m, a = model(engine), with_values(values)
    e = np.random.default_rng(5).normal(size=a.shape)
    expected = folded(scipy.linalg.expm(a))
    assert_near(vlad.grad(m.trace_of_exp)(a), expected, 1e-12)
    assert_near(m.pushed(m.trace_of_exp, a, e), np.sum(expected * e), 1e-12)
    assert_near(vlad.grad(m.spread)(a), folded(2 * (a - np.eye(len(a)))), 1e-12)
    assert_near(vlad.grad(m.squares)(a), 2 * a, 1e-12)
    assert_near(vlad.grad(m.nuclear_norm)(a + np.eye(len(a))), np.eye(len(a)), 1e-12)


@SLOW_TO_COMPILE
def test_small_values_of_a_graded_matrix_are_not_taken_for_repeats(engine):
    m, a = model(engine), np.diag([2e-30, 1, 1e-30])
    assert_allclose(m.eigenvalues(a), [1e-30, 2e-30, 1])
    assert_allclose(m.singular_values(a), [1, 2e-30, 1e-30])
    assert_allclose(vlad.grad(m.least_eigenvalue)(a), np.diag([0, 0, 1]))


@SLOW_TO_COMPILE
def test_a_value_that_overflows_leaves_the_others_alone(engine):
    assert model(engine).of_eigh(np.full((2, 2), 1e308))[:2].tolist() == [0, math.inf]


@SLOW_TO_COMPILE
def test_factors_that_are_in_range_do_not_overflow_on_the_way(engine):
    m, a, root = model(engine), np.array([[1e308, 1], [1e308, 2]]), math.sqrt(0.5)
    assert_allclose(m.of_qr(a), [root, -root, root, root, 1e308 / root, 3 * root, 0, root])
    assert_allclose(m.singular_values(a[:, :1].copy()), [1e308 / root])
    assert_allclose(m.fit(a, np.array([2e10, 3e10])), [1e-298, 1e10])
    assert_allclose(m.fit(np.ones((4, 1)), np.full(4, 1e308)), [1e308])


@SLOW_TO_COMPILE
def test_one_of_two_equal_values_has_no_gradient(engine):
    for a in np.eye(2), with_values([1, 1, 3]):
        assert np.isnan(vlad.grad(model(engine).least_eigenvalue)(a)[0, 0])


@SLOW_TO_COMPILE
def test_the_middle_of_three_equal_values_has_its_true_slope_in_forward_mode(engine):
    m, a, e = model(engine), with_values([1, 1, 1, 3, 3, 3, 4]), with_values([1, 2, 6, -9, 5, 1, 7])
    assert_near(m.pushed(m.eigenvalues, a, e), [3.5, 2, 3.5, -2, 1, -2, 7], 1e-12)
    assert_near(m.pushed(m.singular_values, a, e), [7, -2, 1, -2, 3.5, 2, 3.5], 1e-12)


@SLOW_TO_COMPILE
def test_a_vector_whose_own_value_is_simple_keeps_its_derivative(engine):
    m, random = model(engine), np.random.default_rng(6)
    flat_cloud = random.normal(size=(5, 2)) @ random.normal(size=(2, 3))
    for f, a in (m.last_vector, with_values([1, 1, 3])), (m.null_vector, flat_cloud):
        e, v = random.normal(size=a.shape), f(a)
        slope = slope_of(lambda a, f=f, v=v: f(a) * np.sign(f(a) @ v), a, e)
        assert_near(m.pushed(f, a, e), slope, 1e-8)
        assert_near(np.sum(m.pulled(f, a, np.arange(3.0)) * e), np.arange(3.0) @ slope, 1e-8)


@SLOW_TO_COMPILE
@pytest.mark.parametrize("name", ["rebuilt-by-eigh", "rebuilt-by-svd", "rebuilt-by-qr", "spread", "squares"])
def test_any_derivative_at_repeated_values_is_right_or_nan(engine, name):
    m = model(engine)
    points = [np.zeros((3, 3)), np.eye(3), np.ones((3, 3)), with_values([1, 1, 3]), with_values([1, 1 + 1e-13, 0])]
    for a in points:
        for e in np.diag([1.0, -1, 0]), 1 - np.eye(3), with_values([1, 2, -4], 1):
            centre = np.eye(3) * (name == "spread")
            first, second = (e.sum(), 0) if "rebuilt" in name else (2 * np.sum((a - centre) * e), 2 * np.sum(e * e))
            assert_right_or_nan(m.nests(m[name], a, e), [first] * 2 + [second] * 5)


@SLOW_TO_COMPILE
def test_lstsq_is_as_accurate_as_its_condition_allows_in_any_units(engine):
    a = np.vander(np.linspace(0, 1, 60), 11)
    units = 10.0 ** np.linspace(-150, 150, 11)
    assert_allclose(model(engine).fit(a * units, a.sum(axis=1)) * units, 1, rtol=1e-7)


@SLOW_TO_COMPILE
def test_a_row_of_great_weight_costs_the_others_no_digits(engine):
    a = np.random.default_rng(9).integers(1, 9, (8, 3)) * np.array([1.0] * 7 + [2.0**40])[:, None]
    assert_allclose(model(engine).fit(a, a @ [1, 2, 3]), [1, 2, 3], rtol=1e-12)


@SLOW_TO_COMPILE
def test_the_gradient_of_lstsq_is_as_accurate_too(engine):
    a, weights = np.vander(np.linspace(0, 1, 30), 10), np.arange(10.0)
    with mp.workdps(60):
        exact = mp.matrix(a.tolist())
        expected = np.array((exact * mp.lu_solve(exact.T * exact, weights.tolist())).tolist(), dtype=float)
    assert_near(model(engine).fit_by_sides(a, np.ones(30), weights), flat(expected), 1e-8)


@SLOW_TO_COMPILE
@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_the_derivatives_of_lstsq_are_the_same_at_any_scale(engine, scale):
    (a, e), m = np.random.default_rng(8).normal(size=(2, 5, 2)), model(engine)
    slope = slope_of(lambda a: np.linalg.lstsq(a, np.abs(a[:, 0]))[0], a, e)
    assert_near(m.pushed(m.fit_to_sizes, a * scale, e * scale), slope, 1e-8)
    assert_near(np.sum(m.pulled(m.fit_to_sizes, a * scale, np.ones(2)) * e * scale), slope.sum(), 1e-8)


@SLOW_TO_COMPILE
def test_lstsq_fails_on_dependent_columns(engine):
    random = np.random.default_rng(7)
    one_hot = np.c_[np.ones(3000), np.eye(3)[random.integers(0, 3, 3000)]]
    hidden = np.eye(70) - np.triu(np.ones((70, 70)), 1)
    for a in one_hot, hidden, random.normal(size=(6, 2)) @ random.normal(size=(2, 3)), np.zeros((3, 1)), np.eye(2, 3):
        with pytest.raises(vlad.NumericalError, match="full column rank"):
            model(engine).fit(a, np.ones(len(a)))


@SLOW_TO_COMPILE
@pytest.mark.parametrize("a", [[[1, 1e10], [0, -1]], [[-1e9, 1], [1, -1]], [[-300, 1], [2, -200]], [[0, 50], [-50, 0]]])
def test_each_element_of_expm_is_accurate_where_scales_differ(engine, a):
    with mp.workdps(60):
        expected = np.array(mp.expm(mp.matrix(a)).tolist(), dtype=float)
    assert_allclose(model(engine).of_expm(np.array(a, dtype=float)), flat(expected), rtol=1e-12)


@SLOW_TO_COMPILE
@pytest.mark.parametrize("x", [0.0, 0.99, 5.0])
def test_high_derivatives_of_expm_are_as_accurate_as_its_value(engine, x):
    m = model(engine)
    series = m.series(m.of_expm, np.array([[x]]), np.ones((1, 1)), 40)
    assert_allclose(flat(*series), [math.exp(x) / math.factorial(k) for k in range(41)], rtol=1e-12)
