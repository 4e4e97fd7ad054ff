"""Calls of compiled code from Python: borrowed arrays, threads, memory, depth and Ctrl-C."""

import mmap
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import vlad
from vlad.bench.catalogue import CATALOGUE
from vlad.bench.vlad_engines import Compiler


def compiled(text, **options):
    return vlad.evaluate(text, engine="native", **options)


def read_only(values):
    """A copy of the array, in pages that a write would crash on."""
    path = Path(os.environ["VLAD_CACHE_DIR"]).with_name("cells")
    path.write_bytes(values.tobytes())
    with path.open("rb") as file:
        return np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def test_a_large_array_is_not_copied():
    total, x = compiled("(lambda (x) (array-sum x))", max_memory=1 << 20), np.ones(1_000_000)
    assert total(x) == total(x) == 1_000_000
    with pytest.raises(vlad.VladError, match="memory"):
        compiled("(lambda (x) (+ x 1))", max_memory=1 << 20)(x)


def test_an_argument_is_never_written_to():
    x = read_only(np.arange(1024.0))
    updated, doubled, same = compiled("(lambda (x) (list (array-set x 0 7) (plus x x) x))")(x)
    assert_array_equal(updated, [7, *x[1:]])
    assert_array_equal(doubled, 2 * x)
    assert_array_equal(same, x)


def test_views_that_start_at_one_place_keep_their_own_lengths():
    x, f = np.arange(1000.0), compiled("(lambda (a b) (cons (array-set a 0 1) (array-set b 0 2)))")
    for a, b in (x, x[:500]), (x[:500], x), (x, x):
        first, second = f(a, b)
        assert_array_equal(first, [1, *a[1:]])
        assert_array_equal(second, [2, *b[1:]])


def test_a_borrowed_array_survives_compaction_and_deep_sums():
    f = compiled("""
        (lambda (x n)
          (let loop ((i 0) (kept (list x)))
            (if (< i n)
                (loop (+ i 1) (if (< (length kept) 3) (cons x kept) (list (* 2 x))))
                (plus kept kept))))""")
    x = read_only(np.arange(2000.0))
    assert_array_equal(f(x, 302), [2 * x, 2 * x, 4 * x])


def test_eight_threads_share_one_callable():
    f = vlad.value_and_grad(compiled("(lambda (x k) (array-sum (* k x x)))"))

    def work(k):
        x = np.arange(50.0 * k)
        for _ in range(200):
            value, gradient = f(x, k)
            assert value == k * (x @ x) and (gradient == 2 * k * x).all()

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(work, range(1, 9)))


def test_other_threads_run_during_a_long_call():
    """The call reads the caller's own array until another thread has changed it, which needs the GIL."""
    wait = compiled("""(lambda (flags) (let loop ((i 0))
                         (if (= (array-ref flags i) 0) (loop (modulo (+ i 1) (array-length flags))) 1)))""")
    flags = np.ones(1000)
    assert wait(flags) == 1
    flags[:] = 0
    threading.Timer(0.1, flags.fill, [1]).start()
    assert wait(flags) == 1


def test_a_compiled_call_on_another_thread_does_not_lift_the_limit_on_depth(monkeypatch):
    asked, answered = threading.Event(), threading.Event()

    class SlowInput:
        def readline(self):
            asked.set()
            answered.wait()
            return "5\n"

    monkeypatch.setattr(sys, "stdin", SlowInput())
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(vlad.evaluate("(lambda () (read-real))", engine="native"))
        try:
            assert asked.wait(300)
            with pytest.raises(vlad.VladError, match="depth"):
                vlad.evaluate("(let f ((n 5000)) (if (zero? n) 0 (+ 1 (f (- n 1)))))", engine="eval", max_depth=2000)
        finally:
            answered.set()
        assert waiting.result() == 5


def test_vmap_is_a_loop_that_starts_threads():
    f = vlad.vmap(vlad.value_and_grad(compiled("(lambda (x) (iterate 30 sin x))")))
    x = y = np.linspace(0, 1, 20_000)
    slope = 1
    for _ in range(30):
        y, slope = np.sin(y), slope * np.cos(y)
    assert_allclose(f(x), (y, slope))
    (variants,) = f._session._compiled.values()
    (code,) = variants._made.values()
    assert any(b"pthread_create" in partition for partition in code.usual()._executable.objects)


def test_deoptimising_changes_neither_the_answer_nor_the_effects(capsys):
    f = compiled("(lambda (n) (write n) (array-build n (lambda (i) (array i i))))")
    assert [f(n).shape for n in (2, 0, 1, 0, 0, 0, 3)] == [(2, 2), (0,), (1, 2), (0,), (0,), (0,), (3, 2)]
    assert capsys.readouterr().out.split() == list("2010003")


def test_code_with_large_constants_and_code_without_take_turns():
    module = vlad.loads(
        """(define large (array-build 5000 identity)) (define (at i) (array-ref large i))
           (define (odd i) (array-ref #(1 3 5) i)) (define (even i) (array-ref #(0 2 4) i))"""
    )
    for i in range(3):
        assert (module.at(i + 4000), module.odd(i), module.even(i)) == (i + 4000, 2 * i + 1, 2 * i)


@pytest.mark.parametrize("threads", [None, 1])
def test_a_large_product_is_right(threads):
    a, f = np.arange(3600.0).reshape(60, 60), compiled("(lambda (a b) (matmul a b))", threads=threads)
    for _ in range(2):
        assert_array_equal(f(a, a.T), a @ a.T)


DEEP_AND_ENDLESS = """
import os, signal, threading, vlad
module = vlad.loads('''
    (define (depth n) (if (= n 0) 0 (+ 1 (sqrt (sqr (depth (- n 1)))))))
    (define (spin x) (if (< x 0) x (spin (+ 1 (sin x)))))''', engine="native")

def deeply():
    print(module.depth(10), module.depth(1_500_000))
    try:
        module.depth(-1)
    except vlad.VladError as error:
        print("depth" in error.message, module.depth(3))

threading.stack_size(256 << 10)
module.depth(0)
thread = threading.Thread(target=deeply)
thread.start()
thread.join()

def interrupted():
    module.spin(-1)
    threading.Timer(0.01, os.kill, [os.getpid(), signal.SIGINT]).start()
    try:
        module.spin(1)
    except KeyboardInterrupt:
        print("stopped", module.spin(-2), flush=True)

module.spin(-1)
if child := os.fork():
    os.waitpid(child, 0)
interrupted()
if child:
    threading.Timer(0.15, os.kill, [os.getpid(), signal.SIGINT]).start()
    module.spin(1)
"""


def test_deep_recursion_and_ctrl_c_are_safe_on_a_small_stack_and_after_a_fork():
    run = subprocess.run([sys.executable, "-c", DEEP_AND_ENDLESS], capture_output=True, text=True, timeout=120)
    assert run.stdout == "10.0 1500000.0\nTrue 3.0\nstopped -2.0\nstopped -2.0\n", run.stderr
    assert run.returncode == -signal.SIGINT


def test_the_benchmark_of_a_call_gives_its_answer(tmp_path):
    assert Compiler(tmp_path, 120).run(CATALOGUE["python-array"], 2).count == 2
