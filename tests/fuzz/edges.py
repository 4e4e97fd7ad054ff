"""Procedures that meet a pole, a branch point, an overflow or a tie exactly, each with a twin that does not.

In each, `z` is exactly 0, and moves as the argument `a` does. The twin has the same value there and the true
derivatives, or at a tie those of the reference. So a program of twins is an oracle for a program of edges.
"""

from __future__ import annotations

import re
from typing import NamedTuple


class Edge(NamedTuple):
    text: str
    twin: str


# Something moves through the singular point and is used, so the slope is the true one or NaN. They act elementwise.
PASSED_THROUGH = {
    "resistors": Edge("(/ 1 (+ 1 (/ 1 z)))", "(/ z (+ 1 z))"),
    "reciprocal-twice": Edge("(/ (/ z))", "z"),
    "root-squared": Edge("(sqr (sqrt z))", "z"),
    "root-times-root": Edge("(* (sqrt z) (sqrt (* 4 z)))", "(* 2 z)"),
    "cube-root-cubed": Edge("(expt (cbrt z) 3)", "z"),
    "half-power-squared": Edge("(expt (expt z 0.5) 2)", "z"),
    "negative-powers": Edge("(expt (expt z -1) -1)", "z"),
    "exp-of-log": Edge("(exp (log z))", "z"),
    "expm1-of-log1p": Edge("(expm1 (log1p (- z 1)))", "(- z 1)"),
    "sigmoid-of-log": Edge("(sigmoid (log z))", "(/ z (+ 1 z))"),
    "softplus-of-log": Edge("(softplus (log z))", "(log1p z)"),
    "log-sigmoid-of-log": Edge("(log-sigmoid (- (log z)))", "(- (log1p z))"),
    "logaddexp-of-log": Edge("(logaddexp a (log z))", "(log (+ (exp a) z))"),
    "atan-of-pole": Edge("(atan (/ 1 z))", "(- (acos 0) (atan z))"),
    "tanh-of-atanh": Edge("(tanh (atanh (- 1 z)))", "(- 1 z)"),
    "cosh-of-acosh": Edge("(cosh (acosh (+ 1 z)))", "(+ 1 z)"),
    "cos-of-acos": Edge("(cos (acos (- 1 z)))", "(- 1 z)"),
    "reciprocal-gamma": Edge("(exp (- (lgamma z)))", "(* z (exp (- (lgamma (+ 1 z)))))"),
    "ruled-root-squared": Edge("(sqr ((custom-jvp sqrt (jvp sqrt)) z))", "z"),
    "ruled-exp-of-log": Edge("(exp ((custom-vjp log (vjp log)) z))", "z"),
    "own-rule-for-log": Edge("(exp ((custom-jvp log (lambda (p dp) (cons (log p) (/ dp p)))) z))", "z"),
}

# The rest have the twin's slope, and never NaN. These act elementwise.
HARMLESS = {
    "saturated-logistic": Edge("(/ 1 (+ 1 (exp (+ 1000 z))))", "(* 0 z)"),
    "saturated-tanh": Edge("(tanh (exp (+ 1000 z)))", "(+ 1 (* 0 z))"),
    "saturated-sigmoid": Edge("(sigmoid (- z 1000))", "(* 0 z)"),
    "vast-softplus": Edge("(- (softplus (+ 1000 z)) 1000)", "z"),
    "vast-log-sigmoid": Edge("(+ (log-sigmoid (- z 1000)) 1000)", "z"),
    "vast-logaddexp": Edge("(- (logaddexp (+ z 1000) (- z 1000)) 1000)", "z"),
    "min-over-pole": Edge("(min z (/ 1 z))", "z"),
    "max-over-log": Edge("(max (log z) z)", "z"),
    "max-over-root": Edge("(max (+ 1 z) (sqrt z))", "(+ 1 z)"),
    "own-distance": Edge("(sqrt (sqr (- a a)))", "(* 0 z)"),
    "own-hypot": Edge("(hypot (- a a) (- z z))", "(* 0 z)"),
    "still-root": Edge("(+ z (sqrt (stop-gradient z)))", "z"),
    "tied-max": Edge("(max a (+ a z))", "(+ a (* 0.5 z))"),
    "tied-min": Edge("(min (sin z) (* 3 z))", "(* 0.5 (+ (sin z) (* 3 z)))"),
    "abs-at-0": Edge("(abs z)", "(* 0 z)"),
    "sign-at-0": Edge("(* a (sign z))", "(* 0 z)"),
}

HARMLESS_ON_REALS = {
    "arm-not-taken": Edge("(let ((root (sqrt z))) (if (> root 1) root z))", "z"),
    "item-not-used": Edge("(car (map sqrt (list (+ 1 z) z)))", "(sqrt (+ 1 z))"),
    "element-not-read": Edge("(array-ref (log (array z (+ 1 z))) 1)", "(log1p z)"),
    "element-passed-over": Edge("(array-max (sqrt (array z (+ 1 z))))", "(sqrt (+ 1 z))"),
    "ruled-root-not-used": Edge("(max (+ 1 z) ((custom-vjp sqrt (vjp sqrt)) z))", "(+ 1 z)"),
    "zero-tangent": Edge("(cdr ((jvp (lambda (p q) (+ (sin p) (sqrt q)))) (cons a z) (cons 1 0)))", "(cos a)"),
    "zero-sensitivity": Edge("((cdr ((vjp (lambda (p) (cons (sin p) (sqrt p)))) z)) (cons 1 0))", "(cos z)"),
    "zero-element": Edge("((cdr ((vjp (lambda (p) (sqrt (array p (+ 1 p))))) z)) #(0 2))", "(/ (sqrt (+ 1 z)))"),
    "tied-array-max": Edge("(array-max (array z -1 (* 2 z) (* 6 z)))", "(* 3 z)"),
    "tied-array-min": Edge("(array-min (array 1 (sin z) z))", "(* 0.5 (+ z (sin z)))"),
    "tied-along": Edge("(array-sum (array-max-along 1 (array (array z 0) (array -1 z))))", "(* 1.5 z)"),
}

# A form must leave their values unused. The twins' are far off, so that a use would show.
UNUSED = {
    "unused-pole": Edge("(/ 1 z)", "(+ 7 z)"),
    "unused-log": Edge("(log z)", "(+ 7 z)"),
    "unused-root": Edge("(sqrt z)", "(+ 7 z)"),
    "unused-overflow": Edge("(exp (+ 1000 z))", "(+ 7 z)"),
    "unused-nan": Edge("(sqrt (- z 1))", "(+ 7 z)"),
}

EDGES = PASSED_THROUGH | HARMLESS | HARMLESS_ON_REALS | UNUSED

_WORD = re.compile(r"[^\s()]+")


def definitions_for(program: str, twins: bool = False) -> list[str]:
    """Of the edges that a program names."""
    named = [(name, EDGES[name]) for name in dict.fromkeys(_WORD.findall(program)) if name in EDGES]
    return [
        f"(define ({name} a) (let ((z (- a (stop-gradient a)))) (+ a {edge.twin if twins else edge.text})))"
        for name, edge in named
    ]


def may_give_nan(program: str) -> bool:
    return not PASSED_THROUGH.keys().isdisjoint(_WORD.findall(program))
