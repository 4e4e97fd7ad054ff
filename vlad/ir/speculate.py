"""Takes the guards out of the arithmetic of derivatives, and checks afterwards that none was needed.

    a = %scale p dx;  b = %scale q a      becomes      a = p * dx;  b = q * a;  if b is not finite: redo both

A guard matters only where the plain product is NaN, and dividing differs from multiplying by a shared
reciprocal, rounding aside, only where that is infinite. Sums and products keep a value not finite. So one
test of what leaves a straight run of operations covers all that is inside it. The careful version is a
cold function, which starts again from the run's inputs and so keeps no register busy.

This is the last pass: its output is not fit to be differentiated.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from vlad.ir.builder import Builder
from vlad.ir.folding import radicand
from vlad.ir.nodes import (
    Block,
    Box,
    Call,
    Function,
    If,
    Op,
    Operand,
    Statement,
    Unbox,
    Var,
    blocks_of,
    free_variables,
    fresh,
    reachable,
    types_of,
    use_counts,
)

_GUARDED = frozenset({"%scale", "%ratio", "d/"})
_KEEPS_NON_FINITE = frozenset({"+", "-", "*", "d+", "d-", "d*", "%negate", "%square", "%scale"})
_FEWEST_GUARDS = 2


def speculate(root: Function) -> Function:
    """Changes, in place, the functions that `effort` chose."""
    for function in reachable(root):
        if function.tuned:
            _Speculator(function).block(function.body)
    return root


class _Speculator:
    def __init__(self, function: Function) -> None:
        self.function = function
        self.uses = use_counts(function.body)

    def block(self, block: Block) -> None:
        statements: list[Statement] = []
        for is_run, group in groupby(_reads_first(block.statements), lambda statement: type(statement) is Op):
            statements += self.run([op for op in group if type(op) is Op]) if is_run else group
        for statement in block.statements:
            for inner in blocks_of(statement):
                self.block(inner)
        block.statements = statements

    def run(self, ops: list[Op]) -> Sequence[Statement]:
        if sum(op.name in _GUARDED for op in ops) < _FEWEST_GUARDS:
            return ops
        hasty: dict[Operand, None] = {}
        for op in ops:
            if op.name in _GUARDED or any(arg in hasty for arg in op.args):
                hasty[op.outs[0]] = None
        inside = Counter([arg for op in ops for arg in op.args])
        leaving = tuple(
            [op.outs[0] for op in ops if op.outs[0] in hasty and self.uses[op.outs[0]] > inside[op.outs[0]]]
        )

        code = Builder()
        fast: dict[Operand, Operand] = {}
        for op in ops:
            if op.outs[0] not in hasty:
                code.know(op)
                code.append(op)
        for op in ops:
            if op.outs[0] in hasty:
                fast[op.outs[0]] = _unguarded(code, op.name, [fast.get(arg, arg) for arg in op.args])
        watched = _watched(ops)
        total = _balanced_sum(code, list({fast[variable]: None for variable in watched}))
        difference = code.op("-", total, total)
        failed = code.op("%unordered", difference, difference)

        careful = self.careful(ops, leaving)
        outs = fresh(types_of(leaving))
        redo = Block([Call(outs, careful.parameters, careful)], outs)
        keep = Block([], tuple([fast[variable] for variable in leaving]))
        return [*code.statements, If(leaving, (failed,), redo, keep)]

    def careful(self, ops: Sequence[Op], results: tuple[Var, ...]) -> Function:
        needed: set[Operand] = set(results)
        kept: list[Statement] = []
        for op in reversed(ops):
            if op.outs[0] in needed:
                kept.append(op)
                needed.update(op.args)
        body = Block(kept[::-1], results)
        parameters = tuple(free_variables(body.statements))
        return Function(f"{self.function.name}.careful", parameters, types_of(results), cold=True).finish(body)


def _reads_first(statements: Sequence[Statement]) -> list[Statement]:
    """Records are read before the arithmetic and made after it, where that is possible, so that runs are long."""
    ordered: list[Statement] = []
    ops: list[Statement] = []
    boxes: list[Statement] = []
    pending: set[Operand] = set()
    boxed: set[Operand] = set()
    for statement in statements:
        if type(statement) is Unbox and pending.isdisjoint(statement.args):
            ordered.append(statement)
        elif type(statement) is Box:
            boxes.append(statement)
            boxed.update(statement.outs)
            pending.update(statement.outs)
        elif type(statement) is Op and boxed.isdisjoint(statement.args):
            ops.append(statement)
            pending.update(statement.outs)
        else:
            ordered += [*ops, *boxes, statement]
            ops, boxes, pending, boxed = [], [], set(), set()
    return [*ordered, *ops, *boxes]


def _unguarded(code: Builder, name: str, args: list[Operand]) -> Operand:
    if name in ("%ratio", "d/"):
        return code.op("d*", args[0], _reciprocal(code, args[1]))
    return code.op("d*" if name == "%scale" else name, *args)


def _reciprocal(code: Builder, x: Operand) -> Operand:
    """That of a root comes without dividing, if that of its square is at hand."""
    square = radicand(code, x)
    inverse_square = code.recall(("%reciprocal", square))
    if inverse_square and not code.recall(("%reciprocal", x)):
        return code.op("d*", x, inverse_square)
    return code.op("%reciprocal", x)


def _watched(ops: Sequence[Op]) -> list[Operand]:
    """The fewest values of which one is not finite if any guarded result is."""
    suspect: dict[Operand, bool] = {}  # and whether a later one is sure to show it
    for op in ops:
        carriers = op.args if op.name in _KEEPS_NON_FINITE else op.args[:1] if op.name in ("/", *_GUARDED) else ()
        carried = [arg for arg in carriers if arg in suspect]
        if op.name in _GUARDED or carried:
            suspect |= dict.fromkeys(carried, True)
            suspect[op.outs[0]] = False
    return [variable for variable, shown in suspect.items() if not shown]


def _balanced_sum(code: Builder, terms: list[Operand]) -> Operand:
    half = len(terms) // 2
    return code.op("+", _balanced_sum(code, terms[:half]), _balanced_sum(code, terms[half:])) if half else terms[0]
