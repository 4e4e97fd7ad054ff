"""The operations that are smooth only in pieces, and what each becomes once its piece is chosen.

`(%watch f x sites decisions others?)` calls f. Each time that one of these operations meets an operand that depends on
x, as a derivative would, that is a *switch*. It has a *site*, which names the operation in the code, a *decision*,
which names the piece, and a *margin*, which is negative where that piece is the wrong one:

    (abs u)       decision d = sign u       margin d·u       result d·u

`sites` and `decisions` are those of an earlier call, and are *held*: a switch whose site is the next of them takes its
decision from there. So f takes the same branches at any x, and is smooth, and so are its margins. Any other switch
decides for itself, and is reported only if `others?` is true.

The result is (y sites decisions . margins), where the margins are a structure to be flattened. A call that has
rules is taken to be smooth, and is not entered.

Each engine has a transform for it, `evaluator.watch` and `ir.ad.watch`, whose output is differentiated like any code.
"""

from __future__ import annotations

import math
from typing import Final, NamedTuple

from vlad.primitives.scalar import Term, parse_term


class Switch(NamedTuple):
    """Terms as in `scalar`, in which `d` is the decision. Each margin is reported apart, under the one site."""

    decision: Term
    margins: tuple[Term, ...]
    result: Term


def _switch(decision: str, margins: tuple[str, ...], result: str) -> Switch:
    return Switch(parse_term(decision), tuple(map(parse_term, margins)), parse_term(result))


def _by_sign(u: str, result: str) -> Switch:
    """A tie is a piece of its own, which holds only where u stays 0. There the operation keeps its usual derivative."""
    return _switch(f"(%sign {u})", (f"(- (%scale d {u}) (%scale (%tie d 0) (abs {u})))",), result)


def _choosing(row: str, side_of_x: int) -> Switch:
    either = f"(+ (%scale (%tie d {side_of_x}) x) (%scale (%tie d {-side_of_x}) y))"
    return _by_sign("(%gap x y)", f"(+ {either} (%scale (%tie d 0) ({row} x y)))")


def _between(decision: str, u: str, low: str, high: str, result: str = "d") -> Switch:
    return _switch(decision, (f"(- {u} {low})", f"(- {high} {u})"), result)


_SIDE: Final = "(%sign (%atan2 x y))"

SWITCHES: Final[dict[str, Switch]] = {
    "abs": _by_sign("x", "(+ (%scale d x) (%scale (%tie d 0) (abs x)))"),
    "%sign": _by_sign("x", "d"),
    "max": _choosing("max", 1),
    "min": _choosing("min", -1),
    "floor": _between("(floor x)", "x", "d", "(+ d 1)"),
    "ceiling": _between("(ceiling x)", "x", "(- d 1)", "d"),
    "round": _between("(round x)", "x", "(- d 0.5)", "(+ d 0.5)"),
    "modulo": _between("(floor (/ x y))", "(/ x y)", "d", "(+ d 1)", "(- x (* y d))"),
    "quotient": _between("(quotient x y)", "(/ x y)", "(- d (%tie (min d 0) d))", "(+ d (%tie (max d 0) d))"),
    # The angle goes on past the cut, which is where x is 0 and y is negative.
    "%atan2": _switch(
        f"(%with-zero {_SIDE} 1)",
        ("(* d x)",),
        f"(+ (%atan2 x y) (* {math.pi} (* (- d {_SIDE}) (%tie (%sign y) -1))))",
    ),
}

# The margin of each test of order. Its decision is 1 where it holds, and -1 where it does not. A test of equality holds
# only at single points, unless some other switch has made a plateau, so it is none.
ORDER_MARGINS: Final[dict[str, Term]] = {
    **dict.fromkeys(("<", "<="), parse_term("(* d (%gap y x))")),
    **dict.fromkeys((">", ">="), parse_term("(* d (%gap x y))")),
}
