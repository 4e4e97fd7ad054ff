"""Gathers, order, samples and transforms, against NumPy; and lengths of any size, against mpmath."""

from functools import cache

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import vlad
from tests.support.engines import ENGINES, InProcess
from tests.support.profiles import examples, only_long, only_long_if

SEEDS = st.integers(0, 2**32)
HOSTILE = st.sampled_from([0.0, -0.0, 1.0, -1.0, 2.5, np.inf, -np.inf, np.nan])


@pytest.fixture(params=ENGINES, scope="module")
def engine(request):
    return request.param


@cache
def procedure(text, engine):
    return vlad.evaluate(text, engine=engine, cache=False)


def added_at(a, indices, items):
    total = a.copy()
    np.add.at(total, indices, items)
    return total


def stacked(z):
    return np.array([z.real, z.imag])


def running_products(m):
    rows = np.cumprod(m, axis=0)
    return np.concatenate([rows[-1], rows.sum(axis=1), (rows * m).ravel()])


# Each is a function of a matrix m. The vector k has indices of its rows, with repeats.
FUNCTIONS = {
    "(elementwise (lambda (x y) (if (> x y) (* x y) (sin x))) m (array-ref (+ m 1e-3) 0))": lambda m, k: np.where(
        m > m[0] + 1e-3, m * (m[0] + 1e-3), np.sin(m)
    ),
    "(array-take (sqr m) k)": lambda m, k: (m * m)[k],
    "(array-add-at m k (sqr (array-take m k)))": lambda m, k: added_at(m, k, m[k] ** 2),
    "(array-filter (lambda (row) (> (array-ref row 0) 0)) (sin m))": lambda m, k: np.sin(m)[np.sin(m[:, 0]) > 0],
    "(array-append-along 1 (array-slice-along 1 (sqr m) 1 2) m)": lambda m, k: np.hstack([m[:, 1:2] ** 2, m]),
    "(sqr (sort (flatten m)))": lambda m, k: np.sort(m, axis=None) ** 2,
    "(array (mean (sqr m)) (variance m))": lambda m, k: np.array([np.mean(m * m), np.var(m, ddof=1)]),
    "(linspace (array-ref m 0 0) (array-ref m 0 1) (array-length k))": lambda m, k: np.linspace(*m[0, :2], len(k)),
    "(interpolate (+ (linspace -1 1 3) (array-ref m 0 0)) (exp (* (mean m) #(1 -1 2))) (* 2 m))": lambda m, k: (
        np.interp(2 * m, np.linspace(-1, 1, 3) + m[0, 0], np.exp(m.mean() * np.array([1, -1, 2])))
    ),
    "(flatten (scan (lambda (p x) (list (* p x) (array-sum (* p x)) (* p x x))) (exp (zero (array-ref m 0))) m))": (
        lambda m, k: running_products(m)
    ),
    "(let (((cons re im) (ifft m (sqr m)))) (array re im))": lambda m, k: stacked(np.fft.ifft(m + 1j * m * m)),
}
EACH_FUNCTION = pytest.mark.parametrize("text", FUNCTIONS)


def point_and_direction(seed, rows, columns, count):
    random = np.random.default_rng(seed)
    return *random.normal(size=(2, rows, columns)), random.integers(rows, size=count)


def by_differences(text, m, dm, k, step):
    """The first two Taylor coefficients along dm."""
    behind, here, ahead = [FUNCTIONS[text](m + t * dm, k) for t in (-step, 0, step)]
    return (ahead - behind) / (2 * step), (ahead - 2 * here + behind) / (2 * step**2)


@EACH_FUNCTION
@examples(8)
@given(seed=SEEDS, rows=st.integers(1, 9), columns=st.integers(2, 7), count=st.integers(0, 40))
def test_a_value_is_numpys_and_so_are_its_slopes_in_both_modes(engine, text, seed, rows, columns, count):
    m, dm, k = point_and_direction(seed, rows, columns, count)
    expected, (slopes, _) = FUNCTIONS[text](m, k), by_differences(text, m, dm, k, 1e-7)
    both = f"(lambda (m dm k w) (let ((f (lambda (m) {text}))) (cons ((jvp f) m dm) ((cdr ((vjp f) m)) w))))"
    weights = np.cos(np.arange(expected.size)).reshape(expected.shape)
    (value, tangent), sensitivity = procedure(both, engine)(m, dm, k * 1.0, weights)
    assert_allclose(value, expected, atol=1e-12, strict=True)
    assert_allclose(tangent, slopes, atol=1e-5, strict=True)
    assert_allclose(np.vdot(sensitivity, dm), np.vdot(weights, tangent), atol=1e-10)


