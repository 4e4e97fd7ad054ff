"""The VLAD program that runs every graph.

A graph is data to it: a matrix with the row (operation, left slot, right slot) for each step, whose result fills the
next slot. The compiler turns the program and its gradient into machine code once. So a new graph or a new constant
compiles nothing, where straight-line code for a large graph would keep LLVM busy for minutes.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

_SAME_NAME = "abs sqrt exp log sin cos tan asin acos atan sinh cosh tanh log1p expm1 erf erfc lgamma floor sigmoid"

# Each operation as VLAD, on x and y. The commonest are tested for first.
_OPERATIONS = {
    "+": "(+ x y)",
    "*": "(* x y)",
    "-": "(- x y)",
    "/": "(/ x y)",
    "**": "(expt x y)",
    "negative": "(- x)",
    **{name: f"({name} x)" for name in _SAME_NAME.split()},
    "ceil": "(ceiling x)",
    "%": "(modulo x y)",
    "atan2": "(atan x y)",
    "hypot": "(hypot x y)",
    "maximum": "(max x y)",
    "minimum": "(min x y)",
}
CODES = {operation: code for code, operation in enumerate(_OPERATIONS)}

_PROGRAM = """
(define (operate code x y) (case code {clauses}))

(define (value inputs constants steps result)
  (let* ((given (array-append inputs constants))
         (start (array-length given))
         (count (array-length steps)))
    (let run ((i 0) (slots (array-append given (make-array count 0))))
      (if (< i count)
          (let ((x (array-ref slots (array-ref steps i 1)))
                (y (array-ref slots (array-ref steps i 2))))
            (run (+ i 1) (array-set slots (+ start i) (operate (array-ref steps i 0) x y))))
          (array-ref slots result)))))

(define (slopes inputs constants steps result)
  ((gradient (lambda (inputs) (value inputs constants steps result))) inputs))
"""


class Machine(NamedTuple):
    value: Callable[..., Any]
    slopes: Callable[..., Any]


@cache
def machine() -> Machine:
    from vlad.api.module import loads

    clauses = " ".join(f"(({CODES[operation]}) {text})" for operation, text in _OPERATIONS.items())
    program = loads(_PROGRAM.format(clauses=clauses))
    return Machine(program.value, program.slopes)
