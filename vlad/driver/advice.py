"""Advice that is added to an error on its way out of the program: a near name, or a call with a wrong count.

Neither engine gives it, so it reads the same from both. Nor could they: it depends on every name in scope,
and compiled code is cached by only the names that it uses.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Set
from difflib import SequenceMatcher
from typing import NamedTuple

from vlad.driver.library import library_defining, prelude_index, public_names
from vlad.syntax.data import is_array
from vlad.syntax.expander import KEYWORDS
from vlad.syntax.failures import Failure
from vlad.syntax.reader import read
from vlad.syntax.scopes import local_names
from vlad.syntax.source import Span, VladError, failure_of
from vlad.values import messages
from vlad.values.environment import Definition
from vlad.values.representation import SourceCode

# Two letters of three, in order.
_LEAST_LIKENESS = 0.66
_MOST_CALLS_EXAMINED = 5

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


class Adviser(NamedTuple):
    """`definitions` are the program's own so far, and `to_be_defined` has the names of its later defines too."""

    definitions: Mapping[str, Definition]
    to_be_defined: Set[str]

    def advise(self, error: VladError) -> None:
        if error.span is None or (failure := failure_of(error)) is None:
            return
        error.message += self.about(failure, error.span)
        if messages.about_arguments(failure):
            calls = list(dict.fromkeys(error.calls))[:_MOST_CALLS_EXAMINED]
            if miscount := next(filter(None, map(self.miscount, calls)), ""):
                # No semicolon follows a question mark.
                error.message += miscount if error.message.endswith("?") else f";{miscount}"
        error.args = (error.message,)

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

    def miscount(self, call: Span) -> str:
        """The advice for a pending call that has more or fewer arguments than its procedure has parameters.

        Arguments are packed, so the call itself did not fail, and it may even be right.
        """
        try:
            (form,) = read(*call)
        except (VladError, ValueError):
            return ""
        name, given = form.head or "", len(form.items) - 1
        value, counts, listed = self.definitions.get(name) or Definition(None)
        if counts or listed or type(value) is not list or not isinstance(code := value[0], SourceCode):
            return ""
        # One argument may be several that are packed already, and a local name may hide the top-level one.
        if given in (1, code.source.count) or name in local_names(form.items[0].span, self.definitions.keys()):
            return ""
        return f" {messages.wrong_written_count(name, [code.source.count], given)} at {call}"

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
