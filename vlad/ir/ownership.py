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

from vlad.ir.nodes import (
    FALSE,
    INT,
    NULL,
    REF,
    TRUE,
    UPDATES,
    Block,
    Call,
    Function,
    Host,
    If,
    Loop,
    Op,
    Operand,
    Statement,
    Unbox,
    Var,
    blocks_of,
    defined,
    free_variables,
    reachable,
    walk,
)
from vlad.ir.parallel import Origins, uses_arrays

_MAKE_NEW = frozenset({"blank", "zeros", "product"})
_PASS_ON = {"dense": 1, "copy": 1, "hide": 1, "merge": 2, **dict.fromkeys(UPDATES, 1)}  # and how many arguments
_KEEP_NOTHING = frozenset({"load", "product", "conforms", "same", "differ"})

# A variable of a function, or by its number a result. `effort` lets two functions share a variable.
_Holder = tuple[Function, Operand | int]


def own_arrays(root: Function) -> Function:
    """Changes the functions in place."""
    if uses_arrays(root):
        functions = reachable(root)
        owners, keeping = _owners(functions), _keeping(functions)
        # The others update nothing, and hand nothing to what does.
        involved = {function for function, _ in owners}
        for function in filter(involved.__contains__, functions):
            function.body = _in_place(_Cloner(function, owners, keeping, function is root).body())
    return root


def _owners(functions: Sequence[Function]) -> set[_Holder]:
    feeds: dict[_Holder, list[_Holder]] = {}
    pending: list[_Holder] = []
    for function in functions:
        for target, source in _flows(function):
            feeds.setdefault(target, []).append(source)
        pending += [
            (function, s.outs[0]) for s in walk(function.body.statements) if type(s) is Op and s.name in UPDATES
        ]
    owners: set[_Holder] = set()
    while pending:
        if (holder := pending.pop()) not in owners:
            owners.add(holder)
            pending += feeds.get(holder, ())
    return owners


def _flows(f: Function) -> Iterator[tuple[_Holder, _Holder]]:
    """Pairs of a holder and one that it may get its array from."""
    yield from [((f, place), (f, result)) for place, result in enumerate(f.body.results or ()) if result.type == REF]
    for s in walk(f.body.statements):
        if type(s) is Op and s.name in _PASS_ON:
            yield from [((f, s.outs[0]), (f, arg)) for arg in s.args[: _PASS_ON[s.name]]]
        elif type(s) is Call:
            yield from [((s.function, p), (f, arg)) for p, arg in zip(s.function.parameters, s.args, strict=True)]
            yield from [((f, out), (s.function, place)) for place, out in enumerate(s.outs)]
        elif isinstance(s, If | Loop):
            for given in (s.yes.results, s.no.results) if type(s) is If else (s.args, s.step.results):  # type: ignore[union-attr]
                yield from [((f, out), (f, operand)) for out, operand in zip(s.outs, given or (), strict=False)]


def _keeping(functions: Sequence[Function]) -> set[_Holder]:
    """The parameters to which a function's results may hold a reference."""
    keeping: set[_Holder] = set()
    known = -1
    while known != len(keeping):
        known = len(keeping)
        for f in functions:
            if REF in (f.result_types or ()):
                kept = list(f.body.results or ())
                for s in walk(f.body.statements):
                    kept += _kept_by(s, keeping)
                    kept += [result for inner in blocks_of(s) for result in inner.results or ()]
                keeping.update([(f, parameter) for parameter in set(kept).intersection(f.parameters)])
    return keeping


def _kept_by(statement: Statement, keeping: set[_Holder]) -> Sequence[Operand]:
    if type(statement) is Call:
        pairs = zip(statement.function.parameters, statement.args, strict=True)
        return [arg for parameter, arg in pairs if (statement.function, parameter) in keeping]
    if isinstance(statement, Host | Unbox) or (type(statement) is Op and statement.name in _KEEP_NOTHING):
        return ()
    return statement.args


