"""The Python API: values in and out, the operators, SciPy and errors."""

import inspect
import io
import math
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import vlad

SOURCE = """
(define (same x) x)
(define (wave x) (* x (sin x)))
(define (cubic x y) (* x x y))
(define (sum-of-squares l) (fold + 0 (map sqr l)))
(define (weighted x w) (array-sum (* w x x)))
(define (pick a i) (array-ref a i))
(define (twice f x) (f (f x)))
(define ((scaler k) x) (* k x))
(define (nth-derivative n x)
  (let loop ((n n) (f (lambda (x) (exp (* 2 x)))))
    (if (= n 0) (f x) (loop (- n 1) (derivative f)))))
(define (rosenbrock x)
  (sum-n (- (array-length x) 1)
         (lambda (i) (+ (* 100 (sqr (- (array-ref x (+ i 1)) (sqr (array-ref x i)))))
                        (sqr (- 1 (array-ref x i)))))))
(define (residuals p t y) (- (* (array-ref p 0) (exp (* t (array-ref p 1)))) y))
(define (spring t y) (array (array-ref y 1) (* -4 (array-ref y 0))))
(define (sine-of-first a) (let ((x (array-ref a 0))) (if (< x 9) (sin x) 0)))
(define table #(1 2 3))
"""
MODULES = {engine: vlad.loads(SOURCE, engine=engine, cache=False) for engine in ("auto", "eval", "native")}


@pytest.fixture
def model(engine):
    return MODULES[engine]


@pytest.fixture
def compiled():
    return MODULES["native"]


def compilations(module):
    return len(module._Module__session._compiled)


def test_importing_and_running_a_small_program_load_neither_numpy_nor_llvm():
    script = "import sys, vlad.cli.main as m; m.main(['-e', '(+ 1 2)']); print({'numpy', 'llvmlite'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "3\nset()\n"


def test_every_public_name_exists():
    assert all(getattr(vlad, name) for name in vlad.__all__)
    assert not hasattr(vlad, "gradient")


def test_evaluate_gives_the_value_of_the_last_form(engine):
    assert vlad.evaluate("(define (f x) (* x x)) ((derivative f) 3)", engine=engine) == 6
    value = vlad.evaluate("""(list 1 (cons* 2 3 4) "s" 'a #t '() (when #f #f))""", engine=engine)
    assert value == [1, (2, 3, 4), "s", vlad.Symbol("a"), True, [], None]


def test_load_finds_includes_beside_the_file_and_in_the_given_folders(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "far.vlad").write_text("(define far 2)")
    (tmp_path / "near.vlad").write_text("(define near 1)")
    (tmp_path / "main.vlad").write_text('(include "near") (include "far") (define both-parts (+ near far))')
    module = vlad.load(tmp_path / "main.vlad", include=[tmp_path / "lib"])
    assert module.both_parts == module["both-parts"] == 3
    assert list(module) == ["near", "far", "both-parts"]
    assert "both_parts" in dir(module)


def test_values_come_back_as_they_went(model):
    given = [1.5, (2.0, 3.0, "four"), [], [True, None, vlad.Symbol("five")]]
    assert model.same(given) == given
    assert_array_equal(model.same(np.arange(6.0).reshape(2, 3)), [[0, 1, 2], [3, 4, 5]])
    assert model.same(np.empty((0, 3))).shape == (0, 3)


@pytest.mark.parametrize("two", [2, 2.0, np.float32(2), np.float64(2), np.int8(2), np.array(2.0), Fraction(2)])
def test_any_real_number_is_a_real(model, two):
    assert model.wave(1.0) == pytest.approx(math.sin(1))
    assert model.wave(two) == pytest.approx(2 * math.sin(2))
    assert type(model.wave(two)) is float


@pytest.mark.parametrize("size", [6, 600])
def test_any_array_of_numbers_is_an_array(model, size):
    x = np.arange(float(size))
    unaligned = np.frombuffer(b"\0" + x.tobytes(), offset=1)
    spelled_out = x.view(np.dtype(float).newbyteorder().newbyteorder())
    strided = np.repeat(x, 2)[::2]
    for given in x, x.astype(int), x.astype("f4"), x.astype(">f8"), unaligned, spelled_out, strided, x[::-1]:
        assert model.weighted(given, 2) == 2 * (x @ x)
    assert_array_equal(model.same(x.reshape(2, -1).T), x.reshape(2, -1).T)


