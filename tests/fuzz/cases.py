"""A program to try, and what became of it."""

from __future__ import annotations

import hashlib
import re
from typing import Any, NamedTuple

from .edges import definitions_for


class Operator(NamedTuple):
    """`text` gives the pair of the value of `g` and its derivative, at the point `at` in the direction `d`."""

    text: str
    weight: float

    def procedure(self) -> str:
        return f"(lambda (f sizes at d) (let ((g (f sizes))) {self.text}))"


OPERATORS = {
    "forward": Operator("(let ((y ((j* g) (bundle at d)))) (cons (primal y) (tangent y)))", 48),
    "reverse": Operator("(let (((cons y back) ((*j g) at))) (cons y (cdr (back 1))))", 51),
    "taylor": Operator("((jet g) (list at d (zero d)))", 1),
}

# What `read-real` is given, over and over.
INPUT = "0.3 -0.8 1.1 0.55 -0.25 0.9 0.7"

# The error that a program raises itself, if a miscounted call gives it a value.
LET_THROUGH = "a miscounted call gave"


class Sample(NamedTuple):
    """`sizes` are `n`, `w` and `count`. A list in a point or a direction stands for an array."""

    sizes: tuple[int, ...]
    point: tuple[Any, ...]
    direction: tuple[Any, ...]


class Case(NamedTuple):
    """`definitions` define `f`, which takes sizes and gives a function of a point. The compiler sees no sample."""

    definitions: str
    operator: str
    samples: tuple[Sample, ...]
    features: frozenset[str] = frozenset()
    # Whether LLVM optimises as it does for a user, which is most of the time of a small compilation.
    optimised: bool = True
    fast_math: bool = False
    # Whether it is compiled again for each sample's lengths, and the reals in a register, whatever this machine has.
    short_axes: bool = False
    register_width: int = 4
    # If there is any, `auto` runs the program too, and leaves the evaluator after so much.
    fuel: int = 0

    def with_edges(self, twins: bool = False) -> str:
        return "\n".join([*definitions_for(self.definitions, twins), self.definitions])

    def program(self) -> str:
        return f"{self.with_edges()}\n(define main {OPERATORS[self.operator].procedure()})"

    def source(self) -> str:
        """A file for `vlad run`."""
        calls = [f"(write (main f (real {written(sample)})))" for sample in self.samples]
        return "\n".join([self.program(), *calls])

    def digest(self) -> str:
        """The same for programs that differ only in their constants."""
        return hashlib.blake2b(re.sub(r"-?\d\.\d+", "", self.program()).encode(), digest_size=8).hexdigest()


class Verdict(NamedTuple):
    """`outcome` is one of `OUTCOMES` or of `FAULTS`. `reached` names the parts of the compiler that had work to do."""

    outcome: str
    detail: str = ""
    reached: frozenset[str] = frozenset()
    cpu_seconds: float = 0


COMPARED = "the engines agree, and so do finite differences or a twin"
NO_SLOPE = "the engines agree; nothing else can judge"
ILL_CONDITIONED = "not compared: rounding or overflow decides the result"
REFUSED = "not compared: the compiler refuses it"
TOO_SLOW = "not compared: out of time"
DUPLICATE = "not compared: an earlier program, but for constants"
OUTCOMES = COMPARED, NO_SLOPE, ILL_CONDITIONED, REFUSED, TOO_SLOW, DUPLICATE

ENGINES_DIFFER = "FAULT: the engines differ"
WRONG_SLOPE = "FAULT: finite differences give another slope"
VALUE_CHANGED = "FAULT: a transform changes the value or the effects"
UNEXPECTED_ERROR = "FAULT: an error in a program that should have none"
EXCEPTION = "FAULT: an exception in Python"
CRASH = "FAULT: the process died"
WRONG_AT_EDGE = "FAULT: the program's smooth twin has another slope"
MISCOUNT_PASSED = "FAULT: a miscounted call gives a value"
AUTO_DIFFERS = "FAULT: `auto` differs from the evaluator"
COST_GROWS = "FAULT: a derivative's memory grows faster than its function's work"
FAULTS = (
    ENGINES_DIFFER, AUTO_DIFFERS, WRONG_SLOPE, WRONG_AT_EDGE, VALUE_CHANGED, MISCOUNT_PASSED, COST_GROWS,
    UNEXPECTED_ERROR, EXCEPTION, CRASH,
)  # fmt: skip


def written(value: Any) -> str:
    """An expression for a sample, or for a part of one."""
    if isinstance(value, tuple):
        return f"(cons* {' '.join(map(written, value))})"
    return f"#({' '.join(map(written, value))})" if isinstance(value, list) else repr(value)
