"""Reverse mode, from IR to IR.

    f(x) = exp (sin x)      becomes      save(x) = (y, with y = exp (sin x));  back(x, y, dy) = cos x * (y * dy)

One sweep goes over the statements from last to first. It emits the backward code, which at first names
the primal's variables freely; `residuals` then arranges for them to get there. Both halves are ordinary
IR, so either mode applies to them again.

A value that was never used must add nothing, though its partial be NaN. So each sensitivity is marked
`sure` when its value was used on every path to here, and only the others are multiplied under a guard.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from vlad.ir import nodes as ir
from vlad.ir.ad import residuals
from vlad.ir.ad.preaccumulate import Chains
from vlad.ir.analysis.activity import bits, chosen, sinks, sources
from vlad.ir.assumptions import unchecked
from vlad.ir.builder import Builder
from vlad.ir.parallel import Origins, picked_arrays, uses_arrays
from vlad.ir.partials import DIFFERENTIABLE, HIDE_UNUSED, add, along
from vlad.ir.passes.simplify import optimise
from vlad.ir.rewriter import Rewriter, inline, renamed_body
from vlad.ir.traversal import defined, free_variables, has_loop, reachable, reads_input, walk


@dataclass(slots=True)
class Adjoint:
    """`save` returns the results and then the residuals.

    `back` takes the items `kept` of the arguments and `save`'s results laid end to end, then the
    sensitivities of the seeded results. It returns those of the parameters in the mask `reached`. For those
    in `threaded` it also takes, last, the sensitivity so far: adding to an array must not cost its length.
    """

    save: ir.Function
    back: ir.Function
    kept: list[int]
    reached: int
    threaded: int = 0
    sure: int = 0


class Sensitivity(NamedTuple):
    operand: ir.Operand
    sure: bool


class NeedsItself(Exception):
    """A rule's transpose is needed to make that same transpose."""


def reverse(function: ir.Function, varied: int, seeded: int, sure: int) -> Adjoint:
    """Masks: the parameters whose sensitivities are wanted, the results that have one, and which of those are sure."""
    key = ("reverse", varied, seeded, sure)
    found: Adjoint | None = function.memo.get(key)
    if found is not None:
        if not found.back.finished and not _on_a_cycle(function):
            raise NeedsItself
        return found
    if function.rules:
        by_rule = function.memo[key] = _by_rule(function, function.rules.backward(varied), varied, seeded)
        return by_rule
    reaching = sinks(function)
    active = {v for v, mask in sources(function).items() if mask & varied and reaching.get(v, 0) & seeded << 1}
    parameters, results = function.parameters, function.body.results or ()
    inputs = [parameter for parameter in parameters if parameter in active]
    seeds = ir.fresh(ir.types_of(chosen(results, seeded)))
    save = ir.Function(f"{function.name}.save", parameters, (*ir.types_of(results), ir.REF), saves=True)
    back = ir.Function(f"{function.name}.back", (), ir.types_of(inputs))
    # A recursive call needs these signatures before the residuals are known, so they travel in one record.
    adjoint = Adjoint(save, back, [len(parameters) + len(results)], bits(p in active for p in parameters))
    threaded = {p: ir.Var(ir.REF) for p in inputs if p.type == ir.REF and uses_arrays(function)}
    adjoint.threaded = bits(p in threaded for p in parameters)
    cyclic = _on_a_cycle(function)
    function.memo[key] = given = adjoint
    save.quiet = function.quiet
    # Input cannot be read again, so what depends on it is saved after all.
    if function.recomputed and not reads_input(function):
        # No residual leaves it, so if it stays whole, the directions of a Hessian can go through it in lanes.
        again = ir.Function(f"{function.name}.again", (), back.result_types, never_inlined=has_loop(function))
        function.memo[key] = given = replace(adjoint, save=function, back=again, kept=list(range(len(parameters))))
        save.quiet = True

    sweep = _Sweep(active, _Ledger())
    sweep.ledger.own |= {parameter: Sensitivity(so_far, False) for parameter, so_far in threaded.items()}
    for result, seed, index in zip(chosen(results, seeded), seeds, chosen(range(len(results)), seeded), strict=True):
        sweep.accumulate(result, Sensitivity(seed, bool(sure >> index & 1)))
    statements = sweep.over(function.body.statements)
    totals = [sweep.ledger.total(parameter) for parameter in inputs]
    backward = ir.Block(sweep.code.statements, tuple([total.operand for total in totals]))

    at_hand = () if cyclic else (*parameters, *results)
    needed = free_variables(backward.statements, backward.results)
    direct = {operand: index for index, operand in enumerate(at_hand) if operand in needed}
    local = [variable for variable in (*parameters, *defined(statements)) if variable not in direct]
    handed = residuals.hand_over(statements, local, backward, boxed=cyclic, recompute=cyclic)
    first = len(parameters) + len(results)
    adjoint.kept = [*direct.values(), *range(first, first + len(handed))]
    if not cyclic:
        adjoint.sure = bits(sweep.ledger.total(parameter).sure for parameter in parameters)
    save.result_types = ir.types_of((*results, *handed))
    save.finish(ir.Block(statements, (*results, *handed)))
    back.parameters = (*[operand for operand in direct if type(operand) is ir.Var], *handed, *seeds, *threaded.values())
    back.finish(renamed_body(backward))
    if given is not adjoint:
        _join_halves(adjoint, given.back, (*seeds, *threaded.values()))
    return given