@EACH_FUNCTION
def test_series_nested_gradients_terms_and_divided_differences_agree_with_numpy(engine, text):
    only_long_if(engine == "native")
    m, dm, k = point_and_direction(3, 3, 3, 4)
    source = f"""(include "linear-map")
        (lambda (m dm k)
          (define (f t) (let ((m (+ m (* t dm)))) (array-sum (sin {text}))))
          (list ((taylor f 2) 0) ((derivative-R (derivative-R f)) 0) (linear-apply ((frechet f) 0) 1)
                ((divided-difference f) 0 2)))"""
    series, second, by_term, divided = procedure(source, engine)(m, dm, k * 1.0)
    behind, here, ahead, far = [np.sin(FUNCTIONS[text](m + t * dm, k)).sum() for t in (-1e-4, 0, 1e-4, 2)]
    slope, curvature = (ahead - behind) / 2e-4, (ahead - 2 * here + behind) / 1e-8
    assert_allclose([*series, second, by_term], [here, slope, curvature / 2, curvature, slope], rtol=1e-4, atol=1e-5)
    assert_allclose(divided, (far - here) / 2)


@examples(40)
@given(st.lists(HOSTILE, min_size=1, max_size=70).map(np.array))
def test_order_is_numpys_among_ties_zeros_infinities_and_nans(engine, a):
    found = procedure("(lambda (a) (list (argsort a) (sort a) (array-argmax a) (array-argmin a)))", engine)(a)
    assert_array_equal(found[0], np.argsort(a, kind="stable"))
    assert found[1].tobytes() == np.sort(a, kind="stable").tobytes()
    assert list(found[2:]) == [a.argmax(), a.argmin()]


@examples(40)
@given(st.lists(st.tuples(st.integers(-3, 3), HOSTILE), min_size=2, max_size=6))
def test_interpolation_is_numpys_at_repeated_knots_and_between_infinite_values(engine, points):
    xs, ys = np.array(sorted(points, key=lambda point: point[0])).T.copy()
    x = np.array([*np.arange(-4, 4.5, 0.5), np.inf, -np.inf, np.nan])
    assert_allclose(procedure("interpolate", engine)(xs, ys, x), np.interp(x, xs, ys), atol=1e-15)


