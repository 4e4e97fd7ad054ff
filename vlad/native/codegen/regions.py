"""Decides where heap memory is given back.

Records are immutable, arrays hold only reals, and both come from one bump allocator, so none points at a newer
one. Hence, at the end of any stretch of code, all that it allocated is garbage but for what its own results reach:

- A run of statements that hands on no ref gives everything back, by resetting the top of the heap.
- A loop or a recursion that does hand on refs compacts what it has allocated, with those as the only roots,
  each time that has grown enough to pay for it.

Neither needs a reference count, a scan of the stack, or any clean-up after an error.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from vlad.ir import nodes as ir
from vlad.ir import ops
from vlad.ir.traversal import defined, free_variables, reachable, use_counts, walk


class Regions:
    def __init__(self, functions: Sequence[ir.Function]) -> None:
        self._allocating: set[ir.Function | ir.Statement] = set()
        self._uses: dict[ir.Function, Counter[ir.Operand]] = {}
        known = -1
        while known != len(self._allocating):
            known = len(self._allocating)
            self._allocating.update([function for function in functions if self._scan(function.body)])

    def _scan(self, block: ir.Block) -> bool:
        found = False
        for statement in block.statements:
            if type(statement) is ir.Op:
                allocates = statement.name in ops.ALLOCATING
            elif type(statement) is ir.Call:
                allocates = statement.function in self._allocating
            elif type(statement) is ir.Host:
                allocates = any(out.type == ir.REF for out in statement.outs)
            else:
                allocates = any([type(statement) is ir.Box, *[self._scan(inner) for inner in statement.blocks]])
            if allocates:
                self._allocating.add(statement)
                found = True
        return found

    def resets(self, statements: Sequence[ir.Statement], kept: Sequence[ir.Operand]) -> dict[int, int]:
        """The first and last index of each run that allocates, and defines no ref that is used after it."""
        if self._allocating.isdisjoint(statements):
            return {}
        count = len(statements)
        last_use = dict.fromkeys(kept, count)
        ends = [0] * count
        for index in reversed(range(count)):
            statement = statements[index]
            reach = max([index, *[last_use.get(v, index) for v in defined([statement]) if v.type == ir.REF]])
            following = index + 1
            while following <= reach < count:
                reach = max(reach, ends[following])
                following = ends[following] + 1
            ends[index] = reach
            for operand in statement.args if type(statement) is ir.Op else free_variables([statement]):
                last_use.setdefault(operand, index)
        runs = {}
        index = 0
        while index < count:
            if statements[index] in self._allocating and ends[index] < count:
                runs[index] = ends[index]
                index = ends[index]
            index += 1
        return runs

    def outliving(self, loop: ir.Loop, function: ir.Function) -> list[ir.Operand]:
        """The refs that are used outside a loop's head."""
        if type(loop) is not ir.While or loop not in self._allocating:
            return []
        if function not in self._uses:
            self._uses[function] = use_counts(function.body)
        uses, inside = self._uses[function], use_counts(loop.header)
        return [v for v in defined(loop.header.statements) if v.type == ir.REF and uses[v] > inside[v]]

    def allocates(self, statement: ir.Statement) -> bool:
        return statement in self._allocating

    def compacts_on_return(self, function: ir.Function) -> bool:
        keeps_refs = ir.REF in (function.result_types or ())
        return (
            function.recursive
            and keeps_refs
            and not function.attributes.saves_residuals
            and function in self._allocating
        )

    def leaves_garbage(self, statement: ir.Statement) -> bool:
        """Whether a call may allocate much more than the refs that it returns can reach."""
        if not isinstance(statement, ir.Call) or statement not in self._allocating:
            return False
        return not statement.function.attributes.saves_residuals and ir.REF in (statement.function.result_types or ())

    def before_descent(
        self, statements: Sequence[ir.Statement], kept: Sequence[ir.Operand], function: ir.Function
    ) -> dict[int, list[ir.Var]]:
        """Where to compact before recursing, and the roots there. Otherwise every level's garbage would pile up."""
        littered = False
        for index, statement in enumerate(statements if function.recursive else ()):
            if any(type(call) is ir.Call and function in reachable(call.function) for call in walk([statement])):
                if littered:
                    later = free_variables(statements[index:], kept)
                    roots = [v for v in defined(statements[:index]) if v.type == ir.REF and v in later]
                    return {index: roots} if roots else {}
                break
            if any(map(self.leaves_garbage, walk([statement]))):
                littered = True
        return {}

    def only_grows(self, loop: ir.Loop) -> bool:
        """Whether each carried ref is a tape, or is kept on one. Compacting would free little."""
        turn = loop.iteration
        makers: dict[ir.Operand, ir.Statement] = {out: statement for statement in turn for out in statement.outs}
        kept: set[ir.Operand] = set()
        pairs = [(old, new) for old, new in zip(loop.outs, loop.body.results or (), strict=False) if old.type == ir.REF]
        for old, new in pairs:
            if isinstance(maker := makers.get(new), ir.Box | ir.Unbox) and old in maker.args:
                kept.update(maker.args)
        return all(old in kept or new in kept for old, new in pairs) and not any(map(self.leaves_garbage, walk(turn)))
