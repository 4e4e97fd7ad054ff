"""Takes the zero guards out of the arithmetic of derivatives, and checks afterwards that none was needed.

    a = %scale p dx;  b = %scale q a      becomes      a = p * dx;  b = q * a;  if b is not finite: redo both

A zero guard matters only where the plain product is NaN. Likewise dividing differs from multiplying by a shared
reciprocal, rounding aside, only where that is infinite. So a *speculative* value, one that is computed without its
guards, is right if it is finite. And sums and products keep a value not finite, so testing the last of a chain tests
them all. One test therefore covers a straight run of operations, and one after the last iteration covers a straight
loop, if no speculative value steers it.

The *careful* version is a cold function. It starts again from the same inputs, and so keeps no register busy.
This is the last pass: its output is not fit to be differentiated.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby

from vlad.ir import nodes as ir
from vlad.ir import ops
from vlad.ir.attributes import Attributes, Heat, Lanes
from vlad.ir.builder import Builder
from vlad.ir.folding import radicand
from vlad.ir.rewriter import Rewriter
from vlad.ir.traversal import defined, free_variables, needed_for, reachable, use_counts

_GUARDED = ops.having(ops.Trait.ZERO_GUARDED)
_PROPAGATING = ops.having(ops.Trait.PROPAGATES_NAN)
_QUOTIENTS = ops.having(ops.Trait.QUOTIENT)
_REPEATABLE = ops.having(ops.Memory.NONE, ops.Memory.INSPECT, ops.Memory.LOAD, ops.Memory.MAYBE_NEW_RECORD)
_FEWEST_GUARDS = 2


def elide_zero_guards(root: ir.Function) -> ir.Function:
    for function in reachable(root):
        if function.attributes.hot and not isinstance(function.attributes.schedule, Lanes):
            _Speculator(function).block(function.body, bool(function.attributes.loop_depth))
    return root


class _Unguarded(Rewriter):
    def op(self, op: ir.Op) -> None:
        code, args = self.code, self.get(op.args)
        if op.name in _GUARDED:
            result = code.op("d*", args[0], self.reciprocal(args[1]) if op.name in _QUOTIENTS else args[1])
        else:
            result = code.op(op.name, *args)
        self.renamed[op.outs[0]] = result

    def reciprocal(self, x: ir.Operand) -> ir.Operand:
        """1/√s is √s × 1/s, which needs no division if 1/s is at hand."""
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

    def block(self, block: ir.Block, in_loop: bool) -> None:
        statements: list[ir.Statement] = []
        for is_run, group in groupby(_reads_first(block.statements), _is_repeatable):
            if is_run and in_loop:
                statements += self.run([op for op in group if type(op) is ir.Op])
                continue
            for statement in group:
                whole = self.loop(statement) if isinstance(statement, ir.Loop) else None
                for inner in () if whole else statement.blocks:
                    self.block(inner, in_loop or isinstance(statement, ir.Loop))
                statements += whole or [statement]
        block.statements = statements

    def run(self, run: list[ir.Op]) -> Sequence[ir.Statement]:
        if sum(op.name in _GUARDED for op in run) < _FEWEST_GUARDS:
            return run
        speculative = _speculative(run, set())
        fast = _Unguarded(Builder())
        for op in run:
            if op.outs[0] not in speculative:
                fast.code.know(op)
                fast.code.append(op)
        fast.run([op for op in run if op.outs[0] in speculative])
        leaving = self.leaving([op.outs[0] for op in run if op.outs[0] in speculative], run)
        return self.checked(fast, fast.total(_to_test(run, set())), needed_for(run, leaving), leaving)

    def loop(self, original: ir.Loop) -> Sequence[ir.Statement] | None:
        """The whole loop without its guards, and one test after it. None if that would not be enough."""
        loop = original.sequential()
        iteration, following = loop.iteration, loop.body.results
        run = [op for op in iteration if type(op) is ir.Op]
        if following is None or not any(op.name in _GUARDED for op in run):
            return None
        straight = all(_is_repeatable(s) or isinstance(s, ir.Box | ir.Unbox) for s in iteration)
        if not straight or _speculative(loop.header.statements, set()):
            return None
        speculative: set[ir.Operand] = set()
        while len(speculative) < len(_speculative(iteration, speculative)):
            speculative = _speculative(iteration, speculative)
            speculative.update(
                [carried for carried, new in zip(loop.outs, following, strict=True) if new in speculative]
            )
        if not speculative.isdisjoint(loop.header.results or ()):
            return None

        # A set of carried reals is *sticky* if each feeds the next value of one of the set through sums and products.
        # Then a NaN in any of them lasts to the end of the loop, where one test finds it. This is the largest such set.
        sticky = [carried for carried in loop.outs if carried in speculative and carried.type == ir.REAL]
        while True:
            covered = _covered_by(
                run, [new for carried, new in zip(loop.outs, following, strict=True) if carried in sticky]
            )
            if covered.issuperset(sticky):
                break
            sticky = [carried for carried in sticky if carried in covered]
        # A guarded result that feeds none of those could be NaN unseen. So it is added to a new sticky variable.
        witness, steps = ir.Var(ir.REAL), list(loop.body.statements)
        latest = witness
        for value in _to_test(run, covered):
            steps.append(ir.Op((ir.Var(ir.REAL),), (latest, value), "d+"))
            latest = steps[-1].outs[0]
        fast = _Unguarded(Builder())
        fast.loop(
            ir.While((*loop.outs, witness), (*loop.args, ir.ZERO), loop.header, ir.Block(steps, (*following, latest)))
        )
        leaving = self.leaving(defined([original]), [original])
        return self.checked(fast, fast.total([*sticky, witness]), [original], leaving)

    def leaving(self, variables: Iterable[ir.Var], statements: Sequence[ir.Statement]) -> tuple[ir.Var, ...]:
        inside: Counter[ir.Operand] = use_counts(ir.Block(list(statements), ()))
        return tuple([variable for variable in variables if self.uses[variable] > inside[variable]])

    def checked(
        self, fast: _Unguarded, total: ir.Operand, careful: list[ir.Statement], leaving: tuple[ir.Var, ...]
    ) -> Sequence[ir.Statement]:
        # x − x is NaN just when x is not finite.
        difference = fast.code.op("-", total, total)
        failed = fast.code.op("%unordered", difference, difference)
        parameters = tuple(free_variables(careful))
        function = ir.Function(
            f"{self.function.name}.careful", parameters, ir.types_of(leaving), Attributes(heat=Heat.COLD)
        )
        outs = ir.fresh(ir.types_of(leaving))
        redo = ir.Block([ir.Call(outs, parameters, function.finish(ir.Block(careful, leaving)))], outs)
        return [*fast.code.statements, ir.If(leaving, (failed,), redo, ir.Block([], tuple(fast.get(leaving))))]


def _speculative(statements: Sequence[ir.Statement], given: set[ir.Operand]) -> set[ir.Operand]:
    """What depends on a guarded result, or on one of `given`."""
    speculative = set(given)
    for statement in statements:
        if (type(statement) is ir.Op and statement.name in _GUARDED) or not speculative.isdisjoint(statement.args):
            speculative.update(statement.outs)
    return speculative


def _propagated(op: ir.Op) -> Sequence[ir.Operand]:
    """The arguments that leave the result not finite if they are not."""
    return op.args if op.name in _PROPAGATING else op.args[:1] if op.name in _QUOTIENTS else ()


def _covered_by(run: Sequence[ir.Op], results: Iterable[ir.Operand]) -> set[ir.Operand]:
    """The values that make one of `results` not finite if they are not."""
    covered = set(results)
    for op in reversed(run):
        if op.outs[0] in covered:
            covered.update(_propagated(op))
    return covered


def _to_test(run: Sequence[ir.Op], covered: set[ir.Operand]) -> list[ir.Operand]:
    """A few values of which one is not finite if any guarded result is, those in `covered` aside."""
    suspects: dict[ir.Operand, bool] = {}  # each with whether it is passed on to a later one
    for op in run:
        carried = [arg for arg in _propagated(op) if arg in suspects]
        if (op.name in _GUARDED or carried) and op.outs[0] not in covered:
            suspects |= dict.fromkeys(carried, True)
            suspects[op.outs[0]] = False
    return [value for value, passed_on in suspects.items() if not passed_on]


def _is_repeatable(statement: ir.Statement) -> bool:
    """Whether it can be done twice, and moved among others of its kind."""
    return type(statement) is ir.Op and statement.name in _REPEATABLE


def _reads_first(statements: Sequence[ir.Statement]) -> list[ir.Statement]:
    """Records are read before the arithmetic and made after it, where that is possible, so that runs are long."""
    ordered: list[ir.Statement] = []
    run: list[ir.Statement] = []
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
            run.append(statement)
            pending.update(statement.outs)
        else:
            ordered += [*run, *boxes, statement]
            run, boxes, pending, boxed = [], [], set(), set()
    return [*ordered, *run, *boxes]
