"""Products and linear systems against NumPy and SciPy, on both sides of the size at which LAPACK takes over."""

from functools import cache

import numpy as np
import pytest
import scipy.linalg
from hypothesis import example, given
from hypothesis import strategies as st

import vlad
from tests.support.profiles import examples, only_long

SIZES = st.sampled_from([1, 2, 3, 7, 32, 33, 45])
SEEDS = st.integers(0, 2**32 - 1)


def cholesky(m):
    """With no conjugates, so that a complex step differentiates it."""
    factor = np.zeros_like(m)
    for j in range(len(m)):
        column = m[j:, j] - factor[j:, :j] @ factor[j, :j]
        factor[j:, j] = column / np.sqrt(column[0])
    return factor


# Each in VLAD and in NumPy, of a matrix m that is far from singular and a matrix b.
PROCEDURES = {
    "(solve m b)": np.linalg.solve,
    "(solve-lower (cholesky m) b)": lambda m, b: np.linalg.solve(cholesky(m), b),
    "(* (log-det m) (matmul (inverse m) b))": lambda m, b: np.log(np.linalg.det(m)) * np.linalg.solve(m, b),
    "(solve-upper m b)": lambda m, b: np.linalg.solve(np.triu(m), b),
    "(cholesky-solve m b)": lambda m, b: np.linalg.solve(np.tril(m) @ np.tril(m).T, b),
    "(lu-solve (lu (transpose m)) (array-column b 0))": lambda m, b: np.linalg.solve(m.T, b[:, 0]),
    "(matmul (array-column b 0) (matmul (transpose m) (transpose m)))": lambda m, b: b[:, 0] @ m.T @ m.T,
}
CASES = [(text, "eval") for text in PROCEDURES] + [(text, "native") for text in list(PROCEDURES)[:2]]
CASES += [only_long(text, "native") for text in list(PROCEDURES)[2:]]


@cache
def procedure(text, engine):
    return vlad.evaluate(text, engine=engine)


def system(n, seed):
    random = np.random.default_rng(seed)
    return random.uniform(-1, 1, (n, n)) / n + 2 * np.eye(n), random.normal(size=(n, random.choice([1, 3, n])))


@pytest.mark.parametrize(("text", "engine"), CASES)
@examples(8)
@given(n=SIZES, seed=SEEDS)
@example(n=32, seed=0)
@example(n=45, seed=1)
def test_a_value_and_its_gradient_are_those_of_numpy(text, engine, n, seed):
    (m, b), (dm, db) = system(n, seed), np.random.default_rng(seed).normal(size=(2, n, max(n, 3)))
    dm, db = dm[:, :n], db[:, : b.shape[1]]
    both = procedure(f"(value-and-gradient (lambda (m b) (array-sum (sin {text}))))", engine)
    value, by_m, by_b = both(m, b)
    expected = np.sin(PROCEDURES[text](m + 1e-30j * dm, b + 1e-30j * db)).sum()
    assert value == pytest.approx(expected.real, rel=1e-10, abs=1e-11)
    assert (by_m * dm).sum() + (by_b * db).sum() == pytest.approx(expected.imag * 1e30, rel=1e-9, abs=1e-10)


@pytest.mark.parametrize("engine", ["eval", only_long("native")])
@pytest.mark.parametrize("text", PROCEDURES)
@pytest.mark.parametrize("n", [3, 41])
def test_higher_derivatives_are_those_of_cauchys_integral(text, engine, n):
    (m, b), dm = system(n, 0), np.random.default_rng(1).normal(size=(n, n)) / n
    along = f"(lambda (t) (let ((m (+ m (* t dm))) (b (* b (exp t)))) (array-sum (sin {text}))))"
    orders = "(list ((derivative-F f) 0) (/ ((derivative-F (derivative-R f)) 0) 2) (last ((taylor f 3) 0)))"
    found = procedure(f"(lambda (m b dm) (let ((f {along})) {orders}))", engine)(m, b, dm)
    circle = 0.01 * np.exp(2j * np.pi * np.arange(16) / 16)
    values = np.array([np.sin(PROCEDURES[text](m + t * dm, b * np.exp(t))).sum() for t in circle])
    assert found == pytest.approx([(values / circle**k).mean().real for k in (1, 2, 3)], rel=1e-6, abs=1e-6)


