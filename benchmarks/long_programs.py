"""Generated programs of any length, each with a gradient of a gradient through all of it."""

from __future__ import annotations

import random
from collections.abc import Callable

_NESTED_GRADIENT = """
((gradient (lambda (x y) (let (((cons dx dy) ((gradient {0}) x y))) (+ (* dx dx) (* x dy)))))
 (read-real) (read-real))
"""


def _term(draw: random.Random, a: str, b: str) -> str:
    k, m = (f"{draw.uniform(0.3, 0.9):.4f}" for _ in range(2))
    return draw.choice(
        (
            f"(+ (* {k} (sin {a})) (* {m} {b}))",
            f"(/ (+ {a} {k}) (+ 1 (* {b} {b})))",
            f"(* {k} (tanh (+ {a} (* {m} {b}))))",
            f"(- (sqrt (+ {k} (* {a} {a}))) (* {m} {b}))",
        )
    )


def chain(lines: int) -> str:
    """Each line is a procedure that calls the one before."""
    draw = random.Random(1)
    text = ["(define (f0 x y) (* x y))"]
    text += [f"(define (f{i} x y) (let ((u (f{i - 1} y x))) {_term(draw, 'u', 'x')}))" for i in range(1, lines)]
    return "\n".join(text) + _NESTED_GRADIENT.format(f"f{lines - 1}")


def straight(lines: int) -> str:
    """One procedure, with a binding on each line."""
    draw = random.Random(2)
    steps = [f"(v{i} {_term(draw, f'v{i - 1}', f'v{draw.randrange(max(0, i - 8), i)}')})" for i in range(2, lines)]
    return "(define (f v0 v1) (let* (" + "\n".join(steps) + f") v{lines - 1}))" + _NESTED_GRADIENT.format("f")


def mixed(lines: int) -> str:
    """Procedures of four lines, with branches and loops, called in a tree."""
    draw = random.Random(3)
    count = lines // 4
    text = []
    for i in range(count):
        left, right = (f"(f{child} y x)" if child < count else "x" for child in (2 * i + 1, 2 * i + 2))
        loop = f"(let loop ((k 0) (s a)) (if (< k (+ 2 (* b b))) (loop (+ k 1) {_term(draw, 's', 'b')}) s))"
        branch = f"(if (> a b) {_term(draw, 'a', 'b')} {_term(draw, 'b', 'y')})"
        text.append(f"(define (f{i} x y)\n  (let ((a {left})\n        (b {right}))\n    {(loop, branch)[i % 2]}))")
    return "\n".join(text) + _NESTED_GRADIENT.format("f0")


PROGRAMS: dict[str, Callable[[int], str]] = {"chain": chain, "straight": straight, "mixed": mixed}
