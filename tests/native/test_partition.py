"""A large program is cut into LLVM modules, which share their run-time routines and are compiled on threads."""

import ctypes
import math
import re
import shutil
import subprocess

import llvmlite.binding as llvm
import pytest

from vlad.native.abi import OptLevel
from vlad.native.codegen import partition

# Each of the three terms has a loop or a recursion of its own, and may fail.
PROGRAM = """
(define (checked x) (if (< x 0) (error "negative:" x) x))
(define (power x n) (if (= n 0) (checked 1) (* (checked x) (power x (- n 1)))))
(define (terms x n) (map-n (lambda (i) (* i (checked x))) n))
(define (waves x n) (sum-n n (lambda (i) (* (tan (checked x)) (cos (* i x))))))
(define (f x) (+ (power x (real 5)) (sum (terms x (real 10))) (waves x (real 40))))
(define (slope x) ((gradient f) x))
"""
needs_cc = pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")


def slope(x):
    waves = sum(math.cos(i * x) / math.cos(x) ** 2 - math.tan(x) * i * math.sin(i * x) for i in range(40))
    return pytest.approx(5 * x**4 + 45 + waves, rel=1e-12)


@pytest.fixture
def program(here, monkeypatch):
    """A small program, which is cut into as many partitions as a large one would be."""
    monkeypatch.setattr(partition, "_WEIGHT_OF_A_PARTITION", dict.fromkeys(OptLevel, 1))
    monkeypatch.setenv("CFLAGS", "-O0")
    return here.write("p.vlad", PROGRAM + "(print (slope (read-real)))\n(print (slope (* 2 (read-real))))")


def test_each_module_is_valid_and_a_routine_that_they_share_is_in_one(here, program):
    first_expression = here("explain", "--emit", "llvm", program).stdout.split("this expression")[1]
    _, *modules = re.split(r"^; module \d+\n", first_expression, flags=re.M)
    for text in modules:
        llvm.parse_assembly(text).verify()
    held, wanted = (re.findall(rf"{verb} hidden .*@(vlad\..*?)\(", first_expression) for verb in ("define", "declare"))
    assert len(modules) > 4
    assert len(held) == len(set(held))
    assert set() < set(wanted) <= set(held)


def test_it_runs_and_fails_alike_from_any_number_of_threads_and_from_the_cache(here, program):
    options = ["--no-cache", "--threads=1"], ["--threads=2"], []
    alone, *others = (here("run", "--engine=native", *words, program, stdin="0.5 -1") for words in options)
    assert float(alone.stdout) == slope(0.5)
    assert alone.stderr.startswith("p.vlad:2:33: error: negative: -2")
    assert [(other.stdout, other.stderr) for other in others] == [(alone.stdout, alone.stderr)] * 2


@needs_cc
def test_it_builds_as_an_executable(here, program):
    assert here("build", program, "-o", "built").returncode == 0
    done = subprocess.run([here.folder / "built"], input="0.5 0.125", capture_output=True, text=True, check=True)
    assert list(map(float, done.stdout.split())) == [slope(0.5), slope(0.25)]


@needs_cc
def test_it_builds_as_a_library(here, program):
    assert here("build", program, "--shared", "-o", "libcut.so", "--export=slope", "--export=f").returncode == 0
    result = ctypes.c_double()
    assert ctypes.CDLL(here.folder / "libcut.so").cut_slope(ctypes.c_double(0.5), ctypes.byref(result)) == 0
    assert result.value == slope(0.5)