def test_an_array_that_comes_back_is_the_callers_to_change(model):
    given = np.zeros(500)
    for _ in range(2):
        model.same(given)[:] = 1
        model.table[:] = 0
    assert not given.any()
    assert_array_equal(model.table, [1, 2, 3])


def test_procedures_go_in_and_come_out(model):
    assert model.twice(model.scaler(3), 2) == 18
    assert model.twice(vlad.grad(model.wave), 0) == 0
    assert vlad.grad(model.scaler(5))(1) == 5


def test_a_procedure_keeps_the_array_that_it_was_given(model):
    k = np.ones(500)
    scale = model.scaler(k)
    k[:] = 7
    assert scale(2).sum() == 1000


def test_a_procedure_of_another_program_keeps_its_own_names(model, engine):
    for k in 10, 100:
        other = vlad.loads(f"(define (wave x) (* {k} x)) (define (f x) (wave x))", engine=engine)
        assert model.twice(other.f, 1) == k * k


def test_the_disk_cache_tells_apart_the_programs_of_two_guests():
    for k in 2, 3:
        guest = vlad.loads(f"(define k {k}) (define (f x) (* k x))")
        assert vlad.loads("(define (call f x) (f x))").call(guest.f, 1) == k


def test_a_pullback_can_be_called_from_python():
    value, pullback = vlad.evaluate("(lambda (x) ((vjp sqr) x))")(3)
    assert (value, pullback(1), pullback(2)) == (9, 6, 12)


def test_declared_argument_counts_hold(engine):
    module = vlad.loads(
        """(define (two a b) a) (declare-arguments two 2)
           (define (count x) 1) (declare-arguments count (listed length))""",
        engine=engine,
    )
    assert module.count(1, [2, 3]) == 2
    with pytest.raises(vlad.VladError, match="two takes 2 arguments, but got 3"):
        module.two(1, 2, 3)


def test_effects_happen_once_and_in_order(engine, capsys, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.StringIO("\ufeff10\n20 30"))
    f = vlad.evaluate("(lambda (x) (write x) (* x (read-real)))", engine=engine)
    assert [f(1), f(2), f(3)] == [10, 40, 90]
    assert capsys.readouterr().out == "1\n2\n3\n"


def test_what_the_compiler_refuses_is_evaluated():
    assert MODULES["auto"].nth_derivative(3, 0) == 8
    with pytest.raises(vlad.VladError, match="cannot compile"):
        MODULES["native"].nth_derivative(3, 0)


def test_one_compilation_serves_every_value_and_length(compiled):
    def calls(n):
        assert compiled.weighted(np.ones(n), n) == n * n
        assert compiled.sum_of_squares([2] * (n + 20)) == 4 * (n + 20)
        assert compiled.same([(1, "a")] * (n + 20)) == [(1, "a")] * (n + 20)
        assert compiled.scaler(n)(2) == 2 * n
        assert vlad.grad(compiled.cubic)(n, 1) == 2 * n

    calls(1)
    before = compilations(compiled)
    for n in 2, 30, 3000:
        calls(n)
    assert compilations(compiled) == before


def test_short_lists_of_many_lengths_end_in_one_compilation():
    module = vlad.loads(SOURCE, engine="native")
    assert [module.sum_of_squares([1] * n) for n in range(1, 30)] == list(range(1, 30))
    assert compilations(module) <= 5


def test_long_lists_may_hold_anything(model):
    ragged = [[float(j) for j in range(i % 20)] for i in range(40)]
    assert model.same(ragged) == ragged
    mixed = model.same([np.eye(2), np.arange(200.0), True, ("a", 1)] * 5)
    assert_array_equal(mixed[4], np.eye(2))
    assert (mixed[5].sum(), mixed[6], mixed[7]) == (19900, True, ("a", 1))
    assert vlad.grad(model.sum_of_squares)(list(range(50))) == list(range(0, 100, 2))


# Operators


def test_argnums_chooses_the_argument(model):
    assert vlad.grad(model.cubic)(3, 5) == 30
    assert vlad.grad(model.cubic, 1)(3, 5) == vlad.grad(model.cubic, argnums=-1)(3, 5) == 9
    assert vlad.value_and_grad(model.cubic, (1, 0))(3, 5) == (45, (9, 30))
    assert [vlad.grad(model.cubic, (0,))(3, 5) for _ in range(2)] == [(30,), (30,)]
    assert vlad.hessian(model.cubic, (0, 1))(3, 5) == ((10, 6), (6, 0))


