"""A trial is a problem and a seed. The seed gives the draw, and the nest of derivatives that is taken of its answer.

A nest is written from the outside in, with F for forward mode, R for reverse and T for Taylor mode: "FR" is forward
over reverse, and "RTT" is reverse over one series of order 2. A block of seeds shares a nest, and so its compiled code.
"""

from __future__ import annotations

import functools
import math
import re
from dataclasses import dataclass
from enum import Enum
from random import Random

import mpmath
import numpy as np

import vlad

from .problem import Draw, Problem

BLOCK = 25
FORGIVEN_ULPS = 16


class Outcome(Enum):
    RIGHT = "right"
    REFUSED = "refused"
    RIGHTLY_REFUSED = "rightly refused"
    WRONG = "wrong"


@dataclass(frozen=True, slots=True)
class Verdict:
    outcome: Outcome
    detail: str


@dataclass(frozen=True, slots=True)
class Trial:
    problem: Problem
    seed: int
    nest: str
    draw: Draw

    def __str__(self) -> str:
        return f"{self.problem.solver}/{self.problem.name} {self.seed} ({self.nest or 'value'})"


def trial_of(problem: Problem, seed: int, nest: str | None = None) -> Trial:
    """Any run of blocks takes the orders in turn, from the value up."""
    name, block = f"{problem.solver}/{problem.name}", seed // BLOCK
    if nest is None:
        nest = "".join(Random(f"{name} nest {block}").choices("FRT", k=block % (problem.highest_order + 1)))
    return Trial(problem, seed, nest, problem.draw(Random(f"{name} {seed}")))


def verdict_of(trial: Trial, engine: str) -> Verdict:
    draw = trial.draw
    refused = Outcome.REFUSED if draw.well_posed and draw.exact else Outcome.RIGHTLY_REFUSED
    try:
        got = _procedure(_definitions(trial), engine)(draw.a, *draw.parameters.values())
    except vlad.NumericalError as error:
        return Verdict(refused, str(error))
    except vlad.VladError as error:
        return Verdict(Outcome.WRONG, f"this is no numerical failure: {error}")
    if math.isnan(got):
        return Verdict(refused, "NaN")
    if draw.exact is None:
        return Verdict(Outcome.WRONG, f"got {got!r}, but there is no answer")
    wanted, allowed = _expected(draw, len(trial.nest))
    outcome = Outcome.RIGHT if abs(got - wanted) <= allowed else Outcome.WRONG
    return Verdict(outcome, f"got {got!r} for {wanted!r}, give or take {allowed:.2g}")


def program(trial: Trial) -> str:
    """The trial as text for `vlad run`."""
    arguments = " ".join(map(_written, (trial.draw.a, *trial.draw.parameters.values())))
    return f"{_definitions(trial)}\n(trial {arguments})"


def _expected(draw: Draw, order: int) -> tuple[float, float]:
    """The true derivative, and how far from it a result may be."""
    with mpmath.workdps(40):
        a, span = mpmath.mpf(draw.a), mpmath.mpf(draw.span)
        wanted = float(mpmath.diff(lambda step: draw.exact(a + step * span), 0, order) / span**order)
    if order == 0:
        return wanted, draw.tolerance * (abs(wanted - draw.offset) + draw.size) + FORGIVEN_ULPS * math.ulp(draw.offset)
    return wanted, draw.tolerance * (abs(wanted) + draw.size / draw.span**order)


def _definitions(trial: Trial) -> str:
    answer = "answer"
    for modes in reversed(re.findall("F|R|T+", trial.nest)):
        operator = {"F": "derivative-F", "R": "derivative-R", "T": f"by-taylor {len(modes)}"}[modes[0]]
        answer = f"({operator} {answer})"
    return f"""(include "numerical")
{trial.problem.definitions}
(define ((by-taylor order f) x)
  (* (if (= order 3) 6 order) (last ((taylor f order) x))))
(define (trial {" ".join(["a", *trial.draw.parameters])})
  (define (answer a)
    {trial.problem.expression.strip()})
  ({answer} a))"""


@functools.lru_cache(maxsize=1)
def _procedure(definitions: str, engine: str) -> vlad.Procedure:
    return vlad.loads(definitions, engine=engine, threads=1).trial


def _written(value: float | np.ndarray) -> str:
    if np.ndim(value):
        return f"#({' '.join(map(_written, value))})"
    text = repr(float(value))
    return {"inf": "+inf.0", "-inf": "-inf.0", "nan": "+nan.0"}.get(text, text)
