"""Reverse mode, from IR to IR.

    f(x) = exp (sin x)      becomes      save(x) = (y, with y = exp (sin x));  back(x, y, dy) = cos x * (y * dy)

One sweep goes over the statements from last to first, and keeps the sensitivity so far of each active variable. It
emits the backward code, which at first names the primal's variables freely; `residuals` then arranges for their values
to get there. Both halves are ordinary IR, so either mode applies to them again.

In careful derivatives a sensitivity that nothing has added to is *absent*: see `ir.partials`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias, assert_never

from vlad.ir import nodes as ir
from vlad.ir.ad import residuals
from vlad.ir.ad.loop_slopes import loop_slopes
from vlad.ir.ad.preaccumulate import Preaccumulator
from vlad.ir.ad.saving import Demand, with_saving
from vlad.ir.ad.summing_loops import as_parallel, has_fixed_reads
from vlad.ir.ad.symmetry import by_symmetry, marker_of
from vlad.ir.analysis.activity import active_variables, bits, chosen
from vlad.ir.assumptions import unchecked
from vlad.ir.attributes import Attributes, Gradient
from vlad.ir.builder import Builder
from vlad.ir.caches import Cache, cached
from vlad.ir.ops import OPS, Rule
from vlad.ir.parallel import Origins, is_short, picked_arrays, updated_arrays, uses_arrays
from vlad.ir.partials import ChainRule, not_differentiable
from vlad.ir.rewriter import Rewriter, inline, renamed_body
from vlad.ir.tabulation import is_costly
from vlad.ir.traversal import defined, free_variables, has_loop, reachable, reads_input, walk

# Gives a function with the same parameters and results, and no dead code.
Simplify: TypeAlias = Callable[[ir.Function], ir.Function]


@dataclass(slots=True)
class Adjoint:
    """`save` returns the function's results and then the residuals.

    `back` takes three groups of arguments. First the primal values that it needs: `inputs` has their places among
    the arguments and the results of `save`, laid end to end. Then the sensitivities of the seeded results. Last, for
    each parameter in the mask `threaded`, the sensitivity so far, since adding to an array must not cost its length.
    It returns the sensitivities of the parameters in the mask `reached`.
    """

    save: ir.Function
    back: ir.Function
    inputs: list[int]
    reached: int
    threaded: int = 0


class Mode(NamedTuple):
    simplify: Simplify
    careful: bool = False
    may_fail: bool = False  # whether a parallel loop may hold a check

    @property
    def chain(self) -> ChainRule:
        return ChainRule(self.careful, backward=True)


class NeedsItself(Exception):
    """A rule's transpose is needed to make that same transpose."""


_ADJOINTS = Cache[Adjoint]()


