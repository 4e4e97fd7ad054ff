"""Loops that are matrix products, at sizes that leave a part of a tile, a panel, a band and a block over."""

import numpy as np
import pytest

import vlad
from tests.support.profiles import only_long

random = np.random.default_rng(3)


def compiled(text, threads=1):
    return vlad.evaluate(text, engine="native", cache=False, threads=threads)


def close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-12 * np.abs(expected).max())


DOTS = "(lambda (A B) (array-map (lambda (a) (array-map (lambda (b) (dot a b)) B)) A))"
LAYER = "(lambda ((cons W X)) (array-sum (array-map (lambda (x) (array-sum (tanh (matmul W x)))) X)))"
ATTENTION = """
(lambda ((cons* Q K V))
  (define (softmax s) (exp (- s (logsumexp s))))
  (define (attend q)
    (let ((w (softmax (array-map (lambda (k) (dot q k)) K))))
      (sum-n (array-length V) (lambda (j) (* (array-ref w j) (array-ref V j))))))
  (array-sum (sqr (array-map attend Q))))"""


def test_a_table_of_dot_products_is_right_at_any_size():
    dots = compiled(DOTS)
    for m, n, k in (67, 13, 19), (9, 173, 300), (200, 8, 16), (3, 20, 20), (20, 2, 2), (8, 31, 5):
        a, b = random.normal(size=(m, k)), random.normal(size=(n, k))
        close(dots(a, b), a @ b.T)


def test_an_infinity_in_one_row_reaches_no_other():
    a, b = random.random((13, 17)), random.random((11, 17))
    a[12, 16], b[10, 0] = np.inf, np.nan
    np.testing.assert_allclose(compiled(DOTS)(a, b), np.sum(a[:, None] * b, axis=2), rtol=1e-13)


def test_a_layer_applied_to_each_row_has_the_gradient_of_one_product_on_any_number_of_threads():
    w, x = random.normal(size=(37, 21)) / 5, random.normal(size=(2003, 21))
    slopes = 1 / np.cosh(x @ w.T) ** 2
    one, three = [vlad.grad(compiled(LAYER, threads))((w, x)) for threads in (1, 3)]
    close(one[0], slopes.T @ x)
    close(one[1], slopes @ w)
    assert all(map(np.array_equal, one, three))


@pytest.mark.parametrize("length", [only_long(70)])
def test_attention_written_query_by_query_has_its_gradient(length):
    q, k, v = random.normal(size=(length, 9)), random.normal(size=(21, 9)), random.normal(size=(21, 14))
    w = np.exp(q @ k.T)
    w /= w.sum(axis=1, keepdims=True)
    by_output = 2 * w @ v
    by_weights = by_output @ v.T
    by_scores = w * (by_weights - np.sum(w * by_weights, axis=1, keepdims=True))
    expected = by_scores @ k, by_scores.T @ q, w.T @ by_output
    for pair in zip(vlad.grad(compiled(ATTENTION))((q, k, v)), expected, strict=True):
        close(*pair)


def test_a_batch_of_products_has_its_second_derivative():
    a, b, direction = random.normal(size=(3, 3, 17, 17))
    text = """(lambda (A B direction)
                (cdr ((jvp (gradient (lambda (A) (array-sum (sqr (array-map matmul A B)))))) A direction)))"""
    close(compiled(text)(a, b, direction), 2 * direction @ b @ b.transpose(0, 2, 1))


def test_a_product_with_a_vector_and_its_transpose_are_right_at_any_size():
    both = compiled("(lambda (A x) (matmul (transpose A) (tanh (matmul A x))))")
    for m, n in (5, 5), (6, 16), (263, 37), (9, 531):
        a, x = random.normal(size=(m, n)) / 9, random.normal(size=n)
        close(both(a, x), a.T @ np.tanh(a @ x))


def test_a_recurrent_layer_has_the_gradient_of_backpropagation_through_time():
    w, first, steps = random.normal(size=(11, 11)) / 3, random.normal(size=11), 25
    states = [first]
    for _ in range(steps):
        states.append(np.tanh(w @ states[-1]))
    change, expected = np.ones(11), 0
    for t in reversed(range(steps)):
        change = change * (1 - states[t + 1] ** 2)
        change, expected = w.T @ change, expected + np.outer(change, states[t])
    loss = compiled("(lambda (W h n) (array-sum (iterate n (lambda (h) (tanh (matmul W h))) h)))")
    close(vlad.grad(loss)(w, first, steps), expected)


def test_the_distance_to_the_nearest_of_any_number_of_points_is_not_multiplied_out():
    nearest = compiled("""(lambda (X C)
                        (array-map (lambda (x) (array-min (array-map (lambda (c) (distance-squared x c)) C))) X))""")
    for count in 5, 8, 11:
        x, c = 1e8 + random.normal(size=(45, 19)), 1e8 + random.normal(size=(count, 19))
        close(nearest(x, c), np.sum((x[:, None] - c) ** 2, axis=2).min(axis=1))


def test_a_convolution_with_channels_has_its_gradient_by_the_weights_and_by_the_signal():
    text = """
    (lambda ((cons W x))
      (let (((list filters taps channels) (array-shape W)))
        (define (output t f)
          (sum-n taps (lambda (d) (sum-n channels (lambda (c) (* (array-ref W f d c) (array-ref x (+ t d) c)))))))
        (sum-n (- (array-length x) taps) (lambda (t) (sum-n filters (lambda (f) (sin (output t f))))))))"""
    w, x = random.normal(size=(13, 5, 19)), random.normal(size=(75, 19))
    slopes, by_signal = np.cos(sum(x[d : d + 70] @ w[:, d].T for d in range(5))), np.zeros_like(x)
    for d in range(5):
        by_signal[d : d + 70] += slopes @ w[:, d]
    found = vlad.grad(compiled(text))((w, x))
    close(found[0], np.stack([slopes.T @ x[d : d + 70] for d in range(5)], axis=1))
    close(found[1], by_signal)


@pytest.mark.parametrize("count", [only_long(70)])
def test_a_mixture_with_a_matrix_for_each_component_has_its_gradient(count):
    text = """(lambda (Qs X)
                (define (point x) (logsumexp (array-map (lambda (Q) (array-sum (sqr (matmul Q x)))) Qs)))
                (array-sum (array-map point X)))"""
    q, x = random.normal(size=(6, 19, 21)) / 20, random.normal(size=(count, 21))
    images = q @ x.T
    shares = np.exp(np.sum(images**2, axis=1, keepdims=True))
    close(vlad.grad(compiled(text))(q, x), 2 * (shares / shares.sum(axis=0) * images) @ x)


def test_a_matmul_that_is_too_small_for_blas_has_its_gradient_down_to_no_terms():
    slope = vlad.grad(compiled("(lambda ((cons A B)) (array-sum (sin (matmul A B))))"))
    for m, k, n in (30, 29, 31), (17, 1, 19), (1, 18, 2), (2, 3, 1), (3, 2, 5), (5, 0, 4):
        a, b = random.normal(size=(m, k)), random.normal(size=(k, n))
        for found, expected in zip(slope((a, b)), (np.cos(a @ b) @ b.T, a.T @ np.cos(a @ b)), strict=True):
            np.testing.assert_allclose(found, expected, atol=1e-12)
