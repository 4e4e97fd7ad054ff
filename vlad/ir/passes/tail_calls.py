"""Turns cycles of tail calls into loops, so that they need no stack and their adjoints are loops too.

    f(i, s) = if i = 0 then s else f(i - 1, s + i)      becomes      loop (i, s) while i != 0 next (i - 1, s + i); s

A function that calls itself is the plain case. An inner loop that tail-calls its outer loop is inlined
there, which nests the two. Any other cycle becomes one function with a state, and that calls itself.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from vlad.ir import nodes as ir
from vlad.ir.builder import Builder
from vlad.ir.rewriter import Rewriter, inline
from vlad.ir.traversal import defined, free_variables, reachable, walk


def tie_loops(group: Sequence[ir.Function]) -> None:
    """`group` holds every function of the cycles concerned, inner ones first."""
    for index, function in enumerate(group):
        _inline_inner_loops(function, group[:index], group)
        _make_loop(function)
    for function in group:
        cycle = [other for other in _tail_reach(function) if function in _tail_reach(other)]
        if cycle:
            _merge(cycle)


def _tail(block: ir.Block) -> ir.If | ir.Call | None:
    """The last statement, if the block's results are just its own."""
    last = block.statements[-1] if block.statements else None
    if isinstance(last, ir.If | ir.Call) and (block.results is None or block.results == last.outs):
        return last if isinstance(last, ir.If) or last.tail else None
    return None


def _ends(block: ir.Block) -> Iterator[ir.Block]:
    """The blocks in tail position that do not branch further."""
    pending = [block]
    while pending:
        block = pending.pop()
        last = _tail(block)
        if isinstance(last, ir.If):
            pending += last.no, last.yes
        else:
            yield block


def _tail_calls(block: ir.Block) -> list[tuple[ir.Block, ir.Call]]:
    return [(end, last) for end in _ends(block) if isinstance(last := _tail(end), ir.Call)]


def _tail_reach(function: ir.Function) -> list[ir.Function]:
    reached: dict[ir.Function, None] = {}
    pending = [function]
    while pending:
        for _, call in _tail_calls(pending.pop().body):
            if call.function not in reached:
                reached[call.function] = None
                pending.append(call.function)
    return list(reached)


def _inline_inner_loops(function: ir.Function, inner_ones: Sequence[ir.Function], group: Sequence[ir.Function]) -> None:
    uses = Counter(s.function for member in group for s in walk(member.body.statements) if type(s) is ir.Call)
    for end, call in _tail_calls(function.body):
        inner = call.function
        if inner in inner_ones and uses[inner] == 1 and function in _tail_reach(inner):
            _replace_call(end, call, lambda code, call: inline(code, call, call.args))


def _replace_call(end: ir.Block, call: ir.Call, emit: Callable[[Builder, ir.Call], Sequence[ir.Operand]]) -> None:
    code = Builder()
    code.open(end.statements[:-1])
    new = code.attempt(lambda: emit(code, call))
    end.statements, end.results = new.statements, new.results


def _merge(cycle: Sequence[ir.Function]) -> None:
    """Make one state machine of functions that tail-call each other. Each becomes a call of it."""
    types, places = ir.shared_slots([member.parameters for member in cycle])
    state, *slots = ir.fresh([ir.INT, *types])
    machine = ir.Function(cycle[0].name, (state, *slots), cycle[0].result_types, recursive=True)

    def enter(code: Builder, call: ir.Call) -> Sequence[ir.Operand]:
        index = cycle.index(call.function)
        return code.call(
            machine, [ir.constant(ir.INT, index), *ir.in_slots(types, places[index], call.args)], tail=True
        )

    arms = []
    for member, taken in zip(cycle, places, strict=True):
        for end, call in _tail_calls(member.body):
            if call.function in cycle:
                _replace_call(end, call, enter)
        rewriter = Rewriter(Builder(), tail=True)
        rewriter.bind(member.parameters, [slots[place] for place in taken])
        arms.append(rewriter.copy(member.body))
    machine.finish(_switch(state, arms, machine))
    _make_loop(machine)
    for member in cycle:
        member.body = ir.Block([call := ir.Call((), member.parameters, member)], None)
        _replace_call(member.body, call, enter)


def _switch(index: ir.Operand, arms: Sequence[ir.Block], function: ir.Function, first: int = 0) -> ir.Block:
    if len(arms) == 1:
        return arms[0]
    rest = _switch(index, arms[1:], function, first + 1)
    test, outs = ir.Var(ir.INT), ir.fresh(function.result_types or ())
    statements: list[ir.Statement] = [
        ir.Op((test,), (index, ir.constant(ir.INT, first)), "ieq"),
        ir.If(outs, (test,), arms[0], rest),
    ]
    return ir.Block(statements, None if arms[0].results is None and rest.results is None else outs)


def _make_loop(function: ir.Function) -> None:
    repeats = {end for end, call in _tail_calls(function.body) if call.function is function}
    if repeats:
        function.body = _Looper(function, repeats).as_loop()