def reverse(function: ir.Function, varied: int, seeded: int, mode: Mode) -> Adjoint:
    """Masks: the parameters whose sensitivities are wanted, and the results that have one."""
    made, key = _ADJOINTS.of(function), (varied, seeded, mode.careful, mode.may_fail)
    if key in made:
        if not made[key].back.finished and not _on_a_cycle(function):
            raise NeedsItself
        return made[key]
    if rules := function.attributes.rules:
        made[key] = _by_rule(function, rules.backward(varied), varied, seeded, mode.chain)
        return made[key]
    active = active_variables(function, varied, seeded)
    parameters, results = function.parameters, function.body.results or ()
    wanted = [parameter for parameter in parameters if parameter in active]
    seeds = ir.fresh(ir.types_of(chosen(results, seeded)))
    # Input cannot be read again, so a checkpoint that reads saves its residuals after all.
    recomputes = function.attributes.checkpointed and not reads_input(function)
    attributes = Attributes(saves_residuals=True, muted=recomputes or function.attributes.muted)
    save = ir.Function(f"{function.name}.save", parameters, (*ir.types_of(results), ir.REF), attributes)
    back = ir.Function(f"{function.name}.back", (), ir.types_of(wanted))
    # A recursive call needs these signatures before the residuals are known, so on a cycle they travel in one box.
    adjoint = Adjoint(save, back, [len(parameters) + len(results)], bits(p in active for p in parameters))
    threaded = {p: ir.Var(ir.REF) for p in wanted if p.type == ir.REF and uses_arrays(function)}
    adjoint.threaded = bits(p in threaded for p in parameters)
    cyclic = _on_a_cycle(function)
    made[key] = adjoint
    if recomputes:
        # No residual leaves it, so if it stays whole, the directions of a Hessian can go through it in lanes.
        again = ir.Function(f"{function.name}.again", (), back.result_types, Attributes(noinline=has_loop(function)))
        made[key] = replace(adjoint, save=function, back=again, inputs=list(range(len(parameters))))

    sweep = _Sweep(active, mode, _Sensitivities())
    sweep.so_far.own |= threaded.items()
    sweep.seed(chosen(results, seeded), seeds)
    # An array that is returned is likely to be read. A real is more often a loss, of which only the slopes are wanted.
    statements = sweep.over(function.body.statements, [result for result in results if result.type == ir.REF])
    backward = ir.Block(sweep.code.statements, tuple(map(sweep.total, wanted)))

    # The caller has the arguments and the results anyway, so those are not saved a second time.
    at_hand = () if cyclic else (*parameters, *results)
    needed = free_variables(backward.statements, backward.results)
    direct = {operand: index for index, operand in enumerate(at_hand) if operand in needed}
    local = [variable for variable in (*parameters, *defined(statements)) if variable not in direct]
    handed = residuals.hand_over(statements, local, backward, boxed=cyclic, recompute=cyclic)
    first = len(parameters) + len(results)
    adjoint.inputs = [*direct.values(), *range(first, first + len(handed))]
    save.result_types = ir.types_of((*results, *handed))
    save.finish(ir.Block(statements, (*results, *handed)))
    back.parameters = (*[x for x in direct if type(x) is ir.Var], *handed, *seeds, *threaded.values())
    back.finish(renamed_body(backward))
    if recomputes:
        _join_halves(adjoint, made[key].back, (*seeds, *threaded.values()))
    return made[key]


def _join_halves(adjoint: Adjoint, both: ir.Function, sensitivities: Sequence[ir.Var]) -> None:
    """Make `both` run `save` and then `back`, so that the residuals last no longer than one call."""
    code, args, changes = (
        Builder(),
        ir.fresh(ir.types_of(adjoint.save.parameters)),
        ir.fresh(ir.types_of(sensitivities)),
    )
    known = [*args, *code.call(adjoint.save, args)]
    totals = code.call(adjoint.back, [*[known[index] for index in adjoint.inputs], *changes])
    both.parameters = (*args, *changes)
    both.finish(ir.Block(code.statements, tuple(totals)))


def gradient_marker(adjoint: Adjoint) -> ir.Function:
    """For an adjoint whose sensitivities are all reals: see `symmetry`."""
    both = ir.Function(f"{adjoint.back.name}.whole", (), adjoint.back.result_types)
    _join_halves(adjoint, both, adjoint.back.parameters[len(adjoint.inputs) :])
    return marker_of(Gradient(both, adjoint.reached))


def _by_rule(function: ir.Function, rule: ir.Function, varied: int, seeded: int, chain: ChainRule) -> Adjoint:
    known = ir.fresh((*ir.types_of(function.parameters), *(function.result_types or ())))
    results = known[len(function.parameters) :]
    seeds = {result: ir.Var(result.type) for result in chosen(results, seeded)}
    code = Builder()
    totals = code.call(rule, [*known, *[seeds.get(y) or chain.zero(y.type) for y in results if y.type != ir.INT]])
    back = ir.Function(rule.name, (*known, *seeds.values()), rule.result_types)
    back.finish(ir.Block(code.statements, tuple(totals)))
    reached = varied & bits(p.type != ir.INT for p in function.parameters)
    return Adjoint(function, back, list(range(len(known))), reached)


@cached
def _on_a_cycle(function: ir.Function) -> bool:
    """A rule that differentiates a recursion through itself may come back to any caller, so that counts too."""
    group = reachable(function)
    ends = {function, *[member for member in group if member.attributes.rules]}
    return function.recursive or any(
        member in reachable(end) for member in group if member.recursive for end in ends & {*reachable(member)}
    )


class _Sensitivities:
    """The sensitivity of each variable so far. Those of an arm go on from those around the branch."""

    def __init__(self, outer: _Sensitivities | None = None) -> None:
        self.own: dict[ir.Operand, ir.Operand] = {}
        self.outer = outer

    def find(self, variable: ir.Operand) -> ir.Operand | None:
        return self.own.get(variable) or (self.outer.find(variable) if self.outer else None)


