"""SciPy's BLAS and LAPACK: when they are loaded, their threads, and Ctrl-C inside them."""

import signal
import subprocess
import sys

import numpy as np
import pytest
import scipy.linalg
from threadpoolctl import threadpool_info, threadpool_limits

import vlad
from tests.support.paths import ROOT
from tests.support.profiles import only_long


def python(script):
    return subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True, timeout=300)


def test_scipy_is_imported_only_for_a_large_matrix():
    done = python("""
import sys, numpy, vlad
text = "(lambda (m) (solve (matmul m m) m))"
both = [vlad.evaluate(text, engine=engine) for engine in ("eval", "native")]
for n in 32, 33:
    for f in both:
        f(numpy.eye(n) + 1)
    print("scipy" in sys.modules)
""")
    assert done.stdout.split() == ["False", "True"], done.stderr


@pytest.mark.parametrize("engine", ["eval", "native"])
def test_no_bit_depends_on_the_threads_and_the_users_setting_is_put_back(engine):
    m = np.random.default_rng(0).normal(size=(300, 300))
    results = []
    for threads in 1, 2:
        f = vlad.evaluate("(lambda (m) (solve m (matmul m m)))", engine=engine, threads=threads)
        with threadpool_limits(threads, "blas"):
            before = threadpool_info()
            results += [f(m), f(m)]
            assert threadpool_info() == before
    assert all(np.array_equal(result, results[0]) for result in results)
    assert results[0] == pytest.approx(scipy.linalg.solve(m, m @ m), abs=1e-9)


@pytest.mark.parametrize(("ending", "status"), [("raise", -signal.SIGINT), only_long("pass", 0)])
def test_ctrl_c_inside_a_routine_neither_crashes_nor_hangs(ending, status):
    done = python(f"""
import os, signal, threading, numpy, vlad
f = vlad.evaluate("(lambda (m n) (iterate n (lambda (x) (matmul m x)) m))", engine="native", threads=1)
f(numpy.eye(50), 1)
m = numpy.eye(3000)
threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    f(m, 1e6)
except KeyboardInterrupt:
    print("heard")
    {ending}
""")
    assert (done.stdout, done.returncode) == ("heard\n", status), done.stderr
