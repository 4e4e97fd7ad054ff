"""The rule of `values.arguments` that a short call does not spread a proper list, on abstract values.

It leaves no code unless the shapes allow both a procedure with more parameters and a list in last place.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NoReturn

from vlad.flow.basis import Basis
from vlad.flow.kinds import NIL_KIND, PAIR_KIND, Family, Kind
from vlad.flow.places import Place
from vlad.flow.shapes import exposed_kinds
from vlad.flow.values import FALSE, NIL, TRUE, Known, Leaf, Node, Value, kinds_of, pair, tag_of
from vlad.ir import nodes as ir
from vlad.values import messages
from vlad.values.arguments import must_not_spread


def refuse_spread_list(basis: Basis, callee: Value, arguments: Sequence[Value], at: Place) -> None:
    emitter, written = basis.emitter, len(arguments)
    if written < 2 or PAIR_KIND not in kinds_of(last := arguments[-1]) or NIL_KIND not in exposed_kinds(last.shape):
        return
    in_library = at.span is None
    if not any(_may_refuse(kind, written, in_library) for kind in kinds_of(callee)):
        return
    name, count = emitter.view(_refuser(basis, callee, written, in_library), PAIR_KIND).parts

    def fail() -> NoReturn:
        emitter.fail(at, messages.list_not_spread, name, count, written, last)

    emitter.branch(tag_of(name), lambda: emitter.branch(tag_of(_is_list(basis, last)), fail, lambda: NIL), lambda: NIL)


def _may_refuse(kind: Kind, written: int, in_library: bool) -> bool:
    while kind.transforms:
        kind = kind.payload
    if kind.family is not Family.CLOSURE:
        return False
    return kind.payload.passes_to is not None or must_not_spread(kind.payload, written, in_library)


def _refuser(basis: Basis, procedure: Value, written: int, in_library: bool) -> Value:
    """The pair of the name and the count of the lambda that gets the arguments, if it refuses; else (#f . 0)."""

    def visit(known: Known) -> Value:
        if not _may_refuse(known.kind, written, in_library):
            return pair(FALSE, Leaf(ir.ZERO))
        if known.kind.transforms:
            return _refuser(basis, known.parts[0], written, in_library)
        code = known.kind.payload
        if code.passes_to is not None:
            return _refuser(basis, known.parts[code.captured.index(code.passes_to)], written, in_library)
        name = Node(basis.emitter.kinds.get(Family.DISCRETE, code.name))
        return pair(name, Leaf(ir.constant(ir.REAL, float(code.count))))

    return basis.walk(f"refuser of {written}{' in the library' * in_library}", visit, procedure)


def _is_list(basis: Basis, value: Value) -> Value:
    def visit(known: Known) -> Value:
        if known.kind is PAIR_KIND:
            return _is_list(basis, known.parts[1])
        return TRUE if known.kind is NIL_KIND else FALSE

    return basis.walk("list?", visit, value)
