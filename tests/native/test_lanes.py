"""SIMD code at each width of register, on lengths around each width. LLVM runs any width on any machine."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.support.profiles import only_long
from vlad.driver.program import Program
from vlad.driver.tiering import Settings
from vlad.native.llvm import host_target
from vlad.syntax.source import Source
from vlad.values.consoles import MemoryConsole


def stencil_slopes(x):
    n, around = len(x), [np.roll(x, shift) for shift in (2, 0, -1)]
    inner = np.cos(around[0] - 2 * around[1] + 3 * around[2])
    return np.roll(inner, -2) - 2 * inner + 3 * np.roll(inner, 1) if n else x


def pair_slopes(x):
    points = x[: len(x) // 3 * 3].reshape(-1, 3)
    apart = points[:, None] - points
    slopes = 2 * np.sum(np.cos(np.sum(apart**2, axis=2))[..., None] * apart, axis=1)
    return np.concatenate([slopes.ravel(), np.zeros(len(x) % 3)])


def halving_slopes(x):
    return np.array([2.0 ** -next(k for k in range(99) if 100 * y * y / 2**k < 1) * 200 * y for y in x])


def gather_slopes(x):
    places = np.floor(np.abs(x) * 1000).astype(int) % max(len(x), 1)
    return np.bincount(places, np.where(x > 0, np.cos(x[places]), 0), len(x)).astype(float)


def window_slopes(x):
    blurred = np.convolve(np.pad(x, 2), np.arange(5.0)[::-1], "valid") if len(x) else x
    return np.convolve(2 * blurred, np.arange(5.0))[2:-2] if len(x) else x


def layer_slopes(x):
    side = int(len(x) ** 0.5 * 0.8)
    columns = side + 2 if len(x) >= (side + 1) * (side + 2) else 0
    w, v, slopes = x[: side * columns].reshape(side, columns), x[len(x) - columns :], np.zeros(len(x))
    outer = np.cos(w @ v)
    slopes[: side * columns] += np.outer(outer, v).ravel()
    slopes[len(x) - columns :] += outer @ w
    return slopes


KINDS = {
    "an array read backwards": (
        "(sum-n n (lambda (i) (* (sin (array-ref x i)) (array-ref x (- n 1 i)))))",
        lambda x: np.cos(x) * x[::-1] + np.sin(x[::-1]),
    ),
    "a matrix times a vector": (
        """(define side (floor (* (sqrt n) 0.8)))
           (define columns (if (>= n (* (+ side 1) (+ side 2))) (+ side 2) 0))
           (define w (array-reshape (array-slice x 0 (* side columns)) (list side columns)))
           (array-sum (sin (matmul w (* 1 (array-slice x (- n columns) n)))))""",
        layer_slopes,
    ),
    "a periodic stencil": (
        """(define (at i) (array-ref x (modulo i n)))
           (sum-n n (lambda (i) (sin (+ (at (- i 2)) (* -2 (at i)) (* 3 (at (+ i 1)))))))""",
        stencil_slopes,
    ),
    "pairs of rows": (
        """(define rows (array-reshape (array-slice x 0 (* 3 (quotient n 3))) (list (quotient n 3) 3)))
           (sum-n (array-length rows) (lambda (i)
             (sum-n i (lambda (j) (sin (distance-squared (array-ref rows i) (array-ref rows j)))))))""",
        pair_slopes,
    ),
    "a loop that diverges": (
        "(array-sum (array-map (lambda (y) (let halve ((z (* 100 y y))) (if (< z 1) z (halve (/ z 2))))) x))",
        halving_slopes,
    ),
    "a gather in a branch": (
        """(array-sum (array-map (lambda (y) (if (> y 0) (sin (array-ref x (modulo (floor (* (abs y) 1000)) n))) 0))
                                 x))""",
        gather_slopes,
    ),
    "a window with zeros beyond the ends": (
        """(define (at i) (if (and (>= i 0) (< i n)) (array-ref x i) 0))
           (define reach (real 2))
           (sum-n n (lambda (i) (sqr (sum-n (+ reach reach 1) (lambda (k) (* k (at (- (+ i k) reach))))))))""",
        window_slopes,
    ),
}


@pytest.mark.parametrize("register_width", [only_long(2), 4, 8])
@pytest.mark.parametrize("kind", KINDS)
def test_a_gradient_in_lanes_is_right_at_every_length(kind, register_width):
    body, slopes = KINDS[kind]
    target = host_target()._replace(register_width=register_width, least_chunk_work=2000)
    program = Program(MemoryConsole(), Settings(engine="eval", target=target))
    (form,) = program.loader.load(Source("<text>", f"(gradient (lambda (x) (define n (array-length x)) {body}))"))
    gradient, random = program.perform(form), np.random.default_rng(0)
    for n in *range(40), 63, 64, 65, 130, 1001:
        x = random.normal(size=n)
        assert_allclose(program.engine.call(gradient, x), slopes(x), rtol=1e-10, atol=1e-11)