class _Cloner:
    def __init__(self, function: Function, owners: set[_Holder], keeping: set[_Holder], is_root: bool) -> None:
        self.function = function
        self.owners = owners
        self.keeping = keeping
        # The variables that hold the only reference to their array, at the statement being looked at.
        self.sole: set[Operand] = set() if is_root else self.owning(function.parameters)

    def owning(self, variables: Sequence[Operand]) -> set[Operand]:
        return {variable for variable in variables if (self.function, variable) in self.owners}

    def demands(self, function: Function, holders: Sequence[Operand | int]) -> list[bool]:
        return [(function, holder) in self.owners for holder in holders]

    def body(self) -> Block:
        function = self.function
        return self.block(function.body, self.demands(function, range(len(function.result_types or ()))), set())

    def block(self, block: Block, demands: Sequence[bool], live: set[Operand]) -> Block:
        later = [live | self.owning(block.results or ())]
        for statement in reversed(block.statements):
            used = statement.args if type(statement) is Op else list(free_variables([statement]))
            later.append(later[-1] | owning if (owning := self.owning(used)) else later[-1])
        later.pop()
        statements: list[Statement] = []
        for statement in block.statements:
            self.statement(statement, later.pop(), statements)
        if block.results is None:
            return Block(statements, None)
        results = self.handed(block.results, demands, live, statements)
        self.sole.difference_update(block.results)
        return Block(statements, results)

    def handed(
        self, operands: Sequence[Operand], demands: Sequence[bool], live: set[Operand], statements: list[Statement]
    ) -> tuple[Operand, ...]:
        handed = list(operands)
        for place, demanded in enumerate(demands):
            if demanded and not self.may_take(operands[place], operands, live):
                handed[place] = clone = Var(REF)
                statements.append(Op((clone,), (operands[place],), "clone"))
        return tuple(handed)

    def may_take(self, array: Operand, among: Sequence[Operand], live: set[Operand]) -> bool:
        return array is NULL or (array in self.sole and array not in live and among.count(array) == 1)

    def statement(self, s: Statement, live: set[Operand], statements: list[Statement]) -> None:
        demands = self.demands(self.function, s.outs)
        owned = self.owning(s.outs)
        if type(s) is If:
            before, after = self.sole, []
            arms = []
            for arm in s.yes, s.no:
                self.sole = set(before)
                arms.append(self.block(arm, demands, live))
                after += [] if arm.results is None else [self.sole]
            self.sole = before.intersection(*after) | owned
            statements.append(If(s.outs, s.args, *arms))
            return
        if type(s) is Loop:
            self.loop(s, demands, live, statements)
            return
        if type(s) is Call:
            args = self.handed(s.args, self.demands(s.function, s.function.parameters), live, statements)
            s = Call(s.outs, args, s.function, s.trace)
        elif type(s) is Op and owned and s.name == "merge":
            a, b = s.args if self.may_take(s.args[0], s.args, live) else s.args[::-1]
            takes_both = TRUE if self.may_take(b, s.args, live) else FALSE
            self.sole.difference_update([b] if takes_both is TRUE else [])
            statements.append(Op(s.outs, (*self.handed((a, b), (True, False), live, statements), takes_both), "absorb"))
            self.sole |= owned
            return
        elif type(s) is Op and owned and s.name in _PASS_ON:
            s = Op(s.outs, self.handed(s.args, [True], live, statements), s.name)
        elif type(s) is not Op or s.name not in _MAKE_NEW:
            owned = set()
        statements.append(s)
        self.sole.difference_update(_kept_by(s, self.keeping))
        self.sole |= owned

    def loop(self, loop: Loop, demands: list[bool], live: set[Operand], statements: list[Statement]) -> None:
        outer = self.owning(list(free_variables([Loop(loop.outs, (), loop.head, loop.step)])))
        args = self.handed(loop.args, demands, live | outer, statements)
        self.sole.difference_update(args)
        self.sole |= self.owning(loop.outs)
        own = self.owning([*loop.outs, *defined(loop.head.statements)])
        for_step = self.owning(list(free_variables(loop.step.statements, loop.step.results)))
        head = self.block(loop.head, (), live | outer | for_step)
        after_head = self.sole & own
        step = self.block(loop.step, demands, (live - own) | outer)
        self.sole = (self.sole - own) | after_head
        statements.append(Loop(loop.outs, args, head, step, loop.parallel))


def _in_place(body: Block) -> Block:
    """Each later state of an array goes by the name of the first, and loops and branches no longer pass it on."""
    origins = Origins(body.statements)

    def names(operands: Sequence[Operand]) -> tuple[Operand, ...]:
        return tuple([origins.of(operand) if operand.type == REF else operand for operand in operands])

    def block(old: Block, places: Sequence[int] | None = None) -> Block:
        results = old.results
        if results is not None:
            results = names(results if places is None else [results[place] for place in places])
        return Block([statement(s) for s in old.statements], results)

    def statement(s: Statement) -> Statement:
        if type(s) is Op and s.name in UPDATES:
            return Op((Var(INT),), names(s.args), "increase" if s.name == "add-at" else "store")
        if type(s) is Op:
            return Op(s.outs, names(s.args), s.name)
        if not isinstance(s, If | Loop):
            return replace(s, args=names(s.args))
        kept = [place for place, name in enumerate(names(s.outs)) if name is s.outs[place]]
        outs = tuple([s.outs[place] for place in kept])
        if type(s) is If:
            return If(outs, s.args, block(s.yes, kept), block(s.no, kept))
        assert type(s) is Loop
        return Loop(outs, names([s.args[place] for place in kept]), block(s.head), block(s.step, kept), s.parallel)

    return block(body)
