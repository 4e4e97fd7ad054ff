"""Makes every update of an array in place, and copies the array first only where it is still wanted.

    b = put a i x;  y = load b j      becomes      store a i x;  y = load a j

A variable that flows into an update must *own* its array. That demand goes back through loops, branches
and calls, to where the array is made. A use takes the array over if it is the last, and nothing has kept a
reference; any other use gets a clone. So there is no count to keep at run time.

After this pass the order of statements matters, and no other may drop or merge them.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from vlad.ir import nodes as ir
from vlad.ir.parallel import Origins, uses_arrays
from vlad.ir.traversal import blocks_of, defined, free_variables, reachable, walk

_MAKE_NEW = frozenset({"alloc", "zeros", "gemm"})
_PASS_ON = {
    "instantiate": 1,
    "copy": 1,
    "opaque": 1,
    "record_add": 2,
    **dict.fromkeys(ir.UPDATES, 1),
}  # and how many arguments
_KEEP_NOTHING = frozenset({"load", "gemm", "conforms", "ieq", "ine"})

# A variable of a function, or by its number a result. `effort` lets two functions share a variable.
_Holder = tuple[ir.Function, ir.Operand | int]


def own_arrays(root: ir.Function) -> ir.Function:
    """Changes the functions in place."""
    if uses_arrays(root):
        functions = reachable(root)
        owners, keeping = _owners(functions), _keeping(functions)
        # The others update nothing, and hand nothing to what does.
        involved = {function for function, _ in owners}
        for function in filter(involved.__contains__, functions):
            function.body = _in_place(_Cloner(function, owners, keeping, function is root).body())
    return root


def _owners(functions: Sequence[ir.Function]) -> set[_Holder]:
    feeds: dict[_Holder, list[_Holder]] = {}
    pending: list[_Holder] = []
    for function in functions:
        for target, source in _flows(function):
            feeds.setdefault(target, []).append(source)
        pending += [
            (function, s.outs[0]) for s in walk(function.body.statements) if type(s) is ir.Op and s.name in ir.UPDATES
        ]
    owners: set[_Holder] = set()
    while pending:
        if (holder := pending.pop()) not in owners:
            owners.add(holder)
            pending += feeds.get(holder, ())
    return owners


def _flows(f: ir.Function) -> Iterator[tuple[_Holder, _Holder]]:
    """Pairs of a holder and one that it may get its array from."""
    yield from [((f, place), (f, result)) for place, result in enumerate(f.body.results or ()) if result.type == ir.REF]
    for s in walk(f.body.statements):
        if type(s) is ir.Op and s.name in _PASS_ON:
            yield from [((f, s.outs[0]), (f, arg)) for arg in s.args[: _PASS_ON[s.name]]]
        elif type(s) is ir.Call:
            yield from [((s.function, p), (f, arg)) for p, arg in zip(s.function.parameters, s.args, strict=True)]
            yield from [((f, out), (s.function, place)) for place, out in enumerate(s.outs)]
        elif isinstance(s, ir.If | ir.Loop):
            for given in (s.yes.results, s.no.results) if type(s) is ir.If else (s.args, s.body.results):  # type: ignore[union-attr]
                yield from [((f, out), (f, operand)) for out, operand in zip(s.outs, given or (), strict=False)]


def _keeping(functions: Sequence[ir.Function]) -> set[_Holder]:
    """The parameters to which a function's results may hold a reference."""
    keeping: set[_Holder] = set()
    known = -1
    while known != len(keeping):
        known = len(keeping)
        for f in functions:
            if ir.REF in (f.result_types or ()):
                kept = list(f.body.results or ())
                for s in walk(f.body.statements):
                    kept += _kept_by(s, keeping)
                    kept += [result for inner in blocks_of(s) for result in inner.results or ()]
                keeping.update([(f, parameter) for parameter in set(kept).intersection(f.parameters)])
    return keeping


def _kept_by(statement: ir.Statement, keeping: set[_Holder]) -> Sequence[ir.Operand]:
    if type(statement) is ir.Call:
        pairs = zip(statement.function.parameters, statement.args, strict=True)
        return [arg for parameter, arg in pairs if (statement.function, parameter) in keeping]
    if isinstance(statement, ir.Host | ir.Unbox) or (type(statement) is ir.Op and statement.name in _KEEP_NOTHING):
        return ()
    return statement.args