@pytest.mark.parametrize("shape", [(2, 3, 4), (3, 1100, 2), (0, 3, 2), (2, 3, 0)])
def test_slices_and_joins_are_numpys_along_an_axis_that_run_time_chooses(engine, shape):
    a = np.arange(np.prod(shape), dtype=float).reshape(shape)
    text = "(lambda (axis a from to) (array-append-along axis a (array-slice-along axis a from to)))"
    for axis, n in enumerate(shape):
        expected = np.concatenate([a, a.take(range(n // 2, n), axis)], axis)
        assert_array_equal(procedure(text, engine)(axis, a, n // 2, n), expected, strict=True)


# Each radix, the largest that has a pass and the least that has none, and each way through several rows.
LENGTHS = [*range(1, 34), 49, 59, 61, 67, 122, 134, 243, 256, 625, 1000, 1009, 1023, 1024, 2048, 3721, 4489]


@pytest.mark.parametrize("rows", [0, 1, 7, 8])
def test_a_transform_is_numpys_to_a_few_ulps_at_every_kind_of_length(engine, rows):
    for n in LENGTHS:
        re, im = np.random.default_rng(n).normal(size=(2, rows, n))
        expected = stacked(np.fft.fft(re + 1j * im))
        error = np.array(procedure("fft", engine)(re, im)) - expected
        assert np.linalg.norm(error) <= 1e-15 * np.linalg.norm(expected), n


def test_what_is_not_taken_adds_nothing_to_a_gradient_though_its_slope_is_infinite(engine):
    taken = "(lambda (a) (array-sum (array-take (sqrt a) #(1 1))))"
    assert_array_equal(InProcess(engine)(f"((gradient {taken}) (* (real 1) #(0 4 -1)))"), [0, 0.5, 0])


def test_a_row_whose_transform_is_not_used_adds_nothing_to_a_gradient(engine):
    only_long_if(engine == "native")
    used = "(lambda (m) (array-ref (car (fft (sqrt m) m)) 1 0))"
    assert_array_equal(InProcess(engine)(f"((gradient {used}) (* (real 1) #(#(0 1) #(4 4))))"), [[0, 0], [0.25, 0.25]])


def test_a_transform_leaves_its_arguments_whole():
    text = "(let ((a (linspace 0 1 (real 4096)))) (list (fft a a) (fft (* 2 a) a) a))"
    assert_array_equal(InProcess("native")(text)[2], np.linspace(0, 1, 4096))


def test_the_gradient_of_many_small_gathers_does_not_cost_the_array_for_each(engine):
    """An array for each would be 800 GB to write."""
    text = "(gradient (lambda (a) (sum-n 10000 (lambda (i) (array-sum (array-take a (array i 0)))))))"
    assert procedure(text, engine)(np.zeros(10**7))[[0, 9999, 10000]].tolist() == [10001, 1, 0]


@pytest.mark.parametrize("as_vector", ["(array x y z)", only_long("(list x y z)")])
@pytest.mark.parametrize("exponent", [-300, -160, -100, -31, -29, 29, 31, 100, 160, 300])
def test_a_length_of_any_size_has_its_true_derivatives(engine, as_vector, exponent):
    text = f"""(lambda (x y z)
                 (let ((f (lambda (x) (magnitude {as_vector}))))
                   (cons* ((derivative-R f) x) ((derivative-R (derivative-R f)) x) ((taylor f 3) x))))"""
    scale = 10.0**exponent
    first, second, *series = procedure(text, engine)(3 * scale, 0.0, -4 * scale)
    with mpmath.workdps(30):
        unscaled = mpmath.taylor(lambda x: mpmath.hypot(x, 4), 3, 3)
        expected = [float(c * mpmath.mpf(scale) ** (1 - order)) for order, c in enumerate(unscaled)]
    order = 3 if abs(exponent) <= 100 else 2
    assert_allclose([first, second / 2, *series[: order + 1]], [*expected[1:3], *expected[: order + 1]], rtol=1e-13)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("(elementwise + #(1 2 3) #(1 2))", "shapes that broadcast, but got (3) and (2)"),
        ("(elementwise positive? #(1))", "gives a real, but it gave #t"),
        ("(elementwise sqr '(1 2))", "reals or arrays"),
        ("(array-take #(1 2) #(0 0.5))", "array-take needs a whole index from 0 to below 2, but got 0.5"),
        ("(array-add-at #(1 2) #(+nan.0) 1)", "array-add-at needs a whole index from 0 to below 2, but got +nan.0"),
        ("(array-add-at #(1 2) #(0 1) #(1))", "items of the shape (2) but got the shape (1)"),
        ("(array-append-along 1 #(#(1)) #(1))", "differ only along axis 1"),
        ("(array-slice-along 2 #(#(1)) 0 1)", "from 0 to below 2"),
        ("(sort #(#(1)))", "needs a vector"),
        ("(sort '(1 a))", "a real or an array, but got a"),
        ("(interpolate #(0 2 1) #(1 2 3) 1)", "knots that do not fall"),
        ("(interpolate (array-set (linspace 0 1 1000) 499 9) (linspace 0 1 1000) 0.7)", "knots that do not fall"),
        ("(interpolate #(0 1) #(1) 1)", "two vectors of one length"),
        ("(scan + 0 #(1))", "a pair of the carry and the out"),
        ("(scan (lambda (c x) (cons c (if (> x 1) (list x) x))) 0 #(1 2))", "outs of one shape"),
        ("(fft #(1 2) #(1))", "two parts of one shape"),
        ("(ifft #() #())", "empty along its last axis"),
    ],
)
def test_bad_input_is_an_error_that_says_what_was_needed(engine, text, words):
    assert words in InProcess(engine).error(text).message
