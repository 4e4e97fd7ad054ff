"""Advice that is added to an error on its way out of the program: a near name, or a call with a wrong count.

Neither engine gives it, so it reads the same from both. Nor could they: it depends on every name in scope,
and compiled code is cached by only the names that it uses.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence, Set
from difflib import SequenceMatcher
from typing import NamedTuple

from vlad.driver.library import library_defining, prelude_index, public_names
from vlad.driver.miscounts import Miscount, Miscounts
from vlad.driver.report import quoted
from vlad.syntax.core import Expr
from vlad.syntax.data import is_array
from vlad.syntax.expander import KEYWORDS
from vlad.syntax.failures import Failure
from vlad.syntax.reader import read
from vlad.syntax.scopes import local_names
from vlad.syntax.source import Span, VladError, failure_of
from vlad.values import messages
from vlad.values.environment import Definition, Environment

# Two letters of three, in order.
_LEAST_LIKENESS = 0.66
_MOST_CALLS_EXAMINED = 5
_MOST_SUSPECTS_NAMED = 3

# What Scheme, NumPy and JAX call things that are spelled quite differently here.
_KNOWN_ELSEWHERE = {
    "**": "expt",
    "^": "expt",
    "==": "=",
    "cadr": "second",
    "caddr": "third",
    "display": "print",
    "eqv?": "eq?",
    "false": "#f",
    "for-each": "map",
    "grad": "gradient",
    "inf": "+inf.0",
    "len": "length",
    "ln": "log",
    "load": "include",
    "make-vector": "make-array",
    "mod": "modulo",
    "nan": "+nan.0",
    "nil": "'()",
    "norm": "magnitude",
    "null": "'()",
    "number?": "real?",
    "pow": "expt",
    "range": "iota",
    "true": "#t",
    "vector": "array",
    "vector-length": "array-length",
    "vector-ref": "array-ref",
    "vmap": "array-map",
}


class Blame(NamedTuple):
    """What the place of an error about arguments, or a call pending at one, can say about miscounted calls.

    `itself` is the advice if this call is one. `behind` is that for the `suspects` whose surplus may get here.
    """

    itself: str = ""
    behind: str = ""
    suspects: int = 0


class Adviser(NamedTuple):
    """`defines` has the expression of each of the program's names so far. `to_be_defined` has its later names too."""

    environment: Environment
    defines: Mapping[str, Expr]
    to_be_defined: Set[str]

    @property
    def definitions(self) -> Mapping[str, Definition]:
        return self.environment.user

    def advise(self, error: VladError, running: Expr | None) -> None:
        """`running` is the top-level expression that failed, or stands for a call from outside the program."""
        if error.span is None or (failure := failure_of(error)) is None:
            return
        error.message += self.about(failure, error.span)
        if messages.about_arguments(failure):
            places = [error.span, *list(dict.fromkeys(error.calls))[:_MOST_CALLS_EXAMINED]]
            error.message = with_advice(error.message, _likeliest(self.blames(places, running)))
        error.args = (error.message,)

    def blames(self, places: Iterable[Span], running: Expr | None) -> list[Blame]:
        miscounts = Miscounts(running, self.defines, self.environment)

        def blame(place: Span) -> Blame:
            itself, behind = miscounts.at(place), miscounts.behind(place)
            named = "; or ".join(map(_about_miscount, behind[:_MOST_SUSPECTS_NAMED]))
            return Blame(_about_miscount(itself) if itself else "", named, len(behind))

        return [blame(place) for place in places]

    def about(self, failure: Failure, span: Span) -> str:
        """The advice that does not depend on the pending calls. Most failures have none."""
        match failure:
            case messages.unbound, {"name": name} if name == span.source.text[span.start : span.end]:
                return self._about_unknown(name, span)
            case messages.wrong_written_count, {"name": name} if name not in self.definitions:
                return _about_currying(name)
            case messages.not_a_list, {"values": [name, _, found]} if is_array(found):
                return _about_arrays(name)
        return ""

    def _about_unknown(self, name: str, span: Span) -> str:
        if name in self.to_be_defined:
            return " yet; its define must run before this does"
        if not name.startswith("%") and (library := library_defining(name)):
            return f'; it needs (include "{library}")'
        if name in ("exit", "quit"):
            return "; a program ends after its last form, and the REPL at ,quit"
        if name in KEYWORDS:
            return f" as a value; it is a form, written ({name} ...)"
        defined = self.definitions.keys()
        near = nearest(name, [*local_names(span, defined), *sorted(defined)], [*public_names(), *KEYWORDS, "else"])
        return f"; did you mean {near}?" if near not in (None, name) else ""


def with_advice(message: str, advice: str) -> str:
    """No semicolon follows a question mark."""
    return f"{message}{'' if message.endswith('?') else ';'} {advice}" if advice else message


def _likeliest(blames: Sequence[Blame]) -> str:
    """Of the error's place and then its pending calls. `host/report.h` chooses likewise."""
    nearest = next((blame for blame in blames if blame.suspects), Blame())
    pending = next((blame.itself for blame in blames[1:] if blame.itself), "")
    return pending if pending and nearest.suspects != 1 else nearest.behind


def _about_miscount(miscount: Miscount) -> str:
    call, code = miscount
    counts = messages.wrong_written_count(code.name, [code.count], len(call.arguments))
    return f"in {quoted(call.span)}, {counts}{'' if call.span.source.library else f' at {call.span}'}"


def _about_currying(name: str) -> str:
    """For (derivative f x), the prelude's own heading shows where the brackets go."""
    if name not in prelude_index():
        return ""
    heading = read(*prelude_index()[name])[0].items[1]
    written = heading.source.text[heading.start : heading.end]
    return f"; it is written {written}" if written.startswith("((") else ""


def _about_arrays(name: str) -> str:
    """For a procedure on lists that was given an array."""
    twin = f"array-{name}"
    return f"; {twin} takes an array" if twin in public_names() else "; array->list makes a list of an array"


def nearest(name: str, own: Iterable[str], built_in: Iterable[str]) -> str | None:
    """The name that was most likely meant. Of equally likely ones, the first of the program's `own`."""
    matcher = SequenceMatcher(b=_plain(name))

    def likeness(other: str) -> float:
        matcher.set_seq1(_plain(other))
        if matcher.real_quick_ratio() < _LEAST_LIKENESS or matcher.ratio() < _LEAST_LIKENESS:
            return 0.0
        # The second term ignores order, and so favours two letters swapped.
        return matcher.ratio() + matcher.quick_ratio()

    known = _KNOWN_ELSEWHERE.get(_plain(name))
    best = max([*own, *(() if known else built_in)], key=likeness, default=None)
    return best if best is not None and likeness(best) else known


def _plain(name: str) -> str:
    return name.casefold().replace("_", "-")