def _join_halves(adjoint: Adjoint, both: ir.Function, sensitivities: Sequence[ir.Var]) -> None:
    """Make `both` run `save` and then `back`, so that the residuals last no longer than one call."""
    code, args, changes = (
        Builder(),
        ir.fresh(ir.types_of(adjoint.save.parameters)),
        ir.fresh(ir.types_of(sensitivities)),
    )
    known = [*args, *code.call(adjoint.save, args)]
    totals = code.call(adjoint.back, [*[known[index] for index in adjoint.kept], *changes])
    both.parameters = (*args, *changes)
    both.finish(ir.Block(code.statements, tuple(totals)))


def _by_rule(function: ir.Function, rule: ir.Function, varied: int, seeded: int) -> Adjoint:
    known = ir.fresh((*ir.types_of(function.parameters), *(function.result_types or ())))
    results = known[len(function.parameters) :]
    seeds = {result: ir.Var(result.type) for result in chosen(results, seeded)}
    code = Builder()
    totals = code.call(rule, [*known, *[seeds.get(y) or ir.ZEROS[y.type] for y in results if y.type != ir.INT]])
    back = ir.Function(rule.name, (*known, *seeds.values()), rule.result_types).finish(
        ir.Block(code.statements, tuple(totals))
    )
    return Adjoint(
        function, back, list(range(len(known))), varied & bits(p.type != ir.INT for p in function.parameters)
    )


def _on_a_cycle(function: ir.Function) -> bool:
    """A rule that differentiates a recursion through itself may come back to any caller, so that counts too."""
    if "cyclic" not in function.memo:
        group = reachable(function)
        ends = {function, *[member for member in group if member.rules]}
        function.memo["cyclic"] = function.recursive or any(
            member in reachable(end) for member in group if member.recursive for end in ends & {*reachable(member)}
        )
    return bool(function.memo["cyclic"])


class _Ledger:
    """The sensitivity of each variable so far. An arm's ledger goes on from the one around it."""

    def __init__(self, outer: _Ledger | None = None) -> None:
        self.own: dict[ir.Operand, Sensitivity] = {}
        self.outer = outer

    def find(self, variable: ir.Operand) -> Sensitivity | None:
        return self.own.get(variable) or (self.outer.find(variable) if self.outer else None)

    def total(self, variable: ir.Operand) -> Sensitivity:
        return self.find(variable) or Sensitivity(ir.ZEROS[variable.type], False)


class _LoopLedger(_Ledger):
    """Gives a variable from outside the loop an accumulator, carried round it, on its first use."""

    def __init__(self, outside: dict[ir.Var, None]) -> None:
        super().__init__()
        self.outside = outside
        self.accumulators: dict[ir.Operand, ir.Var] = {}

    def find(self, variable: ir.Operand) -> Sensitivity | None:
        if variable not in self.own and variable in self.outside:
            accumulator = self.accumulators[variable] = ir.Var(variable.type)
            self.own[variable] = Sensitivity(accumulator, False)
        return self.own.get(variable)


class _Clearing(Rewriter):
    def __init__(self, code: Builder, puts: Sequence[ir.Op]) -> None:
        super().__init__(code)
        self.puts = puts

    def op(self, op: ir.Op) -> None:
        super().op(ir.Op(op.outs, (*op.args[:3], ir.ZERO), "update") if op in self.puts else op)