def test_operators_nest(model):
    assert vlad.grad(vlad.grad(model.cubic), 1)(3, 5) == 6
    assert vlad.hessian(vlad.grad(model.wave))(1) == pytest.approx(-3 * math.sin(1) - math.cos(1))
    assert vlad.jacobian(vlad.value_and_grad(model.cubic))(3, 5) == (30, 10)


def test_a_derivative_has_the_form_of_its_argument(engine):
    f = vlad.evaluate("(lambda ((cons a (list b c))) (* a b c))", engine=engine)
    assert vlad.value_and_grad(f)((2, [3, 4])) == (24, (12, [8, 6]))
    assert vlad.hessian(f)((2, [3, 4])) == ((0, [4, 3]), [(4, [0, 2]), (3, [2, 0])])
    g = vlad.evaluate("(lambda ((list a b)) (cons (* a b) a))", engine=engine)
    assert vlad.jacobian(g)([2, 3]) == ([3, 2], [1, 0])


@pytest.mark.parametrize("rows", [1, 5])
def test_a_jacobian_has_a_row_for_each_output(model, rows):
    t = np.linspace(1, 2, rows)
    expected = np.stack([np.exp(-t), 3 * t * np.exp(-t)], axis=1)
    assert_allclose(vlad.jacobian(model.residuals)(np.array([3.0, -1.0]), t, t), expected)


def test_vmap_maps_over_the_first_axis(model):
    x = np.linspace(0, 1, 7)
    assert_allclose(vlad.vmap(model.wave)(x), x * np.sin(x))
    assert_allclose(vlad.vmap(model.cubic)([1, 2], np.array([3, 4])), [3, 16])
    assert vlad.vmap(model.wave)(x[:0]).shape == (0,)


def test_vmap_shares_arguments_and_stacks_each_part_of_a_result(model):
    x, w = np.arange(6.0).reshape(3, 2), np.array([1.0, 10.0])
    values, gradients = vlad.vmap(vlad.value_and_grad(model.weighted), in_axes=(0, None))(x, w)
    assert_allclose(values, (x * x) @ w)
    assert_allclose(gradients, 2 * x * w)


def test_the_jacobian_of_a_map_is_diagonal():
    x = np.array([1.0, 2.0])
    assert_allclose(vlad.jacobian(vlad.vmap(MODULES["eval"].wave))(x), np.diag(np.sin(x) + x * np.cos(x)))


# SciPy


@pytest.mark.parametrize("method", ["L-BFGS-B", "Newton-CG", "trust-exact"])
def test_scipy_minimizes(compiled, method):
    from scipy.optimize import minimize

    f = compiled.rosenbrock
    second = {"Newton-CG": {"hessp": vlad.hvp(f)}, "trust-exact": {"hess": vlad.hessian(f)}}.get(method, {})
    fit = minimize(vlad.value_and_grad(f), [1.3, 0.7, 0.8, 1.9], jac=True, method=method, tol=1e-10, **second)
    assert_allclose(fit.x, 1, atol=1e-4)


def test_second_derivatives_are_scipys_own(compiled):
    from scipy.optimize import rosen_hess

    x, v = np.array([1.3, 0.7, 0.8]), np.array([1, 0, -2], dtype=np.int8)
    assert_allclose(vlad.hessian(compiled.rosenbrock)(x), rosen_hess(x))
    assert_allclose(vlad.hvp(compiled.rosenbrock)(x, v), rosen_hess(x) @ v)


def test_hvp_passes_on_further_arguments():
    assert vlad.hvp(MODULES["eval"].cubic)(3, 7, 5) == 70


def test_scipy_fits_least_squares(compiled):
    from scipy.optimize import least_squares

    t = np.linspace(0, 2, 200)
    fit = least_squares(compiled.residuals, [1, 0], jac=vlad.jacobian(compiled.residuals), args=(t, 3 * np.exp(-t)))
    assert_allclose(fit.x, [3, -1], atol=1e-6)


def test_scipy_integrates_with_a_jacobian(compiled):
    from scipy.integrate import solve_ivp

    path = solve_ivp(compiled.spring, (0, 1), [1, 0], "Radau", jac=vlad.jacobian(compiled.spring, 1), rtol=1e-8)
    assert path.njev > 0
    assert_allclose(path.y[:, -1], [math.cos(2), -2 * math.sin(2)], atol=1e-5)


