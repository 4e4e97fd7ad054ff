"""Times the evaluator against CPython on plain code, and a gradient against its function at several sizes.

    python benchmarks/evaluator.py [--repeats N]

Each figure is a ratio of best times, taken in turns within this one run. Every answer is checked.
"""

from __future__ import annotations

import argparse
import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from vlad.driver.program import Program
from vlad.driver.tiering import Settings
from vlad.syntax.source import Source
from vlad.values.consoles import MemoryConsole

Work = Callable[[], Any]


def fibonacci(n: float) -> float:
    return n if n < 2.0 else fibonacci(n - 1.0) + fibonacci(n - 2.0)


def takeuchi(x: float, y: float, z: float) -> float:
    return takeuchi(takeuchi(x - 1.0, y, z), takeuchi(y - 1.0, z, x), takeuchi(z - 1.0, x, y)) if y < x else z


def series(n: float) -> float:
    i, total = 1.0, 0.0
    while i <= n:
        i, total = i + 1.0, total + math.sin(i) / i
    return total


def sum_of_squares(rounds: float) -> float:
    def count_down(n: float) -> Any:
        return None if n == 0.0 else (n, count_down(n - 1.0))

    def mapped(f: Callable[[float], float], items: Any) -> Any:
        return None if items is None else (f(items[0]), mapped(f, items[1]))

    def folded(f: Callable[[float, float], float], total: float, items: Any) -> float:
        while items is not None:
            total, items = f(total, items[0]), items[1]
        return total

    total = 0.0
    while rounds > 0.0:
        rounds, total = rounds - 1.0, folded(lambda a, b: a + b, total, mapped(lambda x: x * x, count_down(100.0)))
    return total


class Plain(NamedTuple):
    name: str
    text: str
    python: Work


PLAIN = (
    Plain(
        "fibonacci",
        "(define (fib n) (if (< n 2) n (+ (fib (- n 1)) (fib (- n 2))))) (fib 26)",
        partial(fibonacci, 26.0),
    ),
    Plain(
        "takeuchi",
        """(define (tak x y z) (if (< y x) (tak (tak (- x 1) y z) (tak (- y 1) z x) (tak (- z 1) x y)) z))
           (tak 21 14 7)""",
        partial(takeuchi, 21.0, 14.0, 7.0),
    ),
    Plain(
        "loop",
        "(let loop ((i 1) (total 0)) (if (<= i 300000) (loop (+ i 1) (+ total (/ (sin i) i))) total))",
        partial(series, 300000.0),
    ),
    Plain(
        "map and fold",
        """(define (count-down n) (if (= n 0) '() (cons n (count-down (- n 1)))))
           (let loop ((rounds 1000) (total 0))
             (if (> rounds 0)
                 (loop (- rounds 1) (fold (lambda (a b) (+ a b)) total (map (lambda (x) (* x x)) (count-down 100))))
                 total))""",
        partial(sum_of_squares, 1000.0),
    ),
)


class Differentiated(NamedTuple):
    """`text` defines `f` and `x` from `n`. `slope` is the derivative by the first real of `x`."""

    name: str
    text: str
    slope: Callable[[int], float]


DIFFERENTIATED = (
    Differentiated(
        "loop",
        "(define (f (list a)) (iterate n (lambda (y) (+ (* 0.5 y) a)) 0)) (define x '(3))",
        lambda n: 2.0 * (1.0 - 0.5**n),
    ),
    Differentiated(
        "recursion",
        """(define (f (list a)) (let power ((k n)) (if (zero? k) 1 (* a (power (- k 1))))))
           (define x '(1))""",
        float,
    ),
    Differentiated(
        "list",
        "(define (f xs) (fold (lambda (total a) (+ total (sin a))) 0 xs)) (define x (iota n))",
        lambda n: 1.0,
    ),
)
SIZES = (100, 1_000, 10_000, 100_000, 1_000_000)
# A small size is repeated until it has done about this many steps.
STEPS = 100_000


def loaded(text: str) -> Work:
    """Runs all the forms of `text` but the last, and gives a way to run that one."""
    program = Program(MemoryConsole(), Settings(engine="eval"))
    *definitions, last = program.loader.load(Source("<benchmark>", text))
    for form in definitions:
        program.perform(form)
    return partial(program.perform, last)


def ratio_of_times(measured: Work, baseline: Work, repeats: int) -> float:
    best = [math.inf, math.inf]
    for _ in range(repeats):
        for index, work in enumerate((measured, baseline)):
            start = time.perf_counter()
            work()
            best[index] = min(best[index], time.perf_counter() - start)
    return best[0] / best[1]


def check(name: str, answer: float, expected: float) -> None:
    if not math.isclose(answer, expected, rel_tol=1e-9):
        raise SystemExit(f"{name}: the evaluator gave {answer}, and the answer is {expected}")


def gradient_over_function(case: Differentiated, size: int, repeats: int) -> float:
    def repeating(expression: str) -> Work:
        times = max(1, STEPS // size)
        return loaded(f"(define n {size}) {case.text} (iterate {times} (lambda (ignored) {expression}) 0)")

    gradient = repeating("(car ((gradient f) x))")
    check(case.name, gradient(), case.slope(size))
    return ratio_of_times(gradient, repeating("(f x)"), repeats)


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the evaluator, as ratios.")
    parser.add_argument("--repeats", type=int, default=5, help="how many timings to take the best of")
    repeats = parser.parse_args().repeats

    print("evaluator / CPython")
    for plain in PLAIN:
        work = loaded(plain.text)
        check(plain.name, work(), plain.python())
        print(f"  {plain.name:<14}{ratio_of_times(work, plain.python, repeats):>10.1f}", flush=True)

    print(f"\n{'gradient / f':<16}" + "".join(f"{size:>10,}" for size in SIZES))
    for case in DIFFERENTIATED:
        ratios = [gradient_over_function(case, size, repeats) for size in SIZES]
        print(f"  {case.name:<14}" + "".join(f"{ratio:>10.1f}" for ratio in ratios), flush=True)


if __name__ == "__main__":
    main()
