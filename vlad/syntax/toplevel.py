"""Top-level forms: a define, a declaration, an include, or an expression. Each comes out closure-converted."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

from vlad.recursion import UNLIMITED, with_limit
from vlad.syntax.closures import convert_closures
from vlad.syntax.core import Expr, Let, Literal, Variable
from vlad.syntax.data import VOID
from vlad.syntax.expander import Expander, parse_define
from vlad.syntax.reader import Syntax, bad_syntax, read
from vlad.syntax.source import Source, Span

ARROW = "===>"
_DEFINING = ("define", "declare-arguments", "include")
# These are also natural names for a procedure. A program that defines one has it throughout, even above its define.
YIELDING = ("record", "record-with")


class Define(NamedTuple):
    name: str
    value: Expr
    span: Span


class Declare(NamedTuple):
    """How a call by `name` counts its written arguments, until the name is defined again.

    `(declare-arguments map 1 2)` allows only those counts. `(declare-arguments print (listed p))` sends
    the call to the procedure `p` instead, with the arguments as one proper list.
    """

    name: str
    counts: tuple[int, ...] | None
    listed: Expr | None
    span: Span


class Include(NamedTuple):
    name: str
    span: Span


class Expression(NamedTuple):
    value: Expr
    span: Span


TopLevel: TypeAlias = Define | Declare | Include | Expression


def expression(text: str, name: str = "<text>", library: bool = False) -> Expr:
    """The one expression that `text` holds: closed, but for top-level names, and closure-converted."""
    source = Source(name, text, library)
    forms = read(source)
    if len(forms) != 1:
        raise bad_syntax(f"expected one expression, but found {len(forms)}", Span(source, 0, 0))
    return with_limit(UNLIMITED, lambda: convert_closures(Expander().expression(forms[0])))


def with_expectations(forms: list[Syntax]) -> list[tuple[Syntax, Syntax | None]]:
    """Each form, and the datum after its `===>` if it has one."""
    paired: list[tuple[Syntax, Syntax | None]] = []
    remaining = iter(forms)
    for form in remaining:
        if form.name != ARROW:
            paired.append((form, None))
            continue
        expected = next(remaining, None)
        if expected is None or not paired or paired[-1][1] is not None:
            raise bad_syntax(f"{ARROW} belongs between a form and its expected value", form.span)
        paired[-1] = (paired[-1][0], expected)
    return paired


def is_defining(form: Syntax, defined: set[str]) -> bool:
    """Whether `form` is a define, a declaration or an include, or a `begin` that holds one."""
    pending = [form]
    while pending:
        form = pending.pop()
        if form.head not in defined:
            if form.head in _DEFINING:
                return True
            if form.head == "begin":
                pending += form.items[1:]
    return False


def spliced(forms: Iterable[Syntax]) -> Iterator[Syntax]:
    """The forms, with those of each `begin` in its place."""
    pending = list(forms)[::-1]
    while pending:
        if (form := pending.pop()).head == "begin":
            pending += form.items[:0:-1]
        else:
            yield form


def claimed_keywords(forms: Iterable[Syntax]) -> set[str]:
    """The `YIELDING` keywords that the forms define."""
    targets = [form.items[1] for form in spliced(forms) if form.head == "define" and form.items[1:]]
    claimed = set()
    for target in targets:
        while target.items:
            target = target.items[0]
        claimed.add(target.name)
    return {word for word in YIELDING if word in claimed}


def expand(form: Syntax, defined: set[str]) -> list[TopLevel]:
    """What one written form stands for: several, for a `begin` with defines. Adds what it defines to `defined`."""
    return with_limit(UNLIMITED, lambda: _expand(form, defined))


def _expand(form: Syntax, defined: set[str]) -> list[TopLevel]:
    expander = Expander(defined)
    match expander.keyword(form):
        case "define":
            define = parse_define(form)
            defined.add(define.name)
            return [Define(define.name, convert_closures(expander.defined_value(define)), form.span)]
        case "declare-arguments":
            return [_declaration(form, expander)]
        case "include":
            if len(form.items) != 2 or not isinstance(form.items[1].value, str):
                raise bad_syntax('include is written (include "name")', form.span)
            return [Include(form.items[1].value, form.span)]
        case "begin" if is_defining(form, defined):
            *leading, last = [part for item in form.items[1:] for part in _expand(item, defined)]
            return [*map(_for_effect, leading), last]
        case _:
            return [Expression(convert_closures(expander.expression(form)), form.span)]


def _for_effect(form: TopLevel) -> TopLevel:
    if isinstance(form, Expression):
        return Expression(Let(Variable("_"), form.value, Literal(VOID), form.span), form.span)
    return form


def _declaration(form: Syntax, expander: Expander) -> Declare:
    if len(form.items) > 2 and (name := form.items[1].name) is not None:
        terms = form.items[2:]
        if len(terms) == 1 and terms[0].head == "listed" and len(terms[0].items) == 2:
            return Declare(name, None, convert_closures(expander.expression(terms[0].items[1], name)), form.span)
        counts = [term.value for term in terms if isinstance(term.value, float)]
        if len(counts) == len(terms) and all(count >= 0 and count.is_integer() for count in counts):
            return Declare(name, tuple(sorted({int(count) for count in counts})), None, form.span)
    usage = "(declare-arguments name count ...) or (declare-arguments name (listed procedure))"
    raise bad_syntax(f"declare-arguments is written {usage}", form.span)