class _Sweep:
    def __init__(self, active: set[ir.Operand], ledger: _Ledger, picked: Iterable[ir.Operand] = ()) -> None:
        self.active = active
        # Arrays that run time picks in this same turn. An accumulator for one would cost its length.
        self.picked = set(picked)
        self.ledger = ledger
        self.code = Builder()

    def accumulate(self, variable: ir.Operand, change: Sensitivity) -> None:
        if variable in self.active and change.operand is not ir.ZEROS[variable.type]:
            before = self.ledger.find(variable)
            if before is not None:
                change = Sensitivity(add(self.code, before.operand, change.operand), before.sure or change.sure)
            self.ledger.own[variable] = change

    def take(self, variables: Sequence[ir.Var]) -> list[Sensitivity | None]:
        return [self.ledger.own.pop(variable, None) for variable in variables]

    def seed(self, operands: Sequence[ir.Operand] | None, changes: Sequence[Sensitivity | None]) -> None:
        for operand, change in zip(operands or (), changes, strict=False):
            if change is not None:
                self.accumulate(operand, change)

    def over(self, statements: Sequence[ir.Statement]) -> list[ir.Statement]:
        """Emit the backward code of these statements, and return their forward code."""
        self.picked.update(picked_arrays(statements))
        slopes = Builder()
        chains = Chains(slopes, self.active)
        for op in statements:
            if type(op) is ir.Op:
                slopes.know(op)
                self.picked.update(op.outs if op.name == "instantiate" and op.args[0] in self.picked else ())
                if op.outs[0] in self.active:
                    chains.extend(op, lambda operand: operand)
        forward = []
        for statement in reversed(statements):
            if type(statement) is ir.Loop:
                statement = self.parallel(statement) if statement.parallel else self.loop(statement)
            elif type(statement) is ir.Op and (link := chains.links.get(statement.outs[0])):
                if change := self.ledger.own.pop(statement.outs[0], None):
                    term = link.applied(self.code, change.operand, guard=not change.sure)
                    self.accumulate(link.source, Sensitivity(term, change.sure and not link.hides_unused))
            elif any(changes := self.take(statement.outs)):
                statement = self.pull_back(statement, changes)
            forward.append(statement)
        return forward[::-1] + slopes.statements

    def pull_back(self, statement: ir.Statement, changes: list[Sensitivity | None]) -> ir.Statement:
        match statement:
            case ir.If():
                return self.branch(statement, changes)
            case ir.Call():
                return self.call(statement, changes)
            case ir.Unbox():
                pairs = zip(statement.outs, changes, strict=True)
                fields = [c.operand if c else ir.ZEROS[out.type] for out, c in pairs if out.type != ir.INT]
                self.accumulate(statement.args[0], Sensitivity(self.code.box(fields), False))
            case ir.Box() if changes[0]:
                fields = [arg for arg in statement.args if arg.type != ir.INT]
                parts = self.code.unbox(changes[0].operand, ir.types_of(fields))
                self.seed(fields, [Sensitivity(part, False) for part in parts])
            case ir.Op() if changes[0]:
                self.op(statement, changes[0])
            case ir.Host() | ir.Loop() | ir.Box() | ir.Op():
                pass
        return statement

    def op(self, op: ir.Op, change: Sensitivity) -> None:
        if op.name == "load" or op.name in ir.UPDATES:
            self.cell(op, change.operand)
            return
        # A guard may be hiding an unused value, and a select leaves one unused.
        sure = change.sure and op.name not in HIDE_UNUSED
        for index in DIFFERENTIABLE[op.name]:
            if op.args[index] in self.active:
                term = along(self.code, op.name, list(op.args), op.outs[0], index, change.operand, not change.sure)
                self.accumulate(op.args[index], Sensitivity(term, sure))

    def cell(self, op: ir.Op, change: ir.Operand) -> None:
        """Reading a cell and adding to it are each other's transpose."""
        code, (array, index, size) = self.code, op.args[:3]
        if op.name == "load" and array in self.picked:
            alone = code.op("scatter_add", code.op("zeros", size), index, size, change)
            self.accumulate(array, Sensitivity(code.op("mark_sparse", alone), False))
            return
        if op.name == "load":
            so_far = code.op("instantiate", self.ledger.total(array).operand, size)
            self.ledger.own[array] = Sensitivity(code.op("scatter_add", so_far, index, size, change), False)
            return
        change = code.op("instantiate", change, size)
        if op.args[3] in self.active:
            self.accumulate(op.args[3], Sensitivity(code.op("load", change, index, size), False))
        if array in self.active:
            change = code.op("update", change, index, size, ir.ZERO) if op.name == "update" else change
            self.accumulate(array, Sensitivity(change, False))

    def call(self, call: ir.Call, changes: list[Sensitivity | None]) -> ir.Call:
        varied = bits(arg in self.active for arg in call.args)
        adjoint = reverse(call.function, varied, bits(changes), bits(change and change.sure for change in changes))
        if not adjoint.save.finished:
            adjoint.save.recursive = True
        outs = call.outs + ir.fresh((adjoint.save.result_types or ())[len(call.outs) :])
        known = (*call.args, *outs)
        args = [known[index] for index in adjoint.kept] + [change.operand for change in changes if change]
        for array in chosen(call.args, adjoint.threaded):
            args.append(self.ledger.total(array).operand)
            self.ledger.own[array] = Sensitivity(ir.NULL, False)
        reached = chosen(range(len(call.args)), adjoint.reached)
        for index, total in zip(reached, self.code.call(adjoint.back, args, call.trace), strict=True):
            self.accumulate(call.args[index], Sensitivity(total, bool(adjoint.sure >> index & 1)))
        return ir.Call(outs, call.args, adjoint.save, call.trace)

    def branch(self, branch: ir.If, changes: list[Sensitivity | None]) -> ir.If:
        arms = branch.yes, branch.no
        sweeps = [_Sweep(self.active, _Ledger(self.ledger), self.picked) for _ in arms]
        forward = []
        for arm, sweep in zip(arms, sweeps, strict=True):
            sweep.seed(arm.results, changes)
            forward.append(ir.Block(sweep.over(arm.statements), arm.results))
        touched = list(sweeps[0].ledger.own | sweeps[1].ledger.own)
        totals = [[sweep.ledger.total(variable) for variable in touched] for sweep in sweeps]
        backward = [
            ir.Block(sweep.code.statements, tuple([total.operand for total in row]))
            for sweep, row in zip(sweeps, totals, strict=True)
        ]
        slots = residuals.through_branch(forward, backward)
        outs = ir.fresh(ir.types_of(touched))
        self.code.append(ir.If(outs, branch.args, backward[0], backward[1]))
        for variable, out, yes, no in zip(touched, outs, *totals, strict=True):
            self.ledger.own[variable] = Sensitivity(out, yes.sure and no.sure)
        return ir.If(branch.outs + slots, branch.args, forward[0], forward[1])

    def parallel(self, loop: ir.Loop) -> ir.Loop:
        """The adjoint is another parallel loop, whose every turn computes again what it needs of the primal's."""
        changes = self.take(loop.outs)
        if not any(changes):
            return loop
        ledger = _LoopLedger({variable: None for variable in free_variables([loop]) if variable.type == ir.REF})
        turn = _Sweep(self.active, ledger)
        turn.seed(loop.body.results, changes)
        again = turn.over(unchecked(loop.body.statements))
        turn.take(loop.outs)
        totals = {variable: ledger.accumulators.get(variable) or ir.Var(ir.REAL) for variable in ledger.own}
        following = [
            change.operand if variable.type == ir.REF else turn.code.op("reduce_add", totals[variable], change.operand)
            for variable, change in ledger.own.items()
        ]
        starts = [self.ledger.total(variable).operand if variable.type == ir.REF else ir.ZERO for variable in totals]
        unread: list[ir.Statement] = [ir.Op((carried,), (ir.ZEROS[carried.type],), "copy") for carried in loop.outs[1:]]
        step = ir.Block([*unread, *again, *turn.code.statements], (*(loop.body.results or ())[:1], *following))
        backward = ir.Loop((loop.outs[0], *totals.values()), (ir.FALSE, *starts), loop.header, step, parallel=True)
        for variable, total in zip(totals, self.optimised(backward, backward.outs[1:]), strict=True):
            if variable.type == ir.REF:
                self.ledger.own[variable] = Sensitivity(total, False)
            else:
                self.accumulate(variable, Sensitivity(total, False))
        self.seed(loop.args, self.uncovered(loop, changes))
        return loop

    def uncovered(self, loop: ir.Loop, changes: list[Sensitivity | None]) -> list[Sensitivity | None]:
        """The cells that a loop of puts covers over get no sensitivity."""
        origins, changes = Origins(loop.body.statements), list(changes)
        ops = [op for op in walk(loop.body.statements) if type(op) is ir.Op and op.name == "update"]
        for place, change in enumerate(changes):
            if change and (puts := [op for op in ops if origins.of(op.args[0]) is loop.outs[place]]):
                starts = list(loop.args)
                starts[place] = self.code.op("instantiate", change.operand, puts[0].args[2])
                clearing = _Clearing(Builder(), puts)
                step = ir.Block(unchecked(loop.body.statements), loop.body.results)
                clearing.loop(ir.Loop(loop.outs, tuple(starts), loop.header, step, parallel=True))
                cleared = clearing.code.statements[-1]
                changes[place] = Sensitivity(self.optimised(cleared, cleared.outs[place : place + 1])[0], False)
        return changes

    def optimised(self, loop: ir.Statement, results: tuple[ir.Var, ...]) -> Sequence[ir.Operand]:
        """Emit a loop without its dead code, which would make residuals of all that the primal reads."""
        free = tuple(free_variables([loop]))
        function = ir.Function("turns", free, ir.types_of(results)).finish(renamed_body(ir.Block([loop], results)))
        return inline(self.code, ir.Call((), (), optimise(function)), free)

    def loop(self, loop: ir.Loop) -> ir.Loop:
        """The backward loop has the same form: its head undoes a head, and its step the step before that."""
        used_by_step = free_variables(loop.body.statements, loop.body.results)
        visible = [*loop.outs, *defined(loop.header.statements)]
        if not any(variable in self.ledger.own for variable in visible):
            return loop
        carried = [v for v in visible if v in self.active and (v in used_by_step or v in self.ledger.own)]
        starts = [
            change.operand if change else ir.ZEROS[v.type]
            for v, change in zip(carried, self.take(carried), strict=True)
        ]
        changes = ir.fresh(ir.types_of(carried))

        # The two sweeps share no builder: a primal's name means a different turn in each.
        ledger = _LoopLedger(free_variables([loop]))
        head = _Sweep(self.active, ledger)
        head.seed(carried, [Sensitivity(change, False) for change in changes])
        forward_head = head.over(loop.header.statements)
        at_entry = head.take(loop.outs)
        after_head = dict(ledger.own)
        step = _Sweep(self.active, ledger)
        step.seed(loop.body.results, at_entry)
        forward_step = step.over(loop.body.statements)
        following = [ledger.total(variable).operand for variable in (*carried, *ledger.accumulators)]

        backward = ir.Loop(
            (*changes, *ledger.accumulators.values()),
            (*starts, *[self.ledger.total(variable).operand for variable in ledger.accumulators]),
            ir.Block(head.code.statements, ()),
            ir.Block(step.code.statements, tuple(following)),
        )
        forward = ir.Loop(
            loop.outs, loop.args, ir.Block(forward_head, loop.header.results), ir.Block(forward_step, loop.body.results)
        )
        _link_turns(forward, backward)
        self.code.append(backward)
        for variable, accumulator in ledger.accumulators.items():
            total = after_head[variable].operand if variable in after_head else accumulator
            self.ledger.own[variable] = Sensitivity(total, self.ledger.total(variable).sure)
        self.seed(loop.args, at_entry)
        return forward


