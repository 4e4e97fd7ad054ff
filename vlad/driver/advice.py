"""Advice that is added to an error on its way out of the program: what was meant, or which call was miscounted.

Neither engine gives it, so it reads the same from both. Nor could they: it depends on every name in scope,
and compiled code is cached by only the names that it uses.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any, NamedTuple

from vlad.driver import notation
from vlad.driver.foreign_names import answer_to, remark_on
from vlad.driver.library import LIBRARIES, library_defining, library_index, prelude_index, public_names
from vlad.driver.miscounts import Miscount, Miscounts
from vlad.driver.report import quoted
from vlad.driver.spelling import nearest
from vlad.syntax.core import Expr
from vlad.syntax.data import is_array
from vlad.syntax.expander import KEYWORDS
from vlad.syntax.reader import read
from vlad.syntax.scopes import local_names
from vlad.syntax.source import Span, VladError, failure_of
from vlad.values import messages
from vlad.values.environment import Definition, Environment

_MOST_CALLS_EXAMINED = 5
_MOST_SUSPECTS_NAMED = 3
_ABOUT_OPERANDS = (messages.wrong_type, messages.wrong_arguments, messages.operands_end_in_nil, messages.bad_operands)
# The failures whose advice goes by their place alone, so that a build can find it ahead of any run.
ADVISED = (messages.unbound, messages.wrong_written_count, messages.not_a_procedure, *_ABOUT_OPERANDS)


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
        kind, fields = failure
        if kind in ADVISED:
            error.message += self.about(kind, list(fields.values()), error.span)
        elif kind is messages.not_a_list and is_array(fields["values"][-1]):
            error.message += _about_arrays(fields["values"][0])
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

    def about(self, kind: object, fields: Sequence[Any], span: Span) -> str:
        """What follows the message of a failure of one of the kinds `ADVISED`."""
        if kind is messages.unbound:
            return self._about_unknown(fields[0], span) if fields[0] == span.source.text[span.start : span.end] else ""
        if kind is messages.wrong_written_count:
            return "" if fields[0] in self.definitions else _about_currying(fields[0])
        written = notation.about_call(span) if kind is messages.not_a_procedure else notation.about_operands(span)
        return f"; {written}" if written else ""

    def _about_unknown(self, name: str, span: Span) -> str:
        if name in self.to_be_defined:
            return " yet; its define must run before this does"
        if needs := _needs_an_include(name):
            return f"; it {needs}"
        own = [*local_names(span, self.definitions.keys()), *sorted(self.definitions)]
        # Of the built-in names only pi is an operand, or array-reverse would be taken for a difference.
        if written := notation.about_name(span, {*own, "pi"}):
            return f"; {written}"
        if name in KEYWORDS:
            return f" as a value; it is a form, written ({name} ...)"
        return f"; {remark}" if (remark := remark_on(name)) else self._about_other_names(name, own)

    def _about_other_names(self, name: str, own: Sequence[str]) -> str:
        answer = answer_to(name)
        near = nearest(name, own, () if answer else _built_in_names())
        if not (answer or near) and "." in name:
            near = nearest(name.rpartition(".")[2], (), _built_in_names())
        if answer and answer.startswith("("):
            return f"; for that, write {answer}" + (f"; or did you mean {near}?" if near else "")
        meant = [self._with_include(each) for each in dict.fromkeys([answer, near]) if each and each != name]
        return f"; did you mean {', or '.join(meant)}?" if meant else ""

    def _with_include(self, name: str) -> str:
        needs = "" if name in self.definitions else _needs_an_include(name)
        return f"{name}, which {needs}" if needs else name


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


def _built_in_names() -> list[str]:
    of_libraries = [name for library in LIBRARIES for name in library_index(library) if not name.startswith("%")]
    return [*public_names(), *KEYWORDS, "else", *of_libraries]


def _needs_an_include(name: str) -> str:
    library = None if name.startswith("%") else library_defining(name)
    return f'needs (include "{library}")' if library else ""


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
