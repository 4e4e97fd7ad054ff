"""A process that is called or redefined again and again does not grow without bound."""

import mmap
import sys
from pathlib import Path

import numpy as np
import pytest

import vlad
from tests.support.profiles import is_usual_run, only_long_if

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def megabytes(pid="self"):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * mmap.PAGESIZE / 2**20


def growth(step, count, pid="self"):
    """In megabytes, once a tenth as many steps have filled the caches and the pool of workspaces."""
    for i in range(count // 10):
        step(i)
    before = megabytes(pid)
    for i in range(count // 10, count // 10 + count):
        step(i)
    grown = megabytes(pid) - before
    print(f"{count} steps: from {before:.1f} MB, grew by {grown:.2f} MB")
    return grown


# The engine, the procedure, its argument, and the calls in a usual run. A long one has a million.
CALLS = {
    "a real": ("native", "(lambda (x) (* x x))", 1.5, 1_000_000),
    "an array": ("native", "(value-and-gradient (lambda (x) (array-sum (* x x))))", np.ones(200), 20_000),
    "a list": ("native", "(gradient (lambda (l) (sum (map sqr l))))", [1.0, 2.0], 20_000),
    "evaluated": ("eval", "(gradient sqr)", 1.5, 5_000),
}


@pytest.mark.parametrize(("engine", "text", "argument", "count"), CALLS.values(), ids=CALLS)
def test_calls_from_python(engine, text, argument, count):
    procedure = vlad.evaluate(text, engine=engine)
    assert growth(lambda _: procedure(argument), count if is_usual_run() else 1_000_000) < 2


def test_calls_that_fail():
    procedure = vlad.evaluate("(lambda (n) (array-ref (array-build n sqr) n))", engine="native")

    def fail(_):
        with pytest.raises(vlad.VladError, match="index"):
            procedure(10_000)

    assert growth(fail, 200 if is_usual_run() else 10_000) < 2


def growth_of_the_repl(vlad, entries, count):
    """The entries print twice the number that is put in them."""
    with vlad.start("repl", "--no-cache", cpu_seconds=60 + count) as repl:

        def enter(i):
            repl.stdin.write(entries.format(i=i).encode())
            assert repl.stdout.readline() == b"%d\n" % (2 * i), repl.errors()

        return growth(enter, count, repl.pid)


# Whatever kept an old definition, its code or its workspace would keep a megabyte of data too.
MODEL = "(define data (make-array 131072 {i}))\n(define (f x) (* x x (array-ref data (floor x))))\n"


def test_redefinitions_of_what_is_compiled(capped):
    only_long_if(capped.engine == "eval")
    entries = MODEL + "(begin (iterate 1e5 - 1) ((gradient f) (real 1)))\n"
    assert growth_of_the_repl(capped, entries, 30 if is_usual_run() else 1000) < (20 if is_usual_run() else 100)


def test_a_compiled_backpropagator_that_is_gone_leaves_nothing(capped):
    only_long_if(capped.engine != "native")
    entries = MODEL + "(define back (begin (iterate 1e5 - 1) (cdr ((vjp f) (real 1)))))\n(back 1)\n(define back #f)\n"
    assert growth_of_the_repl(capped, entries, 20) < 20


def test_a_large_array_that_is_replaced_is_freed(capped):
    entries = "(define data (make-array 1e7 {i}))\n(* 2 (array-max data))\n"
    only_long_if(capped.engine == "native")
    assert growth_of_the_repl(capped, entries, 10) < 200
