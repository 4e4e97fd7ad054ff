"""Advice that is added to an error on its way out of the program: a near name, or a call with a wrong count.

Neither engine gives it, so it reads the same from both. Nor could they: it depends on every name in scope,
and compiled code is cached by only the names that it uses.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Set
from difflib import SequenceMatcher

from vlad.driver.library import library_defining, prelude_index, public_names
from vlad.syntax.expander import KEYWORDS
from vlad.syntax.reader import read
from vlad.syntax.scopes import local_names
from vlad.syntax.source import Span, VladError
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


def advise(error: VladError, definitions: Mapping[str, Definition], to_be_defined: Set[str]) -> None:
    """`definitions` are the program's own so far, and `to_be_defined` has the names of its later defines too."""
    span = error.span
    if span is None:
        return
    if error.message == messages.unbound(name := span.source.text[span.start : span.end]):
        error.message += _about_unknown(name, span, definitions.keys(), to_be_defined)
    elif "argument" in error.message:
        error.message += _about_currying(error.message, definitions.keys()) + _about_arrays(error.message)
        for call in list(dict.fromkeys(error.calls))[:_MOST_CALLS_EXAMINED]:
            if miscount := _miscount(call, definitions):
                error.message += f"{'' if error.message.endswith('?') else ';'} {miscount} at {call}"
                break
    error.args = (error.message,)


def _about_currying(message: str, defined: Set[str]) -> str:
    """For (derivative f x), the prelude's own heading shows where the brackets go."""
    name = message.partition(" ")[0]
    if name in defined or name not in prelude_index() or not re.fullmatch(r"\S+ takes [^,]*, but got \d+", message):
        return ""
    heading = read(*prelude_index()[name])[0].items[1]
    written = heading.source.text[heading.start : heading.end]
    return f"; it is written {written}" if written.startswith("((") else ""


def _about_arrays(message: str) -> str:
    """For a procedure on lists that was given an array."""
    found = re.match(r"(\S+) needs a list as an argument, but found #\(", message)
    if not found:
        return ""
    twin = f"array-{found[1]}"
    return f"; {twin} takes an array" if twin in public_names() else "; array->list makes a list of an array"


def _miscount(call: Span, definitions: Mapping[str, Definition]) -> str | None:
    """Arguments are packed, so the call itself did not fail, and it may even be right."""
    try:
        (form,) = read(*call)
    except (VladError, ValueError):
        return None
    name, given = form.head or "", len(form.items) - 1
    value, counts, listed = definitions.get(name) or Definition(None)
    if counts or listed or type(value) is not list or not isinstance(code := value[0], SourceCode):
        return None
    # One argument may well be a run that is packed already.
    if given in (1, code.source.count) or name in local_names(form.items[0].span, definitions.keys()):
        return None
    return messages.wrong_written_count(name, [code.source.count], given)


def _about_unknown(name: str, span: Span, defined: Set[str], to_be_defined: Set[str]) -> str:
    if name in to_be_defined:
        return " yet; its define must run before this does"
    if not name.startswith("%") and (library := library_defining(name)):
        return f'; it needs (include "{library}")'
    if name in ("exit", "quit"):
        return "; a program ends after its last form, and the REPL at ,quit"
    if name in KEYWORDS:
        return f" as a value; it is a form, written ({name} ...)"
    near = nearest(name, [*local_names(span, defined), *sorted(defined)], [*public_names(), *KEYWORDS, "else"])
    return f"; did you mean {near}?" if near not in (None, name) else ""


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
