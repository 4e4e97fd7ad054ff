"""The pool of threads on which LLVM modules are compiled."""

import subprocess
import sys
import threading

import pytest

from tests.support.paths import ROOT
from vlad.native import thread_pool


def test_a_thread_may_compile_after_the_main_one_has_ended():
    script = """if True:
        import threading, vlad
        def later():
            threading.main_thread().join()
            print(vlad.evaluate("(iterate (real 10) (lambda (x) (* 2 x)) 1)", engine="native"))
        threading.Thread(target=later).start()"""
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True, timeout=300)
    assert (done.stdout, done.stderr) == ("1024.0\n", "")


def test_work_is_done_here_if_the_system_gives_no_thread(monkeypatch):
    def refuse(self):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert thread_pool.parallel_map(abs, [-1, 2, -3], threads=2) == [1, 2, 3]


def test_a_failure_on_a_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        thread_pool.parallel_map(lambda x: 1 / x, [1, 0, 2], threads=2)


def test_ctrl_c_waits_for_the_work_that_has_begun():
    begun, interrupted, finished = threading.Event(), threading.Event(), []

    def work(item):
        begun.set()
        interrupted.wait()
        finished.append(item)

    def items():
        yield 1
        begun.wait()
        interrupted.set()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        thread_pool.parallel_map(work, items(), threads=2)
    assert finished == [1]
