"""Turns cycles of tail calls into loops, so that they need no stack and their adjoints are loops too.

    f(i, s) = if i = 0 then s else f(i - 1, s + i)      becomes      loop (i, s) while i != 0 step (i - 1, s + i); s

A function that calls itself is the plain case. An inner loop that tail-calls its outer loop is inlined
there, which nests the two. Any other cycle becomes one function with a state, and that calls itself.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from vlad.ir.builder import Builder
from vlad.ir.nodes import (
    FALSE,
    FILLERS,
    INT,
    TRUE,
    Block,
    Call,
    Function,
    Host,
    If,
    Loop,
    Op,
    Operand,
    Statement,
    Var,
    constant,
    defined,
    free_variables,
    fresh,
    in_slots,
    reachable,
    shared_slots,
    types_of,
    walk,
)
from vlad.ir.rewriter import Rewriter, inline


def tie_loops(group: Sequence[Function]) -> None:
    """`group` holds every function of the cycles concerned, inner ones first."""
    for index, function in enumerate(group):
        _inline_inner_loops(function, group[:index], group)
        _make_loop(function)
    for function in group:
        cycle = [other for other in _tail_reach(function) if function in _tail_reach(other)]
        if cycle:
            _merge(cycle)


def _tail(block: Block) -> If | Call | None:
    """The last statement, if the block's results are just its own."""
    last = block.statements[-1] if block.statements else None
    if isinstance(last, If | Call) and (block.results is None or block.results == last.outs):
        return last if isinstance(last, If) or last.tail else None
    return None


def _ends(block: Block) -> Iterator[Block]:
    """The blocks in tail position that do not branch further."""
    pending = [block]
    while pending:
        block = pending.pop()
        last = _tail(block)
        if isinstance(last, If):
            pending += last.no, last.yes
        else:
            yield block


def _tail_calls(block: Block) -> list[tuple[Block, Call]]:
    return [(end, last) for end in _ends(block) if isinstance(last := _tail(end), Call)]


def _tail_reach(function: Function) -> list[Function]:
    reached: dict[Function, None] = {}
    pending = [function]
    while pending:
        for _, call in _tail_calls(pending.pop().body):
            if call.function not in reached:
                reached[call.function] = None
                pending.append(call.function)
    return list(reached)


def _inline_inner_loops(function: Function, inner_ones: Sequence[Function], group: Sequence[Function]) -> None:
    uses = Counter(s.function for member in group for s in walk(member.body.statements) if type(s) is Call)
    for end, call in _tail_calls(function.body):
        inner = call.function
        if inner in inner_ones and uses[inner] == 1 and function in _tail_reach(inner):
            _replace_call(end, call, lambda code, call: inline(code, call, call.args))


def _replace_call(end: Block, call: Call, emit: Callable[[Builder, Call], Sequence[Operand]]) -> None:
    code = Builder()
    code.open(end.statements[:-1])
    copy = code.attempt(lambda: emit(code, call))
    end.statements, end.results = copy.statements, copy.results


def _merge(cycle: Sequence[Function]) -> None:
    types, places = shared_slots([member.parameters for member in cycle])
    state, *slots = fresh([INT, *types])
    machine = Function(cycle[0].name, (state, *slots), cycle[0].result_types, recursive=True)

    def enter(code: Builder, call: Call) -> Sequence[Operand]:
        index = cycle.index(call.function)
        return code.call(machine, [constant(INT, index), *in_slots(types, places[index], call.args)], tail=True)

    arms = []
    for member, taken in zip(cycle, places, strict=True):
        for end, call in _tail_calls(member.body):
            if call.function in cycle:
                _replace_call(end, call, enter)
        copy = Rewriter(Builder(), tail=True)
        copy.bind(member.parameters, [slots[place] for place in taken])
        copy.code.open()
        arms.append(copy.finish(member.body, ()))
    machine.finish(_switch(state, arms, machine))
    _make_loop(machine)
    for member in cycle:
        member.body = Block([call := Call((), member.parameters, member)], None)
        _replace_call(member.body, call, enter)


def _switch(index: Operand, arms: Sequence[Block], function: Function, first: int = 0) -> Block:
    if len(arms) == 1:
        return arms[0]
    rest = _switch(index, arms[1:], function, first + 1)
    test, outs = Var(INT), fresh(function.result_types or ())
    statements: list[Statement] = [Op((test,), (index, constant(INT, first)), "same"), If(outs, (test,), arms[0], rest)]
    return Block(statements, None if arms[0].results is None and rest.results is None else outs)


def _make_loop(function: Function) -> None:
    repeats = {end for end, call in _tail_calls(function.body) if call.function is function}
    if repeats:
        function.body = _Looper(function, repeats).body()


