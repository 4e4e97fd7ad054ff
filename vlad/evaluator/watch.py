"""The watch transform, "W": see `primitives.switches`.

    (f, x):  t = x < 3;  tail call g (t)
    (f, x, f?, x?, log, margins):  if x?: d, log = decide (x < 3);  t = d > 0;  margins = (margins . d·(3 − x))
                                   else:  t = x < 3
                                   tail call g[W] (t, g?, False, log, margins)

A routine does not know which of its parameters depend on the point, so each value has a *taint*, which goes where its
tangent would. A taint is False, True, or a tuple of taints of which one is not False. Neither it nor the log has a
derivative. The margins are ordinary pairs, so a further transform differentiates them.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from typing import Any, Final, NamedTuple, assert_never

from vlad.evaluator import steps as st
from vlad.evaluator.arrays import Kernel
from vlad.evaluator.builder import Builder
from vlad.evaluator.liveness import prune
from vlad.evaluator.partials import sources
from vlad.evaluator.steps import Atom, Block, Const, Return, Routine, Step, Var, fresh
from vlad.primitives.kernels import KERNELS, KernelRow
from vlad.primitives.scalar import TESTS, Term, term_value
from vlad.primitives.switches import ORDER_MARGINS, SWITCHES
from vlad.syntax.data import NIL, Array
from vlad.values.representation import RULED, Code, Value

_CLEAN: Final = Const(False)
_ORDER_TESTS: Final[dict[Callable[..., Any] | str, str]] = {TESTS[name].evaluate: name for name in ORDER_MARGINS}


class _Log(NamedTuple):
    """`reported` is a chain of (site, decisions, earlier). Nothing changes a log, since a call may be made again."""

    sites: Array
    decisions: Array
    reports_others: bool
    next_held: int = 0
    reported: Any = None


def _decide(log: _Log, site: float, natural: Value) -> tuple[_Log, Value, bool]:
    """The next log, the decision for a real or for each element of an array, and whether it is reported."""
    sites, decisions, reports_others, at, reported = log
    end = at + (1 if type(natural) is float else natural.size)
    if at < end <= len(sites) and sites[at] == site:
        held = float(decisions[at]) if type(natural) is float else decisions[at:end].reshape(natural.shape)
        return _Log(sites, decisions, reports_others, end, (site, held, reported)), held, True
    if reports_others:
        return _Log(sites, decisions, True, at, (site, natural, reported)), natural, True
    return log, natural, False


def _columns(log: _Log) -> tuple[Array, Array]:
    import numpy as np

    sites: list[float] = []
    decisions: list[float] = []
    reported = log.reported
    while reported:
        site, decided, reported = reported
        decisions += [decided] if type(decided) is float else decided.ravel()[::-1].tolist()
        sites += [site] * (len(decisions) - len(sites))
    return np.array(sites[::-1]), np.array(decisions[::-1])


def enter(builder: Builder, f: Atom, x: Atom, sites: Atom, decisions: Atom, others: Atom) -> Atom:
    start = builder.apply(_Log, sites, decisions, others)
    y, _, log, margins = builder.call_for(4, (f, x, _CLEAN, Const(True), start, Const(NIL)), "W")
    return builder.pack([y, *builder.halves(builder.apply(_columns, log)), margins])


def unwatched_rules(base: str) -> Routine:
    """RULED[W]: the call itself, of whose result all may depend on the point."""
    builder = Builder()
    procedure, argument, _, taint, log, margins = parameters = fresh(6)
    (y,) = builder.call_for(1, (procedure, argument), base, RULED)
    end = Return((y, builder.apply(bool, taint), log, margins))
    return Routine(parameters, Block(tuple(builder.steps), end))


def watched(routine: Routine, code: Code, path: str) -> Routine:
    taints, (log, margins) = fresh(len(routine.parameters)), fresh(2)
    transform = _Watch((id(code), path), dict(zip(routine.parameters, taints, strict=True)), log, margins)
    return Routine((*routine.parameters, *taints, log, margins), prune(transform.block(routine.body)))


class _Watch:
    def __init__(self, owner: tuple[int, str], taints: dict[Atom, Atom], log: Atom, margins: Atom) -> None:
        self.builder = Builder()
        # Code that is translated again must have the same sites, since a backpropagator may hold some.
        self._sites = (Const(float(hash((owner, place)) % 2**53)) for place in count())
        self._taints = taints
        self._log = log
        self._margins = margins

    def block(self, block: Block) -> Block:
        ends: list[st.End] = []

        def write() -> list[Atom]:
            for step in block.steps:
                self._step(step)
            ends.append(self._end(block.end))
            return []

        before = self._log, self._margins
        steps = self.builder.arm(write).steps
        self._log, self._margins = before
        return Block(steps, ends[0])

    def _end(self, end: st.End) -> st.End:
        if isinstance(end, st.If):
            return end._replace(yes=self.block(end.yes), no=self.block(end.no))
        return Return(self._passed(end.operands)) if isinstance(end, Return) else self._call(end)

    def _call(self, call: st.Call) -> st.Call:
        return call._replace(operands=self._passed(call.operands), path=call.path + "W", likely=None)

    def _passed(self, atoms: Sequence[Atom]) -> tuple[Atom, ...]:
        return (*atoms, *[self._taint(atom) for atom in atoms], self._log, self._margins)

    def _received(self, results: tuple[Var, ...]) -> tuple[Var, ...]:
        *taints, self._log, self._margins = added = fresh(len(results) + 2)
        self._taints.update(zip(results, taints, strict=True))
        return results + added

    def _taint(self, atom: Atom) -> Atom:
        return self._taints.get(atom, _CLEAN)

    def _any_taint(self, atoms: Sequence[Atom]) -> Atom:
        taints = list(dict.fromkeys([self._taints[atom] for atom in atoms if self._taint(atom) is not _CLEAN]))
        either = " or ".join([f"{{{place}}}" for place in range(len(taints))])
        return self.builder.decide(f"True if {either} else False", *taints) if taints else _CLEAN

    def _step(self, step: Step) -> None:
        builder = self.builder
        if isinstance(step, st.If):
            yes, no = self.block(step.yes), self.block(step.no)
            builder.steps.append(st.If(self._received(step.results), step.operands, yes, no))
        elif all(self._taint(atom) is _CLEAN for atom in step.operands):
            builder.steps.append(step)
        elif isinstance(step, st.Call):
            call = self._call(step)
            builder.steps.append(call._replace(results=self._received(step.results)))
        else:
            if _is_switch(step):
                self._switch(step)
            else:
                builder.steps.append(step)
            self._taints.update(zip(step.results, self._taints_of(step), strict=True))

    def _taints_of(self, step: Step) -> Sequence[Atom]:
        builder, many = self.builder, len(step.results)
        match step:
            case st.Make():
                parts = builder.shadow([self._taint(atom) for atom in step.operands])
                return [builder.apply("{0} and {1}", self._any_taint(step.operands), parts)]
            case st.Unpack():
                spread = f"{{0}} if type({{0}}) is tuple else ({{0}},) * {many}"
                parts = builder.apply(spread, self._taint(step.operands[0]))
                return [builder.apply(f"{{0}}[{place}]", parts) for place in range(many)]
            case st.Apply() if step.function is st.unwatched:
                return [_CLEAN]
            case st.Apply() | st.NanCheck():
                return [self._taint(atom) for atom in sources(step)] or [_CLEAN] * many
            case st.Arithmetic() | st.Elementwise() | st.Operation() | st.Add() | st.Zip() | st.Unzip() | st.Check():
                return [self._any_taint(sources(step))] * many if many else []
            case st.Call() | st.If():
                raise AssertionError("it passes taints on itself")
            case _:
                assert_never(step)

    def _switch(self, step: Step) -> None:
        """The step as it is where its operands are clean, and otherwise by its decision."""
        builder, before, natural = self.builder, (self._log, self._margins), Var(step.results[0].real)
        tainted = self._any_taint(step.operands)
        builder.steps.append(step._replace(results=(natural,)))
        held = builder.arm(lambda: [self._held(step, natural), self._log, self._margins])
        self._log, self._margins = after = fresh(2)
        builder.steps.append(st.If(step.results + after, (tainted,), held, Block((), Return((natural, *before)))))

    def _held(self, step: Step, natural: Atom) -> Atom:
        builder, site = self.builder, next(self._sites)
        apply: Callable[..., Atom] = builder.elementwise
        if isinstance(step, st.Arithmetic | st.Apply):
            apply = builder.arithmetic

        def value(term: Term, decision: Atom = _CLEAN) -> Atom:
            result = term_value(term, {"x": step.operands[0], "y": step.operands[-1], "d": decision}, apply)
            assert not isinstance(result, float)
            return result

        if row := _switching_kernel(step):
            return self._held_kernel(row, step.operands[2:])
        if isinstance(step, st.Operation):
            return self._held_greatest(step, natural, site)
        if isinstance(step, st.Apply):
            margin_of = partial(value, ORDER_MARGINS[_ORDER_TESTS[step.function]])
            decision = self._logged(site, builder.apply("1.0 if {0} else -1.0", natural), margin_of)
            return builder.decide("{0} > 0.0", decision)
        assert isinstance(step, st.Arithmetic | st.Elementwise)
        switch = SWITCHES[step.row]
        for margin in switch.margins:
            decision = self._logged(site, value(switch.decision), partial(value, margin))
        return value(switch.result, decision)

    def _held_kernel(self, row: KernelRow, operands: Sequence[Atom]) -> Atom:
        builder = self.builder
        own = builder.apply("{0}.library({1})", st.RUN, Const(row.own))
        passed = (own, builder.pack(operands), _CLEAN, Const(True), self._log, self._margins)
        result, _, self._log, self._margins = builder.call_for(4, passed, "W")
        return result

    def _held_greatest(self, step: st.Operation, natural: Atom, site: Atom) -> Atom:
        """The decisions are 1 for the winner, and 0 for the others. Those that tie with it share its derivative."""
        builder, (array, axis) = self.builder, step.operands

        def total(weights: Atom) -> Atom:
            return builder.conform(builder.elementwise("%scale", weights, array), natural)

        winners = builder.apply("layout.winners({0}, {1})", array, axis)
        best = total(self._logged(site, winners, lambda held: builder.elementwise("%gap", total(held), array)))
        shares = builder.apply("layout.shares({0}, {1}, {2})", array, best, axis)
        return builder.elementwise("%stand-in", best, total(shares))

    def _logged(self, site: Atom, natural: Atom, margin_of: Callable[[Atom], Atom]) -> Atom:
        """Log one margin, which is a function of its decision. Gives the decision."""
        builder = self.builder
        decided = builder.apply(_decide, self._log, site, natural)
        self._log, decision, is_reported = parts = fresh(3)
        builder.steps.append(st.Unpack(parts, (decided,), "tuple"))
        longer = builder.arm(lambda: [builder.cons(self._margins, margin_of(decision))])
        (self._margins,) = builder.join(is_reported, longer, Block((), Return((self._margins,))))
        return decision


def _is_switch(step: Step) -> bool:
    if isinstance(step, st.Arithmetic | st.Elementwise):
        return step.row in SWITCHES
    if isinstance(step, st.Operation):
        return step.kernel is Kernel.GREATEST
    return isinstance(step, st.Apply) and (step.function in _ORDER_TESTS or _switching_kernel(step) is not None)


def _switching_kernel(step: Step) -> KernelRow | None:
    row = KERNELS[step.row] if isinstance(step, st.Apply) and step.row else None
    return row if row and row.switches else None
