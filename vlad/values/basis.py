"""The AD basis on values: into and out of the two transforms.

Transformed code works on plain values, and keeps tangents and sensitivities apart, as shadows. A program
sees bundles and transformed procedures instead, so there is a conversion wherever the two meet:

    bundle     (1 . f), (2.0, df)   =>  (#<bundle 1 2> . [FORWARD, f, df])
    reversed   (1 . f)              =>  (1 . [REVERSE, f])

`zip_shadows` and `unzip_shadow` do to shadows what `bundle` and `unbundle` do to values. So they are the
derivatives of those two and of themselves, and each is the transpose of the other.
"""

from __future__ import annotations

from vlad.primitives.ieee import ABSENT
from vlad.recursion import walk_deeply
from vlad.syntax.data import is_array
from vlad.values import messages
from vlad.values.messages import Fault
from vlad.values.records import Record
from vlad.values.representation import FORWARD, REVERSE, Bundle, Procedure, Shadow, Value, name_of
from vlad.values.tangents import Memo, alike


class _Refused(Exception):
    """A walk met a part that it cannot take."""


def _named(who: str | Procedure) -> str:
    return who if isinstance(who, str) else name_of(who)


def require_alike(who: str, x: Value, y: Value) -> bool:
    if not alike(x, y):
        raise Fault(messages.unlike_shapes(who, x, y))
    return True


def bundle(template: Value, value: Value, tangent: Shadow) -> Value:
    """`template` is unused. It gives this the signature of `zip_shadows`, so that either can be called in one way."""
    return Bundle(value, tangent) if type(value) is float else walk_deeply(_bundle, value, tangent)


def _bundle(value: Value, tangent: Shadow, memo: Memo) -> Value:
    kind = type(value)
    if kind is float or kind is Bundle:
        return Bundle(value, tangent)
    if kind is list:
        return [FORWARD, value, tangent]
    if kind is Record:
        return Record(value.names, _bundle(value.values, tangent, memo))
    if kind is not tuple:
        return Bundle(value, tangent) if is_array(value) else value
    key = (id(value), id(tangent)) if tangent else id(value)
    if key not in memo:
        car, cdr = tangent or (ABSENT, ABSENT)
        memo[key] = _bundle(value[0], car, memo), _bundle(value[1], cdr, memo)
    return memo[key]


def unbundle(who: str | Procedure, value: Value) -> tuple[Value, Shadow]:
    if type(value) is Bundle:
        return value.primal, value.tangent
    try:
        return walk_deeply(_unbundle, value)
    except _Refused:
        raise Fault(messages.not_a_bundle(_named(who), value)) from None


def is_forward(value: Value) -> bool:
    try:
        walk_deeply(_unbundle, value)
    except _Refused:
        return False
    return True


def _unbundle(value: Value, memo: Memo) -> tuple[Value, Shadow]:
    kind = type(value)
    if kind is Bundle:
        return value.primal, value.tangent
    if kind is tuple:
        halves: tuple[Value, Shadow] | None = memo.get(id(value))
        if halves is None:
            car, car_tangent = _unbundle(value[0], memo)
            cdr, cdr_tangent = _unbundle(value[1], memo)
            halves = memo[id(value)] = (car, cdr), (car_tangent, cdr_tangent)
        return halves
    if kind is Record:
        values, tangent = _unbundle(value.values, memo)
        return Record(value.names, values), tangent
    if kind is list and value[0] is FORWARD:
        return value[1], value[2]
    if kind is float or kind is list or is_array(value):
        raise _Refused
    return value, ABSENT


def zip_shadows(template: Value, primal: Shadow, tangent: Shadow) -> Shadow:
    """The shadow of a bundle, from those of its halves. `template` says where the pairs end."""
    if type(template) is float:
        return primal, tangent
    return walk_deeply(_zip, template, primal, tangent)


def _zip(template: Value, primal: Shadow, tangent: Shadow, memo: Memo) -> Shadow:
    if type(template) is Record:
        template = template.values
    if type(template) is not tuple:
        return primal, tangent
    if not (primal or tangent):
        return ABSENT
    key = id(template), primal and id(primal), tangent and id(tangent)
    if key not in memo:
        primal, tangent = primal or (ABSENT, ABSENT), tangent or (ABSENT, ABSENT)
        memo[key] = _zip(template[0], primal[0], tangent[0], memo), _zip(template[1], primal[1], tangent[1], memo)
    return memo[key]


def unzip_shadow(template: Value, shadow: Shadow) -> tuple[Shadow, Shadow]:
    if type(template) is not tuple and type(template) is not Record:
        return shadow or (ABSENT, ABSENT)
    return walk_deeply(_unzip, template, shadow)


def _unzip(template: Value, shadow: Shadow, memo: Memo) -> tuple[Shadow, Shadow]:
    if type(template) is Record:
        template = template.values
    if not shadow or type(template) is not tuple:
        return shadow or (ABSENT, ABSENT)
    key = id(template), id(shadow)
    halves: tuple[Shadow, Shadow] | None = memo.get(key)
    if halves is None:
        car, car_tangent = _unzip(template[0], shadow[0], memo)
        cdr, cdr_tangent = _unzip(template[1], shadow[1], memo)
        halves = memo[key] = (car, cdr), (car_tangent, cdr_tangent)
    return halves


def reverse(value: Value) -> Value:
    """`*j`. A transformed procedure has the shadow of the plain one, so shadows pass through unchanged."""
    if type(value) is list:
        return [REVERSE, value]
    return walk_deeply(_rewrap, value, True) if type(value) in (tuple, Record) else value


def unreverse(who: str | Procedure, value: Value) -> Value:
    if type(value) is float:
        return value
    try:
        return walk_deeply(_rewrap, value, False)
    except _Refused:
        raise Fault(messages.not_reversed(_named(who), value)) from None


def _rewrap(value: Value, wrapping: bool, memo: Memo) -> Value:
    if type(value) is tuple:
        if id(value) not in memo:
            car, cdr = _rewrap(value[0], wrapping, memo), _rewrap(value[1], wrapping, memo)
            memo[id(value)] = value if car is value[0] and cdr is value[1] else (car, cdr)
        return memo[id(value)]
    if type(value) is Record:
        values = _rewrap(value.values, wrapping, memo)
        return value if values is value.values else Record(value.names, values)
    if type(value) is not list:
        return value
    if wrapping:
        return [REVERSE, value]
    if value[0] is not REVERSE:
        raise _Refused
    return value[1]
