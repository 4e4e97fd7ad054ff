"""Makes every update of an array in place, and copies the array first only where it is still wanted.

    b = update a i x;  y = load b j      becomes      store a i x;  y = load a j

A variable that flows into an update must *own* its array. That demand goes back through loops, branches
and calls, to where the array is made. A use takes the array over if it is the last, and nothing has kept a
reference; any other use gets a clone. So there is no count to keep at run time. A clone that would cost more than
the work around it is left to `lazy_arrays`.

After this pass the order of statements matters, and no other may drop or merge them.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from vlad.ir import nodes as ir
from vlad.ir import ops
from vlad.ir.analysis.ref_flow import Holder, closure, handovers
from vlad.ir.parallel import Origins, uses_arrays
from vlad.ir.passes.lazy_arrays import LazyArrays
from vlad.ir.target import Target
from vlad.ir.traversal import defined, free_variables, reachable, walk

_MAKE_NEW = ops.having(ops.Memory.NEW_ARRAY)
_PASS_ON = ops.having(ops.Trait.PASSES_ON)


def in_place(root: ir.Function, target: Target) -> ir.Function:
    if uses_arrays(root):
        functions = reachable(root)
        owners = _owners(functions)
        # The others update nothing, and hand nothing to what does.
        involved = list(filter({function for function, _ in owners}.__contains__, functions))
        _add_clones(root, involved, owners, target)
        for function in involved:
            function.body = _with_stores(function.body)
    return root


def _add_clones(root: ir.Function, functions: Sequence[ir.Function], owners: set[Holder], target: Target) -> None:
    """A lazy clone goes on reading its original. So if a later use took that over, start again without that."""
    bodies = {function: function.body for function in functions}
    escaping, shared = _escaping(reachable(root)), set[Holder]()
    while True:
        kept: set[Holder] = set()
        for function, body in bodies.items():
            function.body = _Cloner(function, owners, escaping, shared, kept, function is root).body(body)
        plan = LazyArrays(root, target)
        if kept.isdisjoint(plan.originals):
            plan.carry_out()
            return
        shared |= kept & plan.originals


def _owners(functions: Sequence[ir.Function]) -> set[Holder]:
    """The result of each update, and whatever it may get its array from."""
    updated: list[Holder] = []
    feeds: list[tuple[Holder, Holder]] = []
    for f in functions:
        feeds += [(target, source) for source, target, _ in handovers(f)]
        for op in walk(f.body.statements):
            if type(op) is ir.Op and op.name in _PASS_ON:
                feeds += [((f, op.outs[0]), (f, arg)) for arg in op.args if arg.type == ir.REF]
                updated += [(f, op.outs[0])] if op.name in ops.UPDATES else []
    return closure(updated, feeds)


def _escaping(functions: Sequence[ir.Function]) -> set[Holder]:
    """The parameters to which a function's results may hold a reference."""
    escaping: set[Holder] = set()
    known = -1
    while known != len(escaping):
        known = len(escaping)
        for f in functions:
            if ir.REF in (f.result_types or ()):
                referenced = list(f.body.results or ())
                for s in walk(f.body.statements):
                    referenced += _referenced_by(s, escaping)
                    referenced += [result for inner in s.blocks for result in inner.results or ()]
                escaping.update([(f, parameter) for parameter in set(referenced).intersection(f.parameters)])
    return escaping


def _referenced_by(s: ir.Statement, escaping: set[Holder]) -> Sequence[ir.Operand]:
    """The arguments to which the statement's results may hold a reference."""
    if type(s) is ir.Op:
        return s.args if s.outs[0].type == ir.REF and s.name not in _MAKE_NEW else ()
    if type(s) is ir.Call:
        pairs = zip(s.function.parameters, s.args, strict=True)
        return [arg for parameter, arg in pairs if (s.function, parameter) in escaping]
    return () if isinstance(s, ir.Host | ir.Unbox) else s.args


