"""How the argument and the result of an exported procedure become C parameters.

    (define (loss theta (list a b)) ...)    with the example (cons* #(0 0) '(1 2))
    const double *theta, size_t theta_length, double a, double b, double *result

The argument is taken apart as the procedure's parameters say, and then as the example does. The result is taken apart
as the example's result is. So a signature never depends on how much the compiler could work out. The fields of a record
go in the order of their names, and are named for them. Callers rely on these rules, and none may ever change.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from vlad.syntax.core import LiteralPattern, PairPattern, Pattern, RecordPattern, Variable
from vlad.syntax.data import NIL, VOID, Symbol, is_array
from vlad.syntax.source import VladError
from vlad.values.printer import show_briefly, show_name
from vlad.values.records import Record


class Part(NamedTuple):
    """A "list" holds reals, or lists of them to any depth. `size` is their count, or the rank of an array.

    `path` leads to the part, by 'a' for car and 'd' for cdr. A field is the count of the bytes of its name, a colon and
    the name as it prints.
    """

    form: Literal["real", "list", "array", "truth", "other"]
    size: int
    path: str
    name: str = ""


def default_example(pattern: Pattern) -> Any:
    """A real for each name."""
    if isinstance(pattern, PairPattern):
        return default_example(pattern.car), default_example(pattern.cdr)
    if isinstance(pattern, RecordPattern):
        return Record.of(dict(zip(pattern.names, map(default_example, pattern.patterns), strict=True)))
    return pattern.value if isinstance(pattern, LiteralPattern) else 1.0


def inputs(pattern: Pattern, example: Any) -> Iterator[Part]:
    """One for each real, array and list of reals, in order. Whatever else the example holds is fixed."""
    while isinstance(pattern, PairPattern) and type(example) is tuple:
        yield from inputs(pattern.car, example[0])
        pattern, example = pattern.cdr, example[1]
    if isinstance(pattern, RecordPattern) and type(example) is Record:
        written = dict(zip(pattern.names, pattern.patterns, strict=True))
        for name, field in example.as_dict().items():
            yield from inputs(written.get(name) or Variable(name), field)
        return
    parts = [part for part, _ in _parts(example) if part.form in ("real", "list", "array") and part.size]
    yield from _named(pattern.name if isinstance(pattern, Variable) else "x", parts)


def outputs(result: Any) -> list[Part]:
    """A symbol, a string or void has none. Raises `VladError` for what C cannot be given."""
    parts = list(_parts(result))
    for part, value in parts:
        if part.form == "other" and value is not VOID and not isinstance(value, str | Symbol):
            raise VladError(f"C can be given reals, arrays, booleans and lists of them, but not {show_briefly(value)}")
    return _named("result", [part for part, _ in parts if part.form != "other"])


def _named(name: str, parts: list[Part]) -> list[Part]:
    """Each part comes with the names of the fields that lead to it. Those that have the same are numbered."""
    counts, seen = Counter([part.name for part in parts]), Counter[str]()
    named = []
    for part in parts:
        seen[part.name] += 1
        named.append(part._replace(name=name + part.name + f"_{seen[part.name]}" * (counts[part.name] > 1)))
    return named


def _parts(value: Any, path: str = "") -> Iterator[tuple[Part, Any]]:
    if type(value) is float or type(value) is bool:
        yield Part("real" if type(value) is float else "truth", 1, path), value
    elif is_array(value):
        yield Part("array", value.ndim, path), value
    elif type(value) is Record:
        for name, field in value.as_dict().items():
            shown = show_name(name)
            for part, inner in _parts(field, f"{path}{len(shown.encode())}:{shown}"):
                yield part._replace(name=f"_{name}{part.name}"), inner
    elif (count := _count_reals(value)) is not None:
        yield Part("list", count, path), value
    elif type(value) is tuple:
        while type(value) is tuple:
            yield from _parts(value[0], path + "a")
            value, path = value[1], path + "d"
        if value is not NIL:
            yield from _parts(value, path)
    else:
        yield Part("other", 0, path), value


def _count_reals(value: Any) -> int | None:
    """None unless it is a real, or a proper list of such."""
    if type(value) is float:
        return 1
    counts = []
    while type(value) is tuple:
        counts.append(_count_reals(value[0]))
        value = value[1]
    return sum(filter(None, counts)) if value is NIL and None not in counts else None