def _link_turns(forward: ir.Loop, backward: ir.Loop) -> None:
    """Make each forward step push a record of its turn, and each backward step pop one."""
    visible = [*forward.outs, *defined(forward.header.statements)]
    for_head = residuals.wanted(forward.header.statements, visible, backward.header, recompute=True)
    # The last head's residuals are still in scope. Each earlier head's come from the step after it.
    backward.outs += for_head
    backward.args += for_head
    backward.body.results = (*(backward.body.results or ()), *for_head)
    turn = forward.header.statements + forward.body.statements
    saved = residuals.wanted(turn, [*visible, *defined(forward.body.statements)], backward.body, recompute=True)

    link_type: ir.Type = ir.REF if saved else ir.INT
    link, pushed, left, popped, more = ir.fresh((link_type, link_type, link_type, link_type, ir.INT))
    if saved:
        fields = ir.in_field_order((*saved, link))
        push: ir.Statement = ir.Box((pushed,), fields)
        pop: ir.Statement = ir.Unbox(tuple([popped if field is link else field for field in fields]), (left,))
    else:
        push, pop = ir.Op((pushed,), (link, ir.TRUE), "iadd"), ir.Op((popped,), (left, ir.constant(ir.INT, -1)), "iadd")
    empty = ir.NULL if saved else ir.FALSE
    forward.outs += (link,)
    forward.args += (empty,)
    if forward.body.results is not None:
        forward.body.statements.append(push)
        forward.body.results += (pushed,)
    backward.outs += (left,)
    backward.args += (link,)
    backward.header = ir.Block([*backward.header.statements, ir.Op((more,), (left, empty), "ine")], (more,))
    backward.body = ir.Block([pop, *backward.body.statements], (*backward.body.results, popped))
