"""Shapes as text, for `vlad explain`."""

from __future__ import annotations

from vlad.flow.derivatives import name_of
from vlad.flow.kinds import NIL_KIND, PAIR_KIND, Family, Kind
from vlad.flow.shapes import Boxed, Shape, Single, Union
from vlad.values.printer import show, show_name

_MOST_ITEMS = 6


def show_shape(shape: Shape, depth: int = 3) -> str:
    if isinstance(shape, Boxed):
        inside = sorted(
            {child for (parent, _), _, (child, _) in shape.edges if parent.family is not Family.ARRAY}
            - set(shape.kinds),
            key=lambda kind: kind.tag.value,
        )
        holding = f", holding {_listed([_show_kind(kind) for kind in inside], ', ')}" if inside else ""
        return f"<boxed {_listed([_show_kind(kind) for kind in shape.kinds], ' | ')}{holding}>"
    if isinstance(shape, Union):
        return f"<union {_listed([show_shape(part, depth - 1) for part in shape.alternatives], ' | ')}>"
    if shape.kind.family is Family.RECORD and shape.parts and depth > 0:
        fields = zip(shape.kind.payload, shape.parts, strict=True)
        return (
            f"(record {_listed([f'({show_name(name)} {show_shape(part, depth - 1)})' for name, part in fields], ' ')})"
        )
    if shape.kind is not PAIR_KIND or depth <= 0:
        inside_shapes = [show_shape(part, depth - 1) for part in shape.parts if part.dynamic and depth > 0]
        return _show_kind(shape.kind) + (f" holding {_listed(inside_shapes, ', ')}" if inside_shapes else "")
    items = []
    while isinstance(shape, Single) and shape.kind is PAIR_KIND:
        items.append(show_shape(shape.parts[0], depth - 1))
        shape = shape.parts[1]
    end = "" if isinstance(shape, Single) and shape.kind is NIL_KIND else f" . {show_shape(shape, depth - 1)}"
    return f"({_listed(items, ' ')}{end})"


def _show_kind(kind: Kind) -> str:
    if kind.family is Family.DISCRETE:
        return show(kind.payload)
    if kind.family is Family.ARRAY:
        return f"array of rank {kind.payload}"
    return f"#<procedure {name_of(kind)}>" if kind.is_procedure else kind.family.value


def _listed(items: list[str], separator: str) -> str:
    return separator.join(items if len(items) <= _MOST_ITEMS else [*items[:_MOST_ITEMS], "..."])
