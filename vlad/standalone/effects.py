"""The effects of compiled code, as `Effect`s for the C host.

A Python function words each kind of failure, and a built program has no Python. So the function is called when
building, with a *hole* for each field that is not yet known. That gives a template, whose holes the host fills:

    bad_item("list->array", hole)   "list->array needs each item to be a real or an array, but got ", hole, ""

No template can serve the few kinds whose words depend on the structure of such a field. `host/faults.h` words those.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Sequence
from typing import Any, assert_never

from vlad.driver.advice import ADVISED
from vlad.flow.kinds import Family, Kinds
from vlad.ir.actions import Action
from vlad.native.host.executable import Effect
from vlad.native.host.unmarshal import Layout, Reader
from vlad.primitives.procedures import COMPARISONS, NUMERICS
from vlad.standalone import c_source as c
from vlad.standalone.constants import Wording
from vlad.standalone.units import Version
from vlad.syntax.core import LiteralPattern, PairPattern, Pattern, RecordPattern, Variable
from vlad.syntax.data import NIL
from vlad.values import messages
from vlad.values.printer import show, show_name

# These mark a hole in a template. No text of a program holds a lone surrogate.
_SHOWN, _BARE = "\ud800", "\ud801"
_HOLE = re.compile(f"([{_SHOWN}{_BARE}])([0-9])")


class _Hole:
    def __init__(self, index: int) -> None:
        self._index = index

    def __repr__(self) -> str:
        return f"{_SHOWN}{self._index}"

    def __str__(self) -> str:
        return f"{_BARE}{self._index}"


def around(message: Callable[[Any], object]) -> list[str]:
    """The words before the one value in a message, and those after it."""
    return _HOLE.split(str(message(_Hole(0))))[::3]


class Effects:
    def __init__(self, constants: c.Constants, kinds: Kinds, layout: Callable[[Layout], str]) -> None:
        self._constants = constants
        self._kinds = kinds
        self._layout = layout

    def initialiser(self, effect: Effect, version: Version) -> str:
        fails = effect.action is Action.FAIL
        values, facts = self._failure(effect, version) if fails else (_layouts(effect.arguments), {})
        if fails:
            facts["advised"] = int(effect.arguments[0] in ADVISED)
        elif effect.action is Action.ERROR:
            kind = messages.RAISED[effect.arguments[0]]
            facts["about_arguments"] = int(messages.about_arguments(kind([])))
            if kind is messages.unlike_structures:
                facts["wording"] = f"WORDING_{Wording.UNLIKE_SHAPES.name}"
        layouts = self._constants.array("const Layout *", map(self._layout, values))
        return c.fields(action=f"ACTION_{effect.action.name}", values=layouts, **facts)

    def _failure(self, effect: Effect, version: Version) -> tuple[list[Layout], dict[str, object]]:
        """The values that the host needs for the message, and the other fields of the `Effect`."""
        kind, *fields = effect.arguments
        unknown = any(layout.width for layout in _layouts(fields))
        if unknown and (worded := self._worded_by_host(kind, fields)):
            return _layouts(fields), {"wording": f"WORDING_{worded[0].name}", **worded[1]}
        # The host goes on to say where the two shapes differ, and needs both values for that.
        compares = unknown and kind is messages.unlike_shapes
        reader = Reader(version.executable.tags, b"")
        holes: list[Layout] = []
        for index, field in enumerate(fields):
            if isinstance(field, Layout) and (field.width or compares):
                fields[index] = _Hole(len(holes))
                holes.append(field)
            elif isinstance(field, Layout):
                fields[index] = reader.value(field, iter(()))
        failure, wording = kind(*fields), Wording.UNLIKE_SHAPES if compares else Wording.PIECES
        pieces = self._pieces(str(failure))
        blames = int(messages.about_arguments(failure))
        return holes, {"wording": f"WORDING_{wording.name}", "pieces": pieces, "about_arguments": blames}

    def _pieces(self, message: str) -> str:
        *parts, last = _HOLE.split(message)
        pieces = [
            c.braced([c.text(words), "THEN_SHOWN" if mark == _SHOWN else "THEN_BARE", index])
            for words, mark, index in zip(parts[::3], parts[1::3], parts[2::3], strict=True)
        ]
        return self._constants.array("Piece", [*pieces, c.braced([c.text(last), "THEN_END", 0])])

    def _worded_by_host(self, kind: object, arguments: Sequence[Any]) -> tuple[Wording, dict[str, object]] | None:
        """The host's function for a kind that no template can serve, and the facts that it needs."""
        match kind:
            case messages.wrong_type:
                who, wanted, _, owner = arguments
                return Wording.WRONG_TYPE, {"who": c.text(who), "wanted": c.text(wanted), "owner": c.text(owner)}
            case messages.wrong_arguments:
                who, fewest, most, _, owner = arguments
                return Wording.WRONG_ARGUMENTS, _counts(who, fewest, most, owner)
            case messages.bad_operands:
                who, _, owner = arguments
                row = NUMERICS.get(who) or COMPARISONS[who]
                counts = _counts(who, row.fewest, row.most, owner)
                return Wording.BAD_OPERANDS, counts | {"takes_arrays": int(who in NUMERICS)}
            case messages.parameter_mismatch:
                code = arguments[0]
                counts = _counts("", code.count, code.count, "") | {"who": c.text(code.name)}
                return Wording.PARAMETER_MISMATCH, counts | {"pattern": self._pattern(code.parameter)}
            case messages.pattern_mismatch:
                return Wording.PATTERN_MISMATCH, {"pattern": self._pattern(arguments[0])}
            case messages.not_a_procedure:
                return Wording.NOT_A_PROCEDURE, {}
        return None

    def _pattern(self, pattern: Pattern) -> str:
        match pattern:
            case Variable():
                return "NULL"
            case PairPattern(car, cdr):
                made = c.fields(tag="TAG_PAIR", wanted=c.text("a pair"), car=self._pattern(car), cdr=self._pattern(cdr))
            case RecordPattern(names, patterns):
                later = "NULL"
                for name, part in zip(map(show_name, names[::-1]), patterns[::-1], strict=True):
                    wanted = c.text(f"a record with the field {name}")
                    field = c.fields(name=c.text(name), wanted=wanted, car=self._pattern(part), cdr=later)
                    later = self._constants.one("Pattern", field)
                made = c.fields(is_record=1, wanted=c.text("a record"), cdr=later)
            case LiteralPattern(float() as real):
                made = c.fields(tag="TAG_REAL", bits=c.bits(real), wanted=c.text(show(real)))
            case LiteralPattern(value):
                kind = self._kinds.made.get((Family.DISCRETE, value)) if isinstance(value, Hashable) else None
                wanted = "the end of a list" if value is NIL else show(value)
                made = c.fields(tag=kind.tag.value if kind else -1, wanted=c.text(wanted))
            case _:
                assert_never(pattern)
        return self._constants.one("Pattern", made)


def _layouts(arguments: Sequence[Any]) -> list[Layout]:
    return [argument for argument in arguments if isinstance(argument, Layout)]


def _counts(who: str, fewest: int, most: int | None, owner: str) -> dict[str, object]:
    wanted = messages.arguments_wanted(who, fewest, most)
    return {"who": c.text(who), "wanted": c.text(wanted), "owner": c.text(owner), "fewest": fewest, "most": most or 0}