class _LoopSensitivities(_Sensitivities):
    """Gives a variable from outside the loop an accumulator, carried round the backward loop, on its first use."""

    def __init__(self, outside: dict[ir.Var, None]) -> None:
        super().__init__()
        self.outside = outside
        self.accumulators: dict[ir.Operand, ir.Var] = {}

    def find(self, variable: ir.Operand) -> ir.Operand | None:
        if variable not in self.own and variable in self.outside:
            accumulator = self.accumulators[variable] = ir.Var(variable.type)
            self.own[variable] = accumulator
        return self.own.get(variable)


class _Clearing(Rewriter):
    """Copies a loop, with a zero as the value of each of these updates."""

    def __init__(self, code: Builder, updates: Sequence[ir.Op], zero: ir.Operand) -> None:
        super().__init__(code)
        self.zero = zero
        self.updates = updates

    def op(self, op: ir.Op) -> None:
        super().op(ir.Op(op.outs, (*op.args[:3], self.zero), "update") if op in self.updates else op)


class _Sweep:
    def __init__(
        self, active: set[ir.Operand], mode: Mode, so_far: _Sensitivities, picked: Iterable[ir.Operand] = ()
    ) -> None:
        self.active = active
        self.mode, self.chain = mode, mode.chain
        self.so_far = so_far
        # Arrays that run time picks in this same iteration. An accumulator for one would cost its length.
        self.picked = set(picked)
        # Arrays that a loop around here updates. To keep one for the backward code would cost a copy.
        self.overwritten: set[ir.Operand] = set()
        self.in_parallel = False
        self.repeats = False  # whether the nearest loop around here is sequential
        self.code = Builder()

    def inner(self, so_far: _Sensitivities, picked: Iterable[ir.Operand] = ()) -> _Sweep:
        sweep = _Sweep(self.active, self.mode, so_far, picked)
        sweep.overwritten, sweep.in_parallel, sweep.repeats = self.overwritten, self.in_parallel, self.repeats
        return sweep

    def total(self, variable: ir.Operand, so_far: _Sensitivities | None = None) -> ir.Operand:
        return (so_far or self.so_far).find(variable) or self.chain.zero(variable.type)

    def accumulate(self, variable: ir.Operand, change: ir.Operand) -> None:
        if variable in self.active and change is not self.chain.zero(variable.type):
            before = self.so_far.find(variable)
            self.so_far.own[variable] = self.chain.add(self.code, before, change) if before else change

    def take(self, variables: Sequence[ir.Var]) -> list[ir.Operand | None]:
        """At their definition, where nothing more can be added to them."""
        return [self.so_far.own.pop(variable, None) for variable in variables]

    def seed(self, operands: Sequence[ir.Operand] | None, changes: Sequence[ir.Operand | None]) -> None:
        for operand, change in zip(operands or (), changes, strict=False):
            if change is not None:
                self.accumulate(operand, change)

    def over(self, statements: Sequence[ir.Statement], wanted: Sequence[ir.Operand] = ()) -> list[ir.Statement]:
        """Emit the backward code of these statements, and return their forward code. Other code reads `wanted`."""
        self.picked.update(picked_arrays(statements))
        slopes = Builder()
        preaccumulator = Preaccumulator(slopes, () if self.mode.careful else self.active)
        for op in statements:
            if type(op) is ir.Op:
                slopes.know(op)
                self.picked.update(op.outs if op.name == "instantiate" and op.args[0] in self.picked else ())
                if op.outs[0] in self.active:
                    preaccumulator.extend(op, lambda operand: operand)
        forward: list[ir.Statement] = []
        has_loops = any(type(s) is ir.Parallel for s in walk(statements))
        demand = Demand(wanted, slopes.statements) if has_loops else None
        for statement in reversed(statements):
            must_run = bool(demand and demand.reaches(statement, self.code.statements))
            new = [statement]
            if type(statement) is ir.While and (untaped := self.by_slopes(statement) or self.as_a_sum(statement)):
                new = untaped
            elif type(statement) is ir.While or (type(statement) is ir.Parallel and self.saves_reads(statement)):
                new = [self.sequential_loop(statement.sequential())]
            elif type(statement) is ir.Op and (link := preaccumulator.links.get(statement.outs[0])):
                if change := self.so_far.own.pop(statement.outs[0], None):
                    self.accumulate(link.source, link.applied(self.code, change))
            elif any(changes := self.take(statement.outs)):
                new = self.pull_back(statement, changes, must_run)
            forward += reversed(new)
        return forward[::-1] + slopes.statements

    def pull_back(
        self,
        s: ir.Op | ir.Box | ir.Unbox | ir.If | ir.Parallel | ir.Call | ir.Host,
        changes: list[ir.Operand | None],
        must_run: bool,
    ) -> list[ir.Statement]:
        """At least one of the statement's results has a sensitivity. If it `must_run` anyway, it may save its work."""
        given = [change or self.chain.zero(out.type) for out, change in zip(s.outs, changes, strict=True)]
        match s:
            case ir.Op():
                self.op(s, given[0])
            case ir.If():
                return [self.branch(s, changes, must_run)]
            case ir.Call():
                return [self.call(s, changes)]
            case ir.Parallel():
                return (must_run and self.ahead_of_its_seed(s, changes)) or self.parallel_loop(s, changes, must_run)
            case ir.Unbox():
                self.accumulate(s.args[0], self.code.box([change for change in given if change.type != ir.INT]))
            case ir.Box():
                fields = [arg for arg in s.args if arg.type != ir.INT]
                self.seed(fields, self.chain.unboxed(self.code, given[0], ir.types_of(fields)))
            case ir.Host():
                pass  # what is read is a constant
            case _:
                assert_never(s)
        return [s]

    def op(self, op: ir.Op, change: ir.Operand) -> None:
        code, (rule, places, scalar) = self.code, OPS[op.name].derivative
        active = [place for place in places if op.args[place] in self.active]
        match rule:
            case Rule.PARTIALS:
                assert scalar is not None
                for place in active:
                    self.accumulate(op.args[place], self.chain.along(code, scalar, op.args, op.outs[0], place, change))
            case Rule.IDENTITY | Rule.MARKER | Rule.SUM:
                for place in active:
                    self.accumulate(op.args[place], change)
            case Rule.SELECT:
                for place in active:
                    arms = [change if arm == place else self.chain.zero(change.type) for arm in places]
                    self.accumulate(op.args[place], code.op("select", op.args[0], *arms))
            case Rule.LOAD:
                self.load(op, change)
            case Rule.UPDATE:
                self.update(op, change)
            case Rule.ZERO | Rule.NEVER:
                raise not_differentiable(op)
            case _:
                assert_never(rule)

    def load(self, op: ir.Op, change: ir.Operand) -> None:
        """The transpose of reading an element is adding to it: directly, if the sensitivity is written out anyway."""
        code, (array, index, size) = self.code, op.args
        if array in self.picked and not code.never_null(self.total(array)):
            alone = code.op("scatter_add", code.op("zeros", size), index, size, change)
            self.accumulate(array, code.op("mark_sparse", alone))
        else:
            before = code.op("instantiate", self.total(array), size)
            self.so_far.own[array] = code.op("scatter_add", before, index, size, change)

    def update(self, op: ir.Op, change: ir.Operand) -> None:
        """The real gets its element's sensitivity. The old array gets all of it, less a replaced element's."""
        code, (array, index, size, real) = self.code, op.args
        change = code.op("instantiate", change, size)
        if real in self.active:
            self.accumulate(real, code.op("load", change, index, size))
        if array in self.active:
            change = code.op("update", change, index, size, self.chain.zero(ir.REAL)) if op.name == "update" else change
            self.accumulate(array, change)

    def call(self, call: ir.Call, changes: list[ir.Operand | None]) -> ir.Call:
        if (shares := by_symmetry(self.code, call, changes, self.active, self.mode.simplify)) is not None:
            for arg, share in shares:
                self.accumulate(arg, share)
            return call
        varied = bits(arg in self.active for arg in call.args)
        adjoint = reverse(call.function, varied, bits(changes), self.mode)
        if not adjoint.save.finished:
            adjoint.save.recursive = True
        outs = call.outs + ir.fresh((adjoint.save.result_types or ())[len(call.outs) :])
        known = (*call.args, *outs)
        args = [known[index] for index in adjoint.inputs] + [change for change in changes if change]
        for array in chosen(call.args, adjoint.threaded):
            args.append(self.total(array))
            self.so_far.own[array] = ir.NULL
        reached = chosen(range(len(call.args)), adjoint.reached)
        for index, total in zip(reached, self.code.call(adjoint.back, args, call.trace), strict=True):
            self.accumulate(call.args[index], total)
        return ir.Call(outs, call.args, adjoint.save, call.trace)

    def branch(self, branch: ir.If, changes: list[ir.Operand | None], must_run: bool) -> ir.If:
        """The backward code branches on the same test, and gives the new sensitivity of all that either arm adds to."""
        sweeps = [self.inner(_Sensitivities(self.so_far), self.picked) for _ in branch.blocks]
        forward = []
        for arm, sweep in zip(branch.blocks, sweeps, strict=True):
            sweep.seed(arm.results, changes)
            forward.append(ir.Block(sweep.over(arm.statements, (must_run and arm.results) or ()), arm.results))
        touched = list(sweeps[0].so_far.own | sweeps[1].so_far.own)
        totals = [tuple(map(sweep.total, touched)) for sweep in sweeps]
        backward = [ir.Block(sweep.code.statements, own) for sweep, own in zip(sweeps, totals, strict=True)]
        slots = residuals.through_branch(forward, backward)
        outs = ir.fresh(ir.types_of(touched))
        self.code.append(ir.If(outs, branch.args, backward[0], backward[1]))
        self.so_far.own.update(zip(touched, outs, strict=True))
        return ir.If(branch.outs + slots, branch.args, forward[0], forward[1])

    def saves_reads(self, loop: ir.Parallel) -> bool:
        """Whether to run it in order and save what it reads, since to read that again would keep a whole array."""
        if not self.overwritten or not all(is_short(s) for s in walk([loop]) if isinstance(s, ir.Loop)):
            return False
        changes = [self.so_far.own.get(out) for out in loop.outs]
        if not any(changes) or self.overwritten.isdisjoint(free_variables(loop.body.statements)):
            return False
        trial = self.inner(_Sensitivities(self.so_far), self.picked)
        trial.parallel_loop(loop, changes, saves=False)
        return not self.overwritten.isdisjoint(free_variables(trial.code.statements))

    def parallel_loop(self, loop: ir.Parallel, changes: list[ir.Operand | None], saves: bool) -> list[ir.Statement]:
        """The adjoint is another parallel loop. If it `saves`, the forward code keeps what is costly: see `saving`.

        An iteration only adds to what the loop carries, or writes its own elements, so the sensitivity of a carried
        variable is the same on every iteration: the one that it has after the loop. For s = Σ f(a, i),

            ā += Σ ∂f/∂a(a, i) · s̄

        So each backward iteration computes its primal's values again, seeds the body's results with those fixed
        sensitivities, and adds its share to each variable from outside: to an array through an accumulator that the
        loop carries, and to a real through a reduction.
        """
        backward, variables = self.backward_loop(loop, changes)
        adjoint = self.simplified([backward], backward.outs[1:])
        forward: list[ir.Statement] = [loop]
        if saves:
            forward, loading = with_saving(loop, adjoint.statements, self.repeats)
            adjoint = adjoint if loading is adjoint.statements else self.simplified(loading, adjoint.results or ())
        for variable, total in zip(variables, self.spliced(adjoint), strict=True):
            if variable.type == ir.REF:
                self.so_far.own[variable] = total
            else:
                self.accumulate(variable, total)
        self.seed(loop.starts, self.before_overwriting(loop, changes))
        return forward

    def backward_loop(
        self, loop: ir.Parallel, changes: list[ir.Operand | None], is_primal_too: bool = False
    ) -> tuple[ir.Parallel, list[ir.Operand]]:
        """With the variables whose sensitivities it carries. The primal's own variables may come after those."""
        so_far = _LoopSensitivities({variable: None for variable in free_variables([loop]) if variable.type == ir.REF})
        sweep, results = self.inner(so_far), loop.body.results or ()
        sweep.in_parallel, sweep.repeats = True, False
        sweep.seed(results, changes)
        again = (
            sweep.over(loop.body.statements, results) if is_primal_too else sweep.over(unchecked(loop.body.statements))
        )
        sweep.take(loop.outs)
        totals = {variable: so_far.accumulators.get(variable) or ir.Var(ir.REAL) for variable in so_far.own}
        following = [
            change if variable.type == ir.REF else sweep.code.op("reduce_add", totals[variable], change)
            for variable, change in so_far.own.items()
        ]
        starts = [self.total(variable) if variable.type == ir.REF else self.chain.zero(ir.REAL) for variable in totals]
        end = len(loop.outs) if is_primal_too else 1
        # The primal's code still names what it carried, but no partial depends on that.
        unread: list[ir.Statement] = [ir.Op((x,), (ir.ZEROS[x.type],), "copy") for x in loop.outs[end:]]
        body = ir.Block([*unread, *again, *sweep.code.statements], (*results[:1], *following, *results[1:end]))
        outs = (loop.index, *totals.values(), *loop.outs[1:end])
        return ir.Parallel(outs, (ir.FALSE, *starts, *loop.starts[1:end], loop.count), body), list(totals)

    def ahead_of_its_seed(self, loop: ir.Parallel, changes: list[ir.Operand | None]) -> list[ir.Statement] | None:
        """A costly sum over reals finds its own gradient as it runs, and the backward code only scales that."""
        seeds = [change for change in changes if change]
        inputs = [variable for variable in free_variables([loop]) if variable in self.active]
        if self.mode.careful or len(seeds) > 1 or ir.REF in ir.types_of((*loop.outs, *inputs)) or not is_costly(loop):
            return None
        if any(f.attributes.rules for s in walk([loop]) if type(s) is ir.Call for f in reachable(s.function)):
            return None  # a rule need not be linear in its seed
        both, variables = self.backward_loop(loop, [change and ir.ONE for change in changes], is_primal_too=True)
        block = self.simplified([both], both.outs[1:])
        slopes = ir.fresh(ir.types_of(variables))
        for variable, slope in zip(variables, slopes, strict=True):
            self.accumulate(variable, self.code.op("d*", slope, seeds[0]))
        self.seed(loop.starts, changes)
        named = zip((*slopes, *loop.outs[1:]), block.results or (), strict=True)
        return [*block.statements, *[ir.Op((variable,), (result,), "copy") for variable, result in named]]

    def before_overwriting(self, loop: ir.Parallel, changes: list[ir.Operand | None]) -> list[ir.Operand | None]:
        """The sensitivities of a loop's starts. An element that the loop replaces gets none.

        To clear those elements, the same loop runs on the sensitivity, and writes zeros.
        """
        origins, changes = Origins(loop.body.statements), list(changes)
        every_update = [op for op in walk(loop.body.statements) if type(op) is ir.Op and op.name == "update"]
        for place, change in enumerate(changes):
            if change and (updates := [op for op in every_update if origins.of(op.args[0]) is loop.outs[place]]):
                args = list(loop.args)
                args[place] = self.code.op("instantiate", change, updates[0].args[2])
                clearing = _Clearing(Builder(), updates, self.chain.zero(ir.REAL))
                body = ir.Block(unchecked(loop.body.statements), loop.body.results)
                clearing.loop(ir.Parallel(loop.outs, tuple(args), body))
                cleared = clearing.code.statements[-1]
                changes[place] = self.spliced(self.simplified([cleared], cleared.outs[place : place + 1]))[0]
        return changes

    def simplified(self, statements: list[ir.Statement], results: Sequence[ir.Operand]) -> ir.Block:
        """Without their dead code, which would make residuals of all that the primal reads."""
        code, free = Builder(), tuple(free_variables(statements, results))
        body = renamed_body(ir.Block(statements, tuple(results)))
        function = ir.Function("adjoint", free, ir.types_of(results)).finish(body)
        outs = inline(code, ir.Call((), (), self.mode.simplify(function)), free)
        return ir.Block(code.statements, tuple(outs))

    def spliced(self, block: ir.Block) -> Sequence[ir.Operand]:
        return Rewriter(self.code).splice(block, ())

    def by_slopes(self, loop: ir.While) -> list[ir.Statement] | None:
        """Emit the backward code and return the forward code, if the loop can do without a tape: see `loop_slopes`."""
        changes = {variable: change for variable in defined([loop]) if (change := self.so_far.own.get(variable))}
        if self.mode.careful or not changes:
            return None
        found = loop_slopes(loop, self.active, changes, self.in_parallel, self.mode.may_fail)
        if found is None:
            return None
        self.take(list(changes))
        for variable, change in found.pulled_back(self.code, changes):
            self.accumulate(variable, change)
        return found.statements

    def as_a_sum(self, loop: ir.While) -> list[ir.Statement] | None:
        """Likewise, if the loop only counts and adds up: see `summing_loops`."""
        changed = [variable for variable in defined([loop]) if variable in self.so_far.own]
        if self.mode.careful or not changed or not self.overwritten.isdisjoint(free_variables([loop])):
            return None
        if not (found := as_parallel(loop, changed)):
            return None
        counted, parallel = found
        if has_fixed_reads(parallel):
            # They may move out of the adjoint, and only an iteration has checked their indices.
            totals, has_run = parallel.outs[1:], self.code.op("ine", parallel.count, ir.FALSE)
            arms = ir.Block([parallel], totals), ir.Block([], parallel.starts[1:])
            self.branch(ir.If(totals, (has_run,), *arms), self.take(totals), must_run=False)
        else:
            self.parallel_loop(parallel, self.take(parallel.outs), saves=False)
        return [counted]

    def sequential_loop(self, loop: ir.While) -> ir.While:
        """The adjoint of a loop is a loop of the same form.

        With H for the header and B for the body, n iterations run as

            H₀ B₀ H₁ B₁ ... Hₙ        so the adjoint must run        H̄ₙ B̄ₙ₋₁ H̄ₙ₋₁ ... B̄₀ H̄₀

        which is a loop with the header H̄ and the body B̄, that stops after H̄₀. It carries:

        - the sensitivity of each variable that is visible after a header: the loop's own, and those that the header
          defines. At first these come from the code after the loop, and then from the body that has just been undone.
        - an accumulator for each variable from outside the loop, to which every iteration may add.

        H̄ leaves the sensitivities of the loop's variables on entry to that iteration. Those variables were the previous
        body's results, so they seed B̄. After H̄₀ they are the sensitivities of the starts.
        `residuals.through_loop` brings each iteration's values to its adjoint, and so tells the loop when to stop.
        """
        used_by_body = free_variables(loop.body.statements, loop.body.results)
        visible = [*loop.outs, *defined(loop.header.statements)]
        if not any(variable in self.so_far.own for variable in visible):
            return loop
        carried = [v for v in visible if v in self.active and (v in used_by_body or v in self.so_far.own)]
        starts = [change or self.chain.zero(v.type) for v, change in zip(carried, self.take(carried), strict=True)]
        changes = ir.fresh(ir.types_of(carried))

        # The two sweeps share no builder: a primal's name means a different iteration in each.
        so_far = _LoopSensitivities(free_variables([loop]))
        header, body = self.inner(so_far), self.inner(so_far)
        header.overwritten = body.overwritten = self.overwritten | updated_arrays(loop)
        header.repeats = body.repeats = True
        header.seed(carried, changes)
        forward_header = ir.Block(
            header.over(loop.header.statements, [*used_by_body, *(loop.header.results or ())]), loop.header.results
        )
        at_entry = header.take(loop.outs)
        after_header = dict(so_far.own)
        body.seed(loop.body.results, at_entry)
        forward = ir.While(
            loop.outs,
            loop.args,
            forward_header,
            ir.Block(body.over(loop.body.statements, loop.body.results or ()), loop.body.results),
        )
        following = [self.total(variable, so_far) for variable in (*carried, *so_far.accumulators)]

        backward = ir.While(
            (*changes, *so_far.accumulators.values()),
            (*starts, *[self.total(variable) for variable in so_far.accumulators]),
            ir.Block(header.code.statements, ()),
            ir.Block(body.code.statements, tuple(following)),
        )
        residuals.through_loop(forward, backward)
        self.code.append(backward)
        for variable, accumulator in so_far.accumulators.items():
            # The loop leaves after a header, so what that added counts.
            self.so_far.own[variable] = after_header.get(variable, accumulator)
        self.seed(loop.args, at_entry)
        return forward
