"""Measures how derivatives' terms and expression graphs scale, each beside its target.

    python benchmarks/term_scaling.py

A wrong answer or a missed target makes the exit status 1.
"""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Callable, Iterator

from scaling import Figure, show_part

import vlad
from vlad.bench.workloads import wrong_answer
from vlad.graph import MathFunction, MathVariable, sin

TERMS = """
(include "linear-map")
(define (turn x y) (cons (+ x (/ (sin y) 64)) (- y (/ (sin x) 64))))
(define (shared steps) (linear-size ((frechet (lambda (p) (iterate steps turn p))) 1 0.5)))
(define (on-arrays n) (linear-size ((frechet (lambda (v) (dot v (tanh (* 2 v))))) (make-array n 0.5))))
"""
NODES = 100_000


def term_sizes() -> Iterator[Figure]:
    """The nodes of a term. Each shared step is six operations, and uses both of its values twice."""
    terms = vlad.loads(TERMS)
    for steps in (1000, 100_000):
        nodes = terms.shared(steps)
        yield Figure(f"{steps:,} shared steps, a step", nodes / steps, 10, f"{nodes:,.0f} nodes")
    few, many = terms.on_arrays(10), terms.on_arrays(10**6)
    yield Figure("arrays of 10⁶ over arrays of 10", many / few, 1, f"{many:.0f} nodes")


def chain(last: MathVariable, x: MathVariable) -> MathVariable:
    return sin(last) + x


def shared(last: MathVariable, x: MathVariable) -> MathVariable:
    return (last + last) / 2


def chain_by_hand(x: float) -> tuple[float, float]:
    value, slope = x, 1.0
    for _ in range(NODES // 2):
        value, slope = math.sin(value) + x, math.cos(value) * slope + 1
    return value, slope


def graph_time(step: Callable[[MathVariable, MathVariable], MathVariable], answer: tuple[float, float]) -> Figure:
    times = [time.perf_counter()]
    x = last = MathVariable("x")
    for _ in range(NODES // 2):
        last = step(last, x)
    f = MathFunction([x], last)
    times.append(time.perf_counter())
    found = f.eval([0.5]), *f.grad([0.5])
    times.append(time.perf_counter())
    f.grad([0.5])
    again = time.perf_counter() - times[2]
    if not all(map(math.isclose, found, answer)):
        raise wrong_answer(str(found), str(answer))
    detail = f"{times[1] - times[0]:.2f} s to build; the next gradient takes {again * 1000:.1f} ms"
    return Figure(step.__name__, times[2] - times[0], 10, detail)


def graph_times() -> Iterator[Figure]:
    """Seconds to build, evaluate and differentiate a graph of 100,000 nodes. The first includes any compiling."""
    yield graph_time(chain, chain_by_hand(0.5))
    yield graph_time(shared, (0.5, 1))


if __name__ == "__main__":
    verdicts = [show_part("terms", term_sizes), show_part("graphs", graph_times)]
    sys.exit(int(not all(verdicts)))