class _Looper:
    """The body is a tree of branches, and each of its ends either repeats or leaves."""

    def __init__(self, function: Function, repeats: set[Block]) -> None:
        self.function = function
        self.repeats = repeats

    def body(self) -> Block:
        body, carried = self.function.body, self.function.parameters
        last = _tail(body)
        if self.always_repeats(body):
            head, step, after = Block([], (TRUE,)), self.step(body), Block([], None)
        elif isinstance(last, If) and (simple := self.while_form(body.statements[:-1], last)):
            head, step, after = simple
        else:
            head, step, after = self.flagged_form()
        self.function.parameters = fresh(types_of(carried))
        return Block([Loop(carried, self.function.parameters, head, step), *after.statements], after.results)

    def always_repeats(self, block: Block) -> bool:
        return all(end in self.repeats for end in _ends(block))

    def always_leaves(self, block: Block) -> bool:
        return self.repeats.isdisjoint(_ends(block))

    def step(self, block: Block) -> Block:
        return self.yielding(block, self.function.parameters, lambda end: self.next_turn(end, lambda args: args))

    def next_turn(self, end: Block, results: Callable[[tuple[Operand, ...]], tuple[Operand, ...]]) -> Block:
        return Block(end.statements[:-1], results(end.statements[-1].args))

    def yielding(self, block: Block, like: Sequence[Operand], at_end: Callable[[Block], Block]) -> Block:
        """The tree with each end replaced, so that it gives results of the types of `like`."""
        last = _tail(block)
        if not isinstance(last, If) or self.always_leaves(block):
            return at_end(block)
        outs = fresh(types_of(like))
        branch = If(outs, last.args, self.yielding(last.yes, like, at_end), self.yielding(last.no, like, at_end))
        return Block([*block.statements[:-1], branch], outs)

    def while_form(self, before: list[Statement], branch: If) -> tuple[Block, Block, Block] | None:
        for going, leaving, name in (branch.yes, branch.no, "differ"), (branch.no, branch.yes, "same"):
            if self.always_repeats(going) and self.always_leaves(leaving):
                test = Var(INT)
                step = self.step(going)
                # What only the step needs moves there, so that the last turn neither runs nor saves it.
                needed = free_variables(leaving.statements, [*(leaving.results or ()), *branch.args])
                head: list[Statement] = [Op((test,), (branch.args[0], FALSE), name)]
                moved: list[Statement] = []
                for statement in reversed(before):
                    if _is_pure(statement) and not any(out in needed for out in defined([statement])):
                        moved.append(statement)
                    else:
                        head.append(statement)
                        needed |= free_variables([statement])
                step.statements[:0] = moved[::-1]
                return Block(head[::-1], (test,)), step, leaving
        return None

    def flagged_form(self) -> tuple[Block, Block, Block]:
        """The head runs the whole tree, and gives a flag, the next turn's values, and which way out was taken."""
        body, carried = self.function.body, self.function.parameters
        exits = list(self.exits(body))
        visible = {*carried, *defined(body.statements)}
        exported = [[v for v in free_variables(end.statements, end.results) if v not in visible] for end in exits]
        types, places = shared_slots(exported)
        unused = tuple([FILLERS[variable.type] for variable in carried])

        def at_end(end: Block) -> Block:
            if end in self.repeats:
                return self.next_turn(end, lambda args: (TRUE, FALSE, *args, *in_slots(types, (), ())))
            index = exits.index(end)
            return Block([], (FALSE, constant(INT, index), *unused, *in_slots(types, places[index], exported[index])))

        tree = self.yielding(body, (TRUE, FALSE, *carried, *fresh(types)), at_end)
        going, way_out, *rest = tree.results or ()
        arms = []
        for end, variables, taken in zip(exits, exported, places, strict=True):
            copy = Rewriter(Builder(), tail=True)
            copy.bind(variables, [rest[len(carried) + place] for place in taken])
            copy.code.open()
            arms.append(copy.finish(end, ()))
        step = Block([], tuple(rest[: len(carried)]))
        return Block(tree.statements, (going,)), step, _switch(way_out, arms, self.function)

    def exits(self, block: Block) -> Iterator[Block]:
        last = _tail(block)
        if self.always_leaves(block):
            yield block
        elif isinstance(last, If):
            yield from self.exits(last.yes)
            yield from self.exits(last.no)


def _is_pure(statement: Statement) -> bool:
    def has_effects(statements: Sequence[Statement]) -> bool:
        return any(type(inner) is Host for inner in walk(statements))

    called = [s.function for s in walk([statement]) if type(s) is Call]
    return not has_effects([statement]) and not any(
        has_effects(function.body.statements) for root in called for function in reachable(root)
    )