class _Cloner:
    """Puts a clone before each use that demands an array of its own and cannot take this one.

    `live` holds the owners that are used later. A variable that is `shared` gives up its array once that is copied.
    Any other goes on owning it, and is added to `kept`.
    """

    def __init__(
        self,
        function: ir.Function,
        owners: set[Holder],
        escaping: set[Holder],
        shared: set[Holder],
        kept: set[Holder],
        is_root: bool,
    ) -> None:
        self.function = function
        self.owners = owners
        self.escaping = escaping
        self.shared = shared
        self.kept = kept
        # The variables that hold the only reference to their array, at the statement being looked at.
        self.unique: set[ir.Operand] = set() if is_root else self.owning(function.parameters)

    def owning(self, variables: Sequence[ir.Operand]) -> set[ir.Operand]:
        return {variable for variable in variables if (self.function, variable) in self.owners}

    def demands(self, function: ir.Function, holders: Sequence[ir.Operand | int]) -> list[bool]:
        return [(function, holder) in self.owners for holder in holders]

    def copied(self, array: ir.Operand) -> None:
        if (self.function, array) in self.shared:
            self.unique.discard(array)
        elif array in self.unique:
            self.kept.add((self.function, array))

    def body(self, body: ir.Block) -> ir.Block:
        function = self.function
        return self.block(body, self.demands(function, range(len(function.result_types or ()))), set())

    def block(self, block: ir.Block, demands: Sequence[bool], live: set[ir.Operand]) -> ir.Block:
        later = [live | self.owning(block.results or ())]
        for statement in reversed(block.statements):
            used = statement.args if type(statement) is ir.Op else list(free_variables([statement]))
            later.append(later[-1] | owning if (owning := self.owning(used)) else later[-1])
        later.pop()
        statements: list[ir.Statement] = []
        for statement in block.statements:
            self.statement(statement, later.pop(), statements)
        if block.results is None:
            return ir.Block(statements, None)
        results = self.handed(block.results, demands, live, statements)
        self.unique.difference_update(block.results)
        return ir.Block(statements, results)

    def handed(
        self,
        operands: Sequence[ir.Operand],
        demands: Sequence[bool],
        live: set[ir.Operand],
        statements: list[ir.Statement],
    ) -> tuple[ir.Operand, ...]:
        handed = list(operands)
        for place, demanded in enumerate(demands):
            if demanded and not self.may_take(operands[place], operands, live):
                handed[place] = clone = ir.Var(ir.REF)
                statements.append(ir.Op((clone,), (operands[place],), "clone"))
                self.copied(operands[place])
        return tuple(handed)

    def may_take(self, array: ir.Operand, among: Sequence[ir.Operand], live: set[ir.Operand]) -> bool:
        return array is ir.NULL or (array in self.unique and array not in live and among.count(array) == 1)

    def statement(self, s: ir.Statement, live: set[ir.Operand], statements: list[ir.Statement]) -> None:
        demands = self.demands(self.function, s.outs)
        owned = self.owning(s.outs)
        if type(s) is ir.If:
            before, after = self.unique, []
            arms = []
            for arm in s.yes, s.no:
                self.unique = set(before)
                arms.append(self.block(arm, demands, live))
                after += [] if arm.results is None else [self.unique]
            self.unique = before.intersection(*after) | owned
            statements.append(ir.If(s.outs, s.args, *arms))
            return
        if isinstance(s, ir.Loop):
            self.loop(s, demands, live, statements)
            return
        if type(s) is ir.Call:
            args = self.handed(s.args, self.demands(s.function, s.function.parameters), live, statements)
            s = ir.Call(s.outs, args, s.function, s.trace)
        elif type(s) is ir.Op and owned and s.name == "deep_add":
            a, b = s.args if self.may_take(s.args[0], s.args, live) else s.args[::-1]
            takes_both = ir.TRUE if self.may_take(b, s.args, live) else ir.FALSE
            self.unique.difference_update([b] if takes_both is ir.TRUE else [])
            self.copied(b)
            statements.append(
                ir.Op(s.outs, (*self.handed((a, b), (True, False), live, statements), takes_both), "deep_add_in_place")
            )
            self.unique |= owned
            return
        elif type(s) is ir.Op and owned and s.name in _PASS_ON:
            s = ir.Op(s.outs, self.handed(s.args, [True], live, statements), s.name)
        elif type(s) is not ir.Op or s.name not in _MAKE_NEW:
            owned = set()
        statements.append(s)
        self.unique.difference_update(_referenced_by(s, self.escaping))
        self.unique |= owned

    def loop(self, loop: ir.Loop, demands: list[bool], live: set[ir.Operand], statements: list[ir.Statement]) -> None:
        # What the loop reads from outside is wanted by every later iteration.
        in_order = loop.sequential()
        outer = self.owning(list(free_variables([replace(in_order, args=())])))
        args = self.handed(loop.args, demands, live | outer, statements)
        self.unique.difference_update(args)
        self.unique |= self.owning(loop.outs)
        own = self.owning([*loop.outs, *defined(in_order.header.statements)])
        for_body = self.owning(list(free_variables(loop.body.statements, loop.body.results)))
        header = self.block(in_order.header, (), live | outer | for_body)
        after_header = self.unique & own
        body = self.block(loop.body, demands, (live - own) | outer)
        self.unique = (self.unique - own) | after_header
        new = ir.While(loop.outs, args, header, body) if type(loop) is ir.While else ir.Parallel(loop.outs, args, body)
        statements.append(new)


def _with_stores(body: ir.Block) -> ir.Block:
    """Each later state of an array goes by the name of the first, and loops and branches no longer pass it on."""
    origins = Origins(body.statements)

    def names(operands: Sequence[ir.Operand]) -> tuple[ir.Operand, ...]:
        return tuple([origins.of(operand) if operand.type == ir.REF else operand for operand in operands])

    def block(old: ir.Block, places: Sequence[int] | None = None) -> ir.Block:
        results = old.results
        if results is not None:
            results = names(results if places is None else [results[place] for place in places])
        return ir.Block([statement(s) for s in old.statements], results)

    def statement(s: ir.Statement) -> ir.Statement:
        if type(s) is ir.Op and s.name in ops.UPDATES:
            return ir.Op((ir.Var(ir.INT),), names(s.args), "store_add" if s.name == "scatter_add" else "store")
        if type(s) is ir.Op:
            return ir.Op(s.outs, names(s.args), s.name)
        if isinstance(s, ir.Box | ir.Unbox | ir.Call | ir.Host):
            return replace(s, args=names(s.args))
        places = [place for place, name in enumerate(names(s.outs)) if name is s.outs[place]]
        outs = tuple([s.outs[place] for place in places])
        if type(s) is ir.If:
            return ir.If(outs, s.args, block(s.yes, places), block(s.no, places))
        starts = names([s.starts[place] for place in places])
        if type(s) is ir.While:
            return ir.While(outs, starts, block(s.header), block(s.body, places))
        return ir.Parallel(outs, (*starts, s.count), block(s.body, places))

    return block(body)
