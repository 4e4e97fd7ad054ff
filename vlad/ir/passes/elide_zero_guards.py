"""Takes the guards out of the arithmetic of derivatives, and checks afterwards that none was needed.

    a = %scale p dx;  b = %scale q a      becomes      a = p * dx;  b = q * a;  if b is not finite: redo both

A guard matters only where the plain product is NaN, and dividing differs from multiplying by a shared
reciprocal, rounding aside, only where that is infinite. Sums and products keep a value not finite. So one
test of what leaves a straight run of operations covers all that is inside it; and for a straight loop whose
course the guards cannot change, one test after its last turn. The careful version is a cold function, which
starts again from the same inputs and so keeps no register busy.

This is the last pass: its output is not fit to be differentiated.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby

from vlad.ir import nodes as ir
from vlad.ir.analysis.uniformity import Lanes
from vlad.ir.builder import Builder
from vlad.ir.folding import radicand
from vlad.ir.rewriter import Rewriter
from vlad.ir.traversal import blocks_of, defined, free_variables, needed_for, reachable, use_counts

_GUARDED = frozenset({"%scale", "mul_or_zero", "%ratio", "d/"})
_KEEPS_NON_FINITE = frozenset({"+", "-", "*", "d+", "d-", "d*", "%negate", "%square", "%scale", "mul_or_zero"})
_ON_ARRAYS = ir.WRITES | ir.ALLOCATING - {"record_add", "densify"} | {"trim"}
_FEWEST_GUARDS = 2


def speculate(root: ir.Function) -> ir.Function:
    """Changes, in place, the functions that `effort` chose."""
    for function in reachable(root):
        if function.tuned and not isinstance(function.kernel, Lanes):
            _Speculator(function).block(function.body, bool(function.repeated))
    return root


class _Unguarded(Rewriter):
    def op(self, op: ir.Op) -> None:
        code, args = self.code, self.get(op.args)
        if op.name in ("%ratio", "d/"):
            self.renamed[op.outs[0]] = code.op("d*", args[0], self.reciprocal(args[1]))
        else:
            self.renamed[op.outs[0]] = code.op("d*" if op.name in ("%scale", "mul_or_zero") else op.name, *args)

    def reciprocal(self, x: ir.Operand) -> ir.Operand:
        """That of a root comes without dividing, if that of its square is at hand."""
        code = self.code
        inverse_square = code.recall(("%reciprocal", radicand(code, x)))
        if inverse_square and not code.recall(("%reciprocal", x)):
            return code.op("d*", x, inverse_square)
        return code.op("%reciprocal", x)

    def total(self, values: Sequence[ir.Operand]) -> ir.Operand:
        if len(values) < 2:
            return self.get(values)[0] if values else ir.ZERO
        half = len(values) // 2
        return self.code.op("d+", self.total(values[:half]), self.total(values[half:]))


class _Speculator:
    def __init__(self, function: ir.Function) -> None:
        self.function = function
        self.uses = use_counts(function.body)

    def block(self, block: ir.Block, repeated: bool) -> None:
        statements: list[ir.Statement] = []
        for is_run, group in groupby(_reads_first(block.statements), _is_repeatable):
            if is_run and repeated:
                statements += self.run([op for op in group if type(op) is ir.Op])
                continue
            for statement in group:
                whole = self.loop(statement) if type(statement) is ir.Loop else None
                for inner in () if whole else blocks_of(statement):
                    self.block(inner, repeated or type(statement) is ir.Loop)
                statements += whole or [statement]
        block.statements = statements

    def run(self, ops: list[ir.Op]) -> Sequence[ir.Statement]:
        if sum(op.name in _GUARDED for op in ops) < _FEWEST_GUARDS:
            return ops
        hasty = _hasty(ops, set())
        fast = _Unguarded(Builder())
        for op in ops:
            if op.outs[0] not in hasty:
                fast.code.know(op)
                fast.code.append(op)
        fast.run([op for op in ops if op.outs[0] in hasty])
        leaving = self.leaving([op.outs[0] for op in ops if op.outs[0] in hasty], ops)
        return self.checked(fast, fast.total(_watched(ops, set())), needed_for(ops, leaving), leaving)

    def loop(self, loop: ir.Loop) -> Sequence[ir.Statement] | None:
        turn, following = loop.header.statements + loop.body.statements, loop.body.results
        ops = [op for op in turn if type(op) is ir.Op]
        if following is None or not any(op.name in _GUARDED for op in ops):
            return None
        straight = all(_is_repeatable(s) or isinstance(s, ir.Box | ir.Unbox) for s in turn)
        if not straight or _hasty(loop.header.statements, set()):
            return None
        hasty: set[ir.Operand] = set()
        while len(hasty) < len(_hasty(turn, hasty)):
            hasty = _hasty(turn, hasty)
            hasty.update([carried for carried, new in zip(loop.outs, following, strict=True) if new in hasty])
        if not hasty.isdisjoint(loop.header.results or ()):
            return None

        # Once one of these is not finite, one of them is so on every later turn.
        lasting = [carried for carried in loop.outs if carried in hasty and carried.type == ir.REAL]
        while True:
            shown = _shown(ops, [new for carried, new in zip(loop.outs, following, strict=True) if carried in lasting])
            if shown.issuperset(lasting):
                break
            lasting = [carried for carried in lasting if carried in shown]
        # What they would not show is added to one more that does.
        tally, steps = ir.Var(ir.REAL), list(loop.body.statements)
        latest = tally
        for value in _watched(ops, shown):
            steps.append(ir.Op((ir.Var(ir.REAL),), (latest, value), "d+"))
            latest = steps[-1].outs[0]
        fast = _Unguarded(Builder())
        fast.loop(
            ir.Loop((*loop.outs, tally), (*loop.args, ir.ZERO), loop.header, ir.Block(steps, (*following, latest)))
        )
        leaving = self.leaving(defined([loop]), [loop])
        return self.checked(fast, fast.total([*lasting, tally]), [loop], leaving)

    def leaving(self, variables: Iterable[ir.Var], statements: Sequence[ir.Statement]) -> tuple[ir.Var, ...]:
        inside: Counter[ir.Operand] = use_counts(ir.Block(list(statements), ()))
        return tuple([variable for variable in variables if self.uses[variable] > inside[variable]])

    def checked(
        self, fast: _Unguarded, total: ir.Operand, careful: list[ir.Statement], leaving: tuple[ir.Var, ...]
    ) -> Sequence[ir.Statement]:
        difference = fast.code.op("-", total, total)
        failed = fast.code.op("%unordered", difference, difference)
        parameters = tuple(free_variables(careful))
        function = ir.Function(f"{self.function.name}.careful", parameters, ir.types_of(leaving), cold=True)
        outs = ir.fresh(ir.types_of(leaving))
        redo = ir.Block([ir.Call(outs, parameters, function.finish(ir.Block(careful, leaving)))], outs)
        return [*fast.code.statements, ir.If(leaving, (failed,), redo, ir.Block([], tuple(fast.get(leaving))))]


def _hasty(statements: Sequence[ir.Statement], given: set[ir.Operand]) -> set[ir.Operand]:
    """What depends on a guarded result, or on one of `given`."""
    hasty = set(given)
    for statement in statements:
        if (type(statement) is ir.Op and statement.name in _GUARDED) or not hasty.isdisjoint(statement.args):
            hasty.update(statement.outs)
    return hasty


def _carriers(op: ir.Op) -> Sequence[ir.Operand]:
    """The arguments that leave the result not finite if they are not."""
    return op.args if op.name in _KEEPS_NON_FINITE else op.args[:1] if op.name in ("/", *_GUARDED) else ()


def _shown(ops: Sequence[ir.Op], results: Iterable[ir.Operand]) -> set[ir.Operand]:
    """The values that make one of `results` not finite if they are not."""
    shown = set(results)
    for op in reversed(ops):
        if op.outs[0] in shown:
            shown.update(_carriers(op))
    return shown


def _watched(ops: Sequence[ir.Op], shown: set[ir.Operand]) -> list[ir.Operand]:
    """A few values of which one is not finite if any guarded result is, those in `shown` aside."""
    suspects: dict[ir.Operand, bool] = {}  # each with whether a later one is sure to show it
    for op in ops:
        carried = [arg for arg in _carriers(op) if arg in suspects]
        if (op.name in _GUARDED or carried) and op.outs[0] not in shown:
            suspects |= dict.fromkeys(carried, True)
            suspects[op.outs[0]] = False
    return [value for value, covered in suspects.items() if not covered]


def _is_repeatable(statement: ir.Statement) -> bool:
    """Whether it can be done twice, and moved among others of its kind."""
    return type(statement) is ir.Op and statement.name not in _ON_ARRAYS


def _reads_first(statements: Sequence[ir.Statement]) -> list[ir.Statement]:
    """Records are read before the arithmetic and made after it, where that is possible, so that runs are long."""
    ordered: list[ir.Statement] = []
    ops: list[ir.Statement] = []
    boxes: list[ir.Statement] = []
    pending: set[ir.Operand] = set()
    boxed: set[ir.Operand] = set()
    for statement in statements:
        if type(statement) is ir.Unbox and pending.isdisjoint(statement.args):
            ordered.append(statement)
        elif type(statement) is ir.Box:
            boxes.append(statement)
            boxed.update(statement.outs)
            pending.update(statement.outs)
        elif _is_repeatable(statement) and boxed.isdisjoint(statement.args):
            ops.append(statement)
            pending.update(statement.outs)
        else:
            ordered += [*ops, *boxes, statement]
            ops, boxes, pending, boxed = [], [], set(), set()
    return [*ordered, *ops, *boxes]
