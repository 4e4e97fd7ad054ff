"""Large matrices in a built program, by its own blocked kernels and by the system's LAPACK."""

import ctypes.util

import numpy as np
import pytest

from tests.support.building import build, execute, vlad

PROGRAM = """
(define (noise n k) (array-build n (lambda (i) (array-build k (lambda (j) (sin (+ (* 7 i i) (* 3 j j) (* 5 i j) i)))))))
(let* ((n (read-real)) (a (noise n n)) (b (noise n 5)) (l (cholesky (+ (matmul a (transpose a)) (identity-matrix n)))))
  (write (array-sum (* b (+ (solve a b) (solve-upper (transpose l) b))))))
"""


def expected(n):
    i, j = np.indices((n, n))
    a = np.sin(7 * i * i + 3 * j * j + 5 * i * j + i)
    b, factor = a[:, :5], np.linalg.cholesky(a @ a.T + np.eye(n))
    return (b * (np.linalg.solve(a, b) + np.linalg.solve(factor.T, b))).sum()


@pytest.mark.parametrize("options", [(), ("--lapack",)], ids=["own", "lapack"])
def test_large_systems_are_solved(tmp_path, options):
    if options and not ctypes.util.find_library("lapack"):
        pytest.skip("there is no LAPACK")
    build("-e", PROGRAM, "-o", tmp_path / "program", *options)
    for n in 9, 33, 77, 300:
        status, output, errors = execute(tmp_path / "program", stdin=str(n))
        assert (status, errors) == (0, "")
        assert float(output) == pytest.approx(expected(n), rel=1e-9)
    assert execute(tmp_path / "program", "--threads", "1", stdin="300")[1] == output


def test_a_lapack_that_is_missing_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setenv("LAPACK_LIBS", "-lno-such-lapack")
    monkeypatch.setenv("CFLAGS", "-O0")
    status, _, errors = vlad("build", "-e", "(write 1)", "-o", tmp_path / "program", "--lapack")
    assert status == 1
    assert "no-such-lapack" in errors
