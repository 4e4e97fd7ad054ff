"""Decides where heap memory is freed.

The heap is a bump allocator: to allocate is to raise its *top*. A *region* is all that some stretch of code allocates,
and so lies between the top as it was at the start, the *mark*, and the top now. Boxes are immutable and arrays hold
only reals, so nothing below the mark can point into the region. When the stretch ends, all of its region is therefore
garbage but for what its own results reach:

- If no ref leaves it, the top is *reset* to the mark, which frees the whole region in one store.
- A loop or a recursion that does pass refs on *compacts* its region (`runtime/compact.ll`), with those refs as the
  only roots, each time that it has grown enough to pay for that.

      a = zeros n        mark = top
      b = load a, i, n   top = mark     # b is a real, and a is not used again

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
        # A function allocates if any that it calls does, and calls may make cycles, so this goes to a fixed point.
        known = -1
        while known != len(self._allocating):
            known = len(self._allocating)
            self._allocating.update([function for function in functions if self._scan(function.body)])

    def _scan(self, block: ir.Block) -> bool:
        """Notes the statements that allocate, and gives whether there are any."""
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

    def resets(self, statements: Sequence[ir.Statement], live_out: Sequence[ir.Operand]) -> dict[int, int]:
        """The first and last index of each run that allocates, and defines no ref that is used after it."""
        if self._allocating.isdisjoint(statements):
            return {}
        count = len(statements)
        last_use = dict.fromkeys(live_out, count)
        # ends[i] is the end of the shortest run from i that no ref outlives, or `count` if there is none. That run
        # must reach the last use of each ref of statement i, and so must hold the runs of the statements on the way.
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

    def outliving_header(self, loop: ir.Loop, uses: Counter[ir.Operand]) -> list[ir.Operand]:
        """The refs that a loop's header defines, and that are used outside it. `uses` counts those of the function."""
        if type(loop) is not ir.While or loop not in self._allocating:
            return []
        inside = use_counts(loop.header)
        return [v for v in defined(loop.header.statements) if v.type == ir.REF and uses[v] > inside[v]]

    def allocates(self, statement: ir.Statement) -> bool:
        return statement in self._allocating

    def compacts_on_return(self, function: ir.Function) -> bool:
        return function.recursive and self._returns_garbage(function)

    def leaves_garbage(self, statement: ir.Statement) -> bool:
        return type(statement) is ir.Call and self._returns_garbage(statement.function)

    def _returns_garbage(self, function: ir.Function) -> bool:
        """Whether it may allocate much more than the refs that it returns can reach. Residuals are all still needed."""
        returns_refs = ir.REF in (function.result_types or ())
        return returns_refs and function in self._allocating and not function.attributes.saves_residuals

    def before_descent(
        self, statements: Sequence[ir.Statement], live_out: Sequence[ir.Operand], function: ir.Function
    ) -> dict[int, list[ir.Var]]:
        """Where to compact before recursing, and the roots there. Otherwise every level's garbage would pile up."""
        has_garbage = False
        for index, statement in enumerate(statements if function.recursive else ()):
            if any(type(call) is ir.Call and function in reachable(call.function) for call in walk([statement])):
                if has_garbage:
                    later = free_variables(statements[index:], live_out)
                    roots = [v for v in defined(statements[:index]) if v.type == ir.REF and v in later]
                    return {index: roots} if roots else {}
                break
            if any(map(self.leaves_garbage, walk([statement]))):
                has_garbage = True
        return {}

    def only_grows(self, loop: ir.Loop) -> bool:
        """Whether each carried ref is a tape, or is saved on one, so that compacting would free little.

        A tape's next value is a box that holds the last or, as it is read back, a field of the last.
        """
        makers: dict[ir.Operand, ir.Statement] = {out: s for s in loop.iteration for out in s.outs}
        on_tape: set[ir.Operand] = set()
        pairs = [(old, new) for old, new in zip(loop.outs, loop.body.results or (), strict=False) if old.type == ir.REF]
        for old, new in pairs:
            if isinstance(maker := makers.get(new), ir.Box | ir.Unbox) and old in maker.args:
                on_tape.update(maker.args)
        all_on_tape = all(old in on_tape or new in on_tape for old, new in pairs)
        return all_on_tape and not any(map(self.leaves_garbage, walk(loop.iteration)))
