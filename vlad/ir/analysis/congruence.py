"""Finds the variables of a loop that are equal on every iteration, by optimistic value numbering.

Nested transforms make many: the two mixed tangents of a second derivative, or two tapes of the same values. All that
start equal are first taken to stay so, and a class is then split wherever an iteration tells its members apart
(Alpern, Wegman and Zadeck, "Detecting equality of variables in programs").
"""

from __future__ import annotations

from collections.abc import Hashable

from vlad.ir import nodes as ir
from vlad.ir import ops

_COMMUTATIVE = ops.having(ops.Trait.COMMUTATIVE)


def congruent(loop: ir.Loop, carried: list[ir.Var]) -> dict[ir.Var, ir.Var]:
    """For each of `carried` that always equals an earlier one, that one."""
    starts = dict(zip(loop.outs, loop.starts, strict=True))
    following = dict(zip(loop.outs, loop.body.results or loop.outs, strict=True))
    leaders = _leaders({variable: starts[variable] for variable in carried})
    while len(set(leaders.values())) < len(leaders):
        same = _value_numbers(loop, leaders)
        refined = _leaders({v: (leaders[v], same.get(following[v], following[v])) for v in carried})
        if refined == leaders:
            break
        leaders = refined
    return {variable: leader for variable, leader in leaders.items() if variable is not leader}


def _leaders(keys: dict[ir.Var, Hashable]) -> dict[ir.Var, ir.Var]:
    first: dict[Hashable, ir.Var] = {}
    return {variable: first.setdefault(key, variable) for variable, key in keys.items()}


def _value_numbers(loop: ir.Loop, leaders: dict[ir.Var, ir.Var]) -> dict[ir.Operand, ir.Operand]:
    same: dict[ir.Operand, ir.Operand] = {**leaders}  # type: ignore[dict-item]
    seen: dict[Hashable, tuple[ir.Var, ...]] = {}
    for statement in loop.iteration:
        if isinstance(statement, ir.Op | ir.Box | ir.Unbox):
            name = statement.name if isinstance(statement, ir.Op) else (type(statement), len(statement.outs))
            args = [same.get(arg, arg) for arg in statement.args]
            key: tuple[object, ...] = name, *(sorted(args, key=id) if name in _COMMUTATIVE else args)
            same.update(zip(statement.outs, seen.setdefault(key, statement.outs), strict=True))
    return same
