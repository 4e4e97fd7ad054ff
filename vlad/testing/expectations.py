"""What may follow `===>`, and whether the outcome of a case meets it.

expected = datum | (error "text") | (multiform datum ... expected)
         | (with-inputs (datum ...) expected) | (within tolerance expected) | (or expected ...)

A record is expected as it prints, `(record (name datum) ...)`, with its fields in any order.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from vlad.recursion import UNLIMITED, with_limit
from vlad.syntax.data import VOID, Datum, Symbol, is_array, items_of, list_length
from vlad.syntax.reader import Syntax, bad_syntax, read, to_datum
from vlad.syntax.source import Source, VladError
from vlad.values.records import Record


class Tolerance(NamedTuple):
    relative: float = 1e-10
    absolute: float = 0.0


class Expectation(NamedTuple):
    """One way for a case to pass. With `error`, the case must fail with that text, and `value` is unused."""

    tolerance: Tolerance
    inputs: tuple[str, ...] = ()
    printed: tuple[Datum, ...] = ()
    value: Datum = True
    error: str | None = None
    multiform: bool = False


class Outcome(NamedTuple):
    lines: list[str]
    value: Any = VOID
    error: VladError | None = None


def alternatives(expected: Syntax | None, tolerance: Tolerance) -> list[Expectation]:
    """With no arrow, a case must give #t."""
    if expected is None:
        return [Expectation(tolerance)]
    return with_limit(UNLIMITED, lambda: _alternatives(expected, Expectation(tolerance)))


def _alternatives(expected: Syntax, outer: Expectation) -> list[Expectation]:
    match expected.head, expected.items[1:]:
        case "or", [_, *_] as choices:
            return [alternative for choice in choices for alternative in _alternatives(choice, outer)]
        case "with-inputs", [Syntax(value=list(items)), inner]:
            tokens = [word for item in items for word in item.source.text[item.start : item.end].split()]
            return _alternatives(inner, outer._replace(inputs=tuple(tokens)))
        case "within", [Syntax(value=float(absolute)), inner] if absolute >= 0:
            return _alternatives(inner, outer._replace(tolerance=outer.tolerance._replace(absolute=absolute)))
        case "multiform", [*printed, inner]:
            data = [to_datum(item) for item in printed]
            return _alternatives(inner, outer._replace(printed=(*outer.printed, *data), multiform=True))
        case "error", [Syntax(value=str(text))]:
            return [outer._replace(error=text)]
        case "with-inputs", _:
            raise bad_syntax("with-inputs is written (with-inputs (real ...) expected)", expected.span)
        case "within", _:
            raise bad_syntax("within is written (within tolerance expected)", expected.span)
        case _:
            return [outer._replace(value=to_datum(expected))]


def is_met(expectation: Expectation, outcome: Outcome) -> bool:
    wanted: list[Any] = list(expectation.printed)
    seen: list[Any] = [datum for line in outcome.lines for datum in _read_back(line)]
    printed = len(seen)
    if outcome.lines and not expectation.multiform:
        return False
    if expectation.error is not None:
        if outcome.error is None or expectation.error.casefold() not in outcome.error.message.casefold():
            return False
    elif outcome.error is not None:
        return False
    else:
        wanted.append(expectation.value)
        # Void has no spelling, so a case whose value it is lists only what it prints.
        if outcome.value is not VOID:
            seen.append(outcome.value)
    return len(seen) == len(wanted) and all(
        matches(value, wanted[place], expectation.tolerance, place < printed) for place, value in enumerate(seen)
    )


def _read_back(line: str) -> list[Datum]:
    """A line that is not data, such as a procedure, stands for itself as a string."""
    try:
        return with_limit(UNLIMITED, lambda: [to_datum(syntax) for syntax in read(Source("<output>", line))])
    except VladError:
        return [line]


def matches(value: Any, expected: Datum, tolerance: Tolerance, read_back: bool = False) -> bool:
    """A value that was `read_back` from its text has lists for its records."""
    pending: list[tuple[Any, Any]] = [(value, expected)]
    while pending:
        value, expected = pending.pop()
        if record := value if type(value) is Record else read_back and _as_record(value):
            if (wanted := _as_record(expected)) is None or wanted.names != record.names:
                return False
            pending.append((record.values, wanted.values))
        elif is_array(value) or is_array(expected):
            # By items, since the text of an empty array cannot give the lengths of its later axes.
            if not (is_array(value) and is_array(expected) and len(value) == len(expected)):
                return False
            pending += zip(_items(value), _items(expected), strict=True)
        elif isinstance(expected, tuple):
            if type(value) is not tuple:
                return False
            pending += zip(value, expected, strict=True)
        elif isinstance(expected, float):
            if not (isinstance(value, float) and _is_close(value, expected, tolerance)):
                return False
        elif type(value) is not type(expected) or value != expected:
            return False
    return True


def _as_record(datum: Any) -> Record | None:
    """The record that prints as this list, if there is one."""
    if type(datum) is not tuple or datum[0] is not Symbol("record") or list_length(datum) is None:
        return None
    entries = items_of(datum[1])
    named = [items_of(entry) for entry in entries if list_length(entry) == 2 and type(entry[0]) in (Symbol, str)]
    fields = {getattr(name, "name", name): value for name, value in named}
    return Record.of(fields) if len(fields) == len(entries) else None


def _items(array: Any) -> list[Any]:
    return list(array.tolist() if array.ndim == 1 else array)


def _is_close(value: float, expected: float, tolerance: Tolerance) -> bool:
    if math.isnan(expected):
        return math.isnan(value)
    if math.isinf(expected) or math.isinf(value):
        return value == expected
    return abs(value - expected) <= tolerance.relative * abs(expected) + tolerance.absolute