def test_a_procedure_has_a_name_and_a_signature(compiled):
    assert vlad.grad(compiled.sum_of_squares).__name__ == "grad(sum-of-squares)"
    assert inspect.signature(compiled.wave)


# Errors


def holding_itself():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ("text", "needs an array"),
        ([[1, 2], [3]], "needs an array"),
        (1.0, "needs an array"),
        (np.array([[1, 2], [3]], dtype=object), "ragged"),
        (1j, "complex"),
        (np.array([1j, 2]), "complex"),
        (np.array(["1", "2"]), "text"),
        (np.ones((3, 3)), "real"),
        (np.ma.array([1.0, 2.0], mask=[0, 1]), "masked"),
        ({"x": 1}, "dict"),
        (math.sin, "written in VLAD"),
        (10**400, "too large"),
        (holding_itself(), "holds itself"),
    ],
    ids=lambda item: item if isinstance(item, str) else "",
)
def test_a_wrong_argument_is_an_error_and_spoils_nothing(model, given, words):
    f = model.sine_of_first
    assert f(np.zeros(2)) == 0
    with pytest.raises(vlad.VladError, match=words) as caught:
        f(given)
    assert caught.value.file == "<text>"
    assert f(np.ones(2)) == pytest.approx(math.sin(1))


def test_an_int_that_is_too_large_is_an_error_on_a_warm_call(compiled):
    compiled.wave(1)
    with pytest.raises(vlad.VladError, match="too large"):
        compiled.wave(10**400)


def test_an_error_has_its_place_in_the_program(model):
    for _ in range(2):
        assert model.pick(np.ones(3), 2) == 1
        with pytest.raises(vlad.VladError, match="below 3, but got 3") as caught:
            model.pick(np.ones(3), 3)
        assert (caught.value.file, caught.value.line, caught.value.column) == ("<text>", 7, 20)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda m: m.wavy, "did you mean wave"),
        (lambda m: m["sum_of_squares"], "did you mean sum-of-squares"),
        (lambda m: m.cubic(1), "takes 2 arguments"),
        (lambda m: m.wave(x=1), "by position"),
        (lambda m: vlad.grad(math.sin), "written in VLAD"),
        (lambda m: vlad.grad(m.cubic, 2)(1, 2), "argnums=2, but got 2 arguments"),
        (lambda m: vlad.grad(m.cubic, (0, -2))(1, 2), "twice"),
        (lambda m: vlad.grad(m.cubic, "x"), "argnums must"),
        (lambda m: vlad.grad(m.same)(np.ones(2)), "result is a real"),
        (lambda m: vlad.hvp(m.wave)(1), "a point and a vector"),
        (lambda m: vlad.vmap(m.wave, 1), "in_axes must"),
        (lambda m: vlad.vmap(m.wave, (0, 0))(np.ones(2)), "got 1 argument"),
        (lambda m: vlad.vmap(m.wave)(1), "needs an array"),
        (lambda m: vlad.vmap(m.cubic)(np.ones(2), np.ones(3)), "lengths 2 and 3"),
        (lambda m: vlad.vmap(vlad.evaluate("zero?", engine="eval"))(np.ones(2)), "reals and arrays"),
        (lambda m: vlad.evaluate("(j* 1)"), "bundle"),
        (lambda m: vlad.evaluate("(+ 1"), "syntax"),
        (lambda m: vlad.evaluate("(lambda (x) (sinn x))", engine="eval")(1), "sinn is not defined.*sin"),
        (lambda m: vlad.evaluate(b"1"), "must be a str"),
        (lambda m: vlad.evaluate("1", engine="fast"), "engine must"),
        (lambda m: vlad.evaluate("1", threads=0), "threads must"),
        (lambda m: vlad.evaluate("1", fast_math="no"), "fast_math must"),
        (lambda m: vlad.evaluate("1", thread=2), "no option thread"),
        (lambda m: vlad.evaluate("1", include="lib"), "list of folders"),
        (lambda m: vlad.load("missing.vlad"), "cannot read missing.vlad"),
        (lambda m: vlad.load("(define x 1)"), "use loads"),
    ],
    ids=lambda item: item if isinstance(item, str) else "",
)
def test_every_failure_is_a_vlad_error(mistake, words):
    with pytest.raises(vlad.VladError, match=words):
        mistake(MODULES["eval"])


def test_a_missing_name_is_also_the_error_that_python_expects(compiled):
    assert not hasattr(compiled, "missing")
    with pytest.raises(KeyError):
        compiled["missing"]
