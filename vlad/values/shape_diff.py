"""Where two values first differ in shape, in words.

(1 (2 3) 4)  and  (1 (2 (3)) 4)   =>   they differ at the 2nd item of the 2nd item: a real against a list of 1 item
"""

from __future__ import annotations

from typing import Final, NamedTuple, TypeAlias

from vlad.syntax.data import is_array, list_length
from vlad.values.printer import show_briefly, show_name
from vlad.values.records import Record
from vlad.values.representation import FOREIGN, FORWARD, PULLBACK, REVERSE, Bundle, SourceCode, Value, name_of
from vlad.values.tangents import alike, write_out

_MOST_STEPS_SHOWN: Final = 8

# Innermost first. A step is the number of an item, from 1, or else words.
_Path: TypeAlias = "tuple[int | str, _Path] | None"


class _Parts(NamedTuple):
    """`x` and `y` are what is left of the `wholes` at `path`, after the items that are `passed`."""

    x: Value
    y: Value
    path: _Path
    wholes: tuple[Value, Value]
    passed: int = 0


def first_difference(x: Value, y: Value) -> str | None:
    """None when the values, as they print, show all that there is to say."""
    pending = [_entered(x, y, None)]
    # Each keeps its values alive, so that no id is used twice.
    seen: dict[tuple[int, int], _Parts] = {}
    while pending:
        parts = pending.pop()
        if seen.setdefault((id(parts.x), id(parts.y)), parts) is parts:
            inner = _inside(parts)
            if inner is None:
                return _described(parts)
            pending += reversed(inner)
    return None


def _entered(x: Value, y: Value, path: _Path) -> _Parts:
    return _Parts(x, y, path, (x, y))


def _inside(parts: _Parts) -> list[_Parts] | None:
    """The parts to compare next, or None if these two differ themselves."""
    x, y = parts.x, parts.y
    if type(x) is tuple and type(y) is tuple:
        number = parts.passed + 1
        return [_entered(x[0], y[0], (number, parts.path)), _Parts(x[1], y[1], parts.path, parts.wholes, number)]
    if type(x) is Record and type(y) is Record:
        if x.names != y.names:
            return None
        fields = zip(x.as_dict().items(), y.as_dict().values(), strict=True)
        return [_entered(a, b, (f"the field {show_name(name)}", _path_to(parts))) for (name, a), b in fields]
    if type(x) is Bundle and type(y) is Bundle:
        return [_entered(x.primal, y.primal, ("the primal", _path_to(parts)))]
    if type(x) is list and type(y) is list:
        (code, *held), (other_code, *other_held) = write_out(x), write_out(y)
        if code in (PULLBACK, FOREIGN) and other_code in (PULLBACK, FOREIGN):
            # What a backpropagator holds depends on the engine.
            return []
        if code is other_code and code in (FORWARD, REVERSE):
            return [_entered(held[0], other_held[0], _path_to(parts))]
        if isinstance(code, SourceCode) and isinstance(other_code, SourceCode) and code.source is other_code.source:
            captured = zip(code.source.captured, held, other_held, strict=True)
            return [_entered(a, b, (f"the captured {variable.name}", _path_to(parts))) for variable, a, b in captured]
    return [] if alike(x, y) else None


def _path_to(parts: _Parts) -> _Path:
    return (f"what follows {_step(parts.passed)}", parts.path) if parts.passed else parts.path


def _described(parts: _Parts) -> str | None:
    x, y, path = parts.x, parts.y, _path_to(parts)
    if parts.passed and None not in map(list_length, parts.wholes):
        (x, y), path = parts.wholes, parts.path
    elif path is None and not (type(x) is type(y) and (is_array(x) or type(x) in (list, Record))):
        return None
    steps = []
    while path is not None:
        step, path = path
        steps.append(step)
    if len(steps) > _MOST_STEPS_SHOWN:
        half = _MOST_STEPS_SHOWN // 2
        steps[half:-half] = ["..."]
    place = f" at {' of '.join(map(_step, steps))}" if steps else ""
    if type(x) is Record and type(y) is Record:
        return f"they differ{place}: {_record_kind(x, y)} against {_record_kind(y, x)}"
    kind, other_kind = _kind(x), _kind(y)
    return f"they differ{place}: {kind} against {'another procedure' if kind == other_kind else other_kind}"


def _step(step: int | str) -> str:
    if isinstance(step, str):
        return step
    suffix = "th" if step % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(step % 10, "th")
    return f"the {step}{suffix} item"


def _record_kind(record: Record, other: Record) -> str:
    """By the first name that only it has, or else the first that it lacks."""
    own = set(record.names) - set(other.names)
    name = min(own or set(other.names) - set(record.names))
    return f"a record {'with' if own else 'without'} the field {show_name(name)}"


def _kind(value: Value) -> str:
    if type(value) is tuple:
        length = list_length(value)
        return "a pair" if length is None else f"a list of {length} item{'s' * (length != 1)}"
    if type(value) is list:
        transform = {FORWARD: "the forward transform of", REVERSE: "the reverse transform of"}.get(value[0])
        return f"{transform or 'the procedure'} {name_of(value)}"
    if is_array(value):
        return f"an array of the shape ({' '.join(map(str, value.shape))})"
    return {float: "a real", Bundle: "a bundle", Record: "a record"}.get(type(value)) or show_briefly(value)