@pytest.mark.parametrize("text", [*list(PROCEDURES)[1::2], *map(only_long, list(PROCEDURES)[::2])])
def test_a_term_and_a_divided_difference_are_those_of_numpy(text):
    (m, b), dm = system(4, 2), np.random.default_rng(1).normal(size=(4, 4)) / 4
    model = vlad.loads(
        f"""(include "linear-map")
            (define (both m b dm)
              (let ((f (lambda (m) {text})))
                (list (linear-apply ((frechet f) m) dm)
                      ((divided-difference (lambda (t) (f (+ m (* t dm))))) 0 0.5))))""",
        engine="eval",
    )
    slope, difference = model["both"](m, b, dm)
    assert slope == pytest.approx(PROCEDURES[text](m + 1e-30j * dm, b).imag * 1e30, abs=1e-12)
    assert difference == pytest.approx(2 * (PROCEDURES[text](m + dm / 2, b) - PROCEDURES[text](m, b)), abs=1e-12)


def attempted(text, engine):
    return procedure(f"(lambda (m b) (attempt (lambda () {text}) (lambda () #f)))", engine)


@pytest.mark.parametrize("engine", ["eval", "native"])
class TestNearSingularity:
    @examples(40)
    @given(n=SIZES.filter(lambda n: n > 1), seed=SEEDS, whole=st.booleans(), spread=st.sampled_from([0, 20]))
    def test_a_matrix_of_lower_rank_fails_in_any_units(self, engine, n, seed, whole, spread):
        random = np.random.default_rng(seed)
        a, b = random.integers(-9, 10, (2, n, n - 1)) if whole else random.normal(size=(2, n, n - 1))
        rows, columns = 10 ** random.uniform(-spread, spread, (2, n))
        assert attempted("(solve m b)", engine)(rows[:, None] * (a @ b.T) * columns, np.ones(n)) is False
        assert attempted("(cholesky m)", engine)(rows[:, None] * (a @ a.T) * rows, 0) is False

    @examples(20)
    @given(n=SIZES, seed=SEEDS, band=st.sampled_from([1, 100]))
    def test_a_sound_system_is_solved_in_any_units(self, engine, n, seed, band):
        random = np.random.default_rng(seed)
        m, x = np.triu(np.tril(system(n, seed)[0], band), -band), random.normal(size=n)
        rows, columns = 10 ** random.uniform(-30, 30, (2, n))
        found = attempted("(solve m b)", engine)(rows[:, None] * m * columns, rows * (m @ x))
        assert found * columns == pytest.approx(x, abs=1e-7)

    @pytest.mark.parametrize("n", [30, 100])
    def test_wilkinsons_matrix_is_solved_though_its_elements_double_at_each_step(self, engine, n):
        m, x = np.eye(n) - np.tri(n, k=-1), np.sin(np.arange(n))
        m[:, -1] = 1
        assert attempted("(solve m b)", engine)(m, m @ x) == pytest.approx(x, abs=1e-12)

    def test_hilberts_matrix_fails_only_once_no_digit_is_left(self, engine):
        for text in "(solve m b)", "(cholesky m)":
            failed = [attempted(text, engine)(scipy.linalg.hilbert(n), np.ones(n)) is False for n in (10, 14)]
            assert failed == [False, True]

    def test_a_triangular_or_an_empty_system_is_solved(self, engine):
        solve, m = attempted("(solve m b)", engine), np.eye(70) - 2 * np.eye(70, k=1)
        assert solve(m, np.eye(70)[-1])[0] == 2.0**69
        assert solve(m.T, np.eye(70)[0])[-1] == 2.0**69
        assert solve(np.zeros((0, 0)), np.zeros(0)).shape == (0,)
        assert solve(m + 1, np.zeros((70, 0))).shape == (70, 0)
