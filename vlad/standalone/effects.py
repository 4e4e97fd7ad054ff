"""The effects of compiled code, as `Effect`s for the C host.

An error's message is a Python function of values, and there is no Python at run time. So it is called now, with a
*hole* for each value that is not yet known, and the host fills the holes. That cannot serve the few messages whose
words depend on the structure of such a value. `host/faults.h` makes those, from the facts given here.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Sequence
from typing import Any, assert_never

from vlad.flow.kinds import Family, Kinds
from vlad.ir import actions
from vlad.native.host.executable import Effect
from vlad.native.host.unmarshal import Layout, Reader
from vlad.primitives.procedures import COMPARISONS, NUMERICS
from vlad.standalone import c_source as c
from vlad.standalone.constants import Action
from vlad.syntax.core import LiteralPattern, PairPattern, Pattern, Variable
from vlad.syntax.data import NIL
from vlad.values import messages
from vlad.values.printer import show

# No text of a program holds a lone surrogate.
_SHOWN, _BARE = "\ud800", "\ud801"
_HOLE = re.compile(f"([{_SHOWN}{_BARE}])([0-9])")


class _Hole:
    def __init__(self, index: int) -> None:
        self._index = index

    def __repr__(self) -> str:
        return f"{_SHOWN}{self._index}"

    def __str__(self) -> str:
        return f"{_BARE}{self._index}"


def around(message: Callable[[Any], str]) -> list[str]:
    """The words before the one value in a message, and those after it."""
    return _HOLE.split(message(_Hole(0)))[::3]


class Effects:
    def __init__(self, constants: c.Constants, kinds: Kinds, layout: Callable[[Layout], str]) -> None:
        self._constants = constants
        self._kinds = kinds
        self._layout = layout

    def initialiser(self, effect: Effect, reader: Reader) -> str:
        if effect.action is actions.Action.FAIL:
            action, values, facts = self._failure(effect.arguments[0], effect.arguments[1:], reader)
        else:
            action, values, facts = Action[effect.action.name], _layouts(effect.arguments), {}
        layouts = self._constants.array("const Layout *", map(self._layout, values))
        return c.fields(action=f"ACTION_{action.name}", values=layouts, **facts)

    def _failure(
        self, fault: Callable[..., str], arguments: Sequence[Any], reader: Reader
    ) -> tuple[Action, list[Layout], dict[str, object]]:
        unknown = [layout for layout in _layouts(arguments) if layout.width]
        if unknown and (facts := self._facts(fault, arguments)) is not None:
            return Action[fault.__name__.upper()], _layouts(arguments), facts
        # The host goes on to say where the two differ, and needs both for that.
        compares = fault is messages.unlike_shapes and bool(unknown)
        holes: list[Layout] = []
        given = []
        for argument in arguments:
            if isinstance(argument, Layout) and (argument.width or compares):
                given.append(_Hole(len(holes)))
                holes.append(argument)
            else:
                given.append(reader.value(argument, iter(())) if isinstance(argument, Layout) else argument)
        return Action.UNLIKE_SHAPES if compares else Action.PIECES, holes, {"pieces": self._pieces(fault(*given))}

    def _pieces(self, message: str) -> str:
        *parts, last = _HOLE.split(message)
        pieces = [
            c.braced([c.text(words), "THEN_SHOWN" if mark == _SHOWN else "THEN_BARE", index])
            for words, mark, index in zip(parts[::3], parts[1::3], parts[2::3], strict=True)
        ]
        return self._constants.array("Piece", [*pieces, c.braced([c.text(last), "THEN_END", 0])])

    def _facts(self, fault: Callable[..., str], arguments: Sequence[Any]) -> dict[str, object] | None:
        match fault:
            case messages.wrong_type:
                who, wanted, _, owner = arguments
                return {"who": c.text(who), "wanted": c.text(wanted), "owner": c.text(owner)}
            case messages.wrong_arguments:
                who, fewest, most, _, owner = arguments
                return _counts(who, fewest, most, owner)
            case messages.bad_operands:
                who, _, owner = arguments
                row = NUMERICS.get(who) or COMPARISONS[who]
                return _counts(who, row.fewest, row.most, owner) | {"takes_arrays": int(who in NUMERICS)}
            case messages.parameter_mismatch:
                code = arguments[0]
                counts = _counts("", code.count, code.count, "")
                return counts | {"who": c.text(code.name), "pattern": self._pattern(code.parameter)}
            case messages.pattern_mismatch:
                return {"pattern": self._pattern(arguments[0])}
            case messages.not_a_procedure:
                return {}
        return None

    def _pattern(self, pattern: Pattern) -> str:
        match pattern:
            case Variable():
                return "NULL"
            case PairPattern(car, cdr):
                made = c.fields(tag="TAG_PAIR", wanted=c.text("a pair"), car=self._pattern(car), cdr=self._pattern(cdr))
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
    wanted = messages.wrong_arguments(who, fewest, most, NIL).removeprefix(f"{who} takes ").partition(", but got")[0]
    return {"who": c.text(who), "wanted": c.text(wanted), "owner": c.text(owner), "fewest": fewest, "most": most or 0}