class _Cloner:
    def __init__(self, function: ir.Function, owners: set[_Holder], keeping: set[_Holder], is_root: bool) -> None:
        self.function = function
        self.owners = owners
        self.keeping = keeping
        # The variables that hold the only reference to their array, at the statement being looked at.
        self.sole: set[ir.Operand] = set() if is_root else self.owning(function.parameters)

    def owning(self, variables: Sequence[ir.Operand]) -> set[ir.Operand]:
        return {variable for variable in variables if (self.function, variable) in self.owners}

    def demands(self, function: ir.Function, holders: Sequence[ir.Operand | int]) -> list[bool]:
        return [(function, holder) in self.owners for holder in holders]

    def body(self) -> ir.Block:
        function = self.function
        return self.block(function.body, self.demands(function, range(len(function.result_types or ()))), set())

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
        self.sole.difference_update(block.results)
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
        return tuple(handed)

    def may_take(self, array: ir.Operand, among: Sequence[ir.Operand], live: set[ir.Operand]) -> bool:
        return array is ir.NULL or (array in self.sole and array not in live and among.count(array) == 1)

    def statement(self, s: ir.Statement, live: set[ir.Operand], statements: list[ir.Statement]) -> None:
        demands = self.demands(self.function, s.outs)
        owned = self.owning(s.outs)
        if type(s) is ir.If:
            before, after = self.sole, []
            arms = []
            for arm in s.yes, s.no:
                self.sole = set(before)
                arms.append(self.block(arm, demands, live))
                after += [] if arm.results is None else [self.sole]
            self.sole = before.intersection(*after) | owned
            statements.append(ir.If(s.outs, s.args, *arms))
            return
        if type(s) is ir.Loop:
            self.loop(s, demands, live, statements)
            return
        if type(s) is ir.Call:
            args = self.handed(s.args, self.demands(s.function, s.function.parameters), live, statements)
            s = ir.Call(s.outs, args, s.function, s.trace)
        elif type(s) is ir.Op and owned and s.name == "record_add":
            a, b = s.args if self.may_take(s.args[0], s.args, live) else s.args[::-1]
            takes_both = ir.TRUE if self.may_take(b, s.args, live) else ir.FALSE
            self.sole.difference_update([b] if takes_both is ir.TRUE else [])
            statements.append(
                ir.Op(
                    s.outs, (*self.handed((a, b), (True, False), live, statements), takes_both), "record_add_in_place"
                )
            )
            self.sole |= owned
            return
        elif type(s) is ir.Op and owned and s.name in _PASS_ON:
            s = ir.Op(s.outs, self.handed(s.args, [True], live, statements), s.name)
        elif type(s) is not ir.Op or s.name not in _MAKE_NEW:
            owned = set()
        statements.append(s)
        self.sole.difference_update(_kept_by(s, self.keeping))
        self.sole |= owned

    def loop(self, loop: ir.Loop, demands: list[bool], live: set[ir.Operand], statements: list[ir.Statement]) -> None:
        outer = self.owning(list(free_variables([ir.Loop(loop.outs, (), loop.header, loop.body)])))
        args = self.handed(loop.args, demands, live | outer, statements)
        self.sole.difference_update(args)
        self.sole |= self.owning(loop.outs)
        own = self.owning([*loop.outs, *defined(loop.header.statements)])
        for_step = self.owning(list(free_variables(loop.body.statements, loop.body.results)))
        head = self.block(loop.header, (), live | outer | for_step)
        after_head = self.sole & own
        step = self.block(loop.body, demands, (live - own) | outer)
        self.sole = (self.sole - own) | after_head
        statements.append(ir.Loop(loop.outs, args, head, step, loop.parallel))


def _in_place(body: ir.Block) -> ir.Block:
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
        if type(s) is ir.Op and s.name in ir.UPDATES:
            return ir.Op((ir.Var(ir.INT),), names(s.args), "store_add" if s.name == "scatter_add" else "store")
        if type(s) is ir.Op:
            return ir.Op(s.outs, names(s.args), s.name)
        if not isinstance(s, ir.If | ir.Loop):
            return replace(s, args=names(s.args))
        kept = [place for place, name in enumerate(names(s.outs)) if name is s.outs[place]]
        outs = tuple([s.outs[place] for place in kept])
        if type(s) is ir.If:
            return ir.If(outs, s.args, block(s.yes, kept), block(s.no, kept))
        assert type(s) is ir.Loop
        return ir.Loop(outs, names([s.args[place] for place in kept]), block(s.header), block(s.body, kept), s.parallel)

    return block(body)