class _Looper:
    """The body is a tree of branches, and each of its ends either repeats or leaves."""

    def __init__(self, function: ir.Function, repeats: set[ir.Block]) -> None:
        self.function = function
        self.repeats = repeats

    def as_loop(self) -> ir.Block:
        tree, carried = self.function.body, self.function.parameters
        last = _tail(tree)
        if self.always_repeats(tree):
            header, body, after = ir.Block([], (ir.TRUE,)), self.loop_body(tree), ir.Block([], None)
        elif isinstance(last, ir.If) and (simple := self.while_form(tree.statements[:-1], last)):
            header, body, after = simple
        else:
            header, body, after = self.flagged_form()
        self.function.parameters = ir.fresh(ir.types_of(carried))
        return ir.Block([ir.While(carried, self.function.parameters, header, body), *after.statements], after.results)

    def always_repeats(self, block: ir.Block) -> bool:
        return all(end in self.repeats for end in _ends(block))

    def always_leaves(self, block: ir.Block) -> bool:
        return self.repeats.isdisjoint(_ends(block))

    def loop_body(self, block: ir.Block) -> ir.Block:
        return self.yielding(block, self.function.parameters, lambda end: self.next_iteration(end, lambda args: args))

    def next_iteration(
        self, end: ir.Block, results: Callable[[tuple[ir.Operand, ...]], tuple[ir.Operand, ...]]
    ) -> ir.Block:
        return ir.Block(end.statements[:-1], results(end.statements[-1].args))

    def yielding(self, block: ir.Block, like: Sequence[ir.Operand], at_end: Callable[[ir.Block], ir.Block]) -> ir.Block:
        """The tree with each end replaced, so that it gives results of the types of `like`."""
        last = _tail(block)
        if not isinstance(last, ir.If) or self.always_leaves(block):
            return at_end(block)
        outs = ir.fresh(ir.types_of(like))
        branch = ir.If(outs, last.args, self.yielding(last.yes, like, at_end), self.yielding(last.no, like, at_end))
        return ir.Block([*block.statements[:-1], branch], outs)

    def while_form(self, before: list[ir.Statement], branch: ir.If) -> tuple[ir.Block, ir.Block, ir.Block] | None:
        """The header, the body and what follows the loop, if one arm always repeats and the other always leaves."""
        for going, leaving, name in (branch.yes, branch.no, "ine"), (branch.no, branch.yes, "ieq"):
            if self.always_repeats(going) and self.always_leaves(leaving):
                test = ir.Var(ir.INT)
                body = self.loop_body(going)
                # What only the body needs moves there, so that the last iteration neither runs nor saves it.
                needed = free_variables(leaving.statements, [*(leaving.results or ()), *branch.args])
                header: list[ir.Statement] = [ir.Op((test,), (branch.args[0], ir.FALSE), name)]
                moved: list[ir.Statement] = []
                for statement in reversed(before):
                    if _is_pure(statement) and not any(out in needed for out in defined([statement])):
                        moved.append(statement)
                    else:
                        header.append(statement)
                        needed |= free_variables([statement])
                body.statements[:0] = moved[::-1]
                return ir.Block(header[::-1], (test,)), body, leaving
        return None

    def flagged_form(self) -> tuple[ir.Block, ir.Block, ir.Block]:
        """The header runs the whole tree, and gives a flag, the next iteration's values, and the exit taken."""
        tree, carried = self.function.body, self.function.parameters
        exits = list(self.exits(tree))
        visible = {*carried, *defined(tree.statements)}
        exported = [[v for v in free_variables(end.statements, end.results) if v not in visible] for end in exits]
        types, places = ir.shared_slots(exported)
        unused = tuple([ir.FILLERS[variable.type] for variable in carried])

        def at_end(end: ir.Block) -> ir.Block:
            if end in self.repeats:
                return self.next_iteration(end, lambda args: (ir.TRUE, ir.FALSE, *args, *ir.in_slots(types, (), ())))
            index = exits.index(end)
            return ir.Block(
                [], (ir.FALSE, ir.constant(ir.INT, index), *unused, *ir.in_slots(types, places[index], exported[index]))
            )

        flagged = self.yielding(tree, (ir.TRUE, ir.FALSE, *carried, *ir.fresh(types)), at_end)
        going, way_out, *rest = flagged.results or ()
        arms = []
        for end, variables, taken in zip(exits, exported, places, strict=True):
            rewriter = Rewriter(Builder(), tail=True)
            rewriter.bind(variables, [rest[len(carried) + place] for place in taken])
            arms.append(rewriter.copy(end))
        body = ir.Block([], tuple(rest[: len(carried)]))
        return ir.Block(flagged.statements, (going,)), body, _switch(way_out, arms, self.function)

    def exits(self, block: ir.Block) -> Iterator[ir.Block]:
        last = _tail(block)
        if self.always_leaves(block):
            yield block
        elif isinstance(last, ir.If):
            yield from self.exits(last.yes)
            yield from self.exits(last.no)


def _is_pure(statement: ir.Statement) -> bool:
    def has_effects(statements: Sequence[ir.Statement]) -> bool:
        return any(type(inner) is ir.Host for inner in walk(statements))

    called = [s.function for s in walk([statement]) if type(s) is ir.Call]
    return not has_effects([statement]) and not any(
        has_effects(function.body.statements) for root in called for function in reachable(root)
    )
