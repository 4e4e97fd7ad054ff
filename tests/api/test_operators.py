"""`vlad.grad` and the other operators, alone and under SciPy."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import vlad
from tests.support.python_api import MODULES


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


CLIPPED = """
(define clip (custom-vjp identity (lambda (x) (cons x (lambda (dy) (max -1 (min 1 dy)))))))
(define (spread x n) (make-array n (* 50 (array-sum (flatten (clip x))))))
(define (root a n) (make-array n (implicit-root (lambda (x) (- x (* 50 (clip a)))) (lambda (f x) (* 50 a)) 0)))
"""


@pytest.mark.parametrize(("name", "x"), [("spread", 3.0), ("spread", np.ones(2)), ("root", 3.0)])
def test_a_jacobian_takes_a_pullback_whatever_the_count_of_outputs(engine, name, x):
    jacobian = vlad.jacobian(vlad.loads(CLIPPED, engine=engine, cache=False)[name])
    for outputs in (1, 5):
        assert_allclose(jacobian(x, outputs), np.ones((outputs, *np.shape(x))), strict=True)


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
