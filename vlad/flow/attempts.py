"""`%attempt`: a call whose numerical failure is caught.

The thunk is unfolded like any other call. If its code cannot fail numerically, that is all. Otherwise the code is
taken back and made a function, `thunk`, with two wrappers:

    failed, y₀ = catching (stop_gradient x)     the back end catches a failure in this one
    if failed then fallback () else repeating (x, y₀)

No derivative goes through `catching`, so none has a share of the failed work, and no rule runs there or fails there.
`repeating` calls the thunk again, muted and on the same input, for a transform to differentiate. If none does, it
becomes y₀.
"""

from __future__ import annotations

from collections.abc import Sequence

from vlad.flow.emitter import Apply, Emitter, unreachable
from vlad.flow.lattice import bounded
from vlad.flow.places import Place
from vlad.flow.values import Value, assembled
from vlad.ir import nodes as ir
from vlad.ir.actions import Action, Site
from vlad.ir.attributes import Attributes
from vlad.ir.builder import Builder, Unreachable
from vlad.ir.traversal import defined, effects, free_variables, reachable, reads_input, walk


class Attempts:
    def __init__(self, emitter: Emitter, apply: Apply) -> None:
        self.emitter = emitter
        self.apply = apply

    def call(self, at: Place, thunk: Value, fallback: Value) -> Value:
        emitter, code = self.emitter, self.emitter.code
        mark, start = code.mark(), len(code.statements)
        try:
            value: Value | None = self.apply(thunk, (), at._replace(tail=False))
        except Unreachable:
            value = None
        if not _may_fail_numerically(code.statements[start:]):
            return value or unreachable()
        shape = bounded(value.shape) if value else None
        leaves = emitter.leaves(value, shape) if value and shape else []
        statements = code.statements[start:]
        code.rewind(mark)

        # A leaf from before the thunk stays as it is, with all that is known of it.
        inner = set(defined(statements))
        results = tuple(dict.fromkeys([leaf for leaf in leaves if leaf in inner]))
        args = tuple(free_variables(statements))
        function = ir.Function("thunk", args, ir.types_of(results) if shape else None, Attributes(noinline=True))
        function.finish(ir.Block(statements, results if shape else None))
        differentiable = any(result.type != ir.INT for result in results)
        actions = {effect.site.action for effect in effects(function)}
        if differentiable and Action.WRITE_CSV in actions and not actions.isdisjoint((Action.TABLE, Action.FIELDS)):
            emitter.refuse("the thunk of an attempt both reads and writes files, so it cannot be run again")
        place = _seek(code, ir.constant(ir.INT, -1)) if differentiable and _may_read(function) else ()
        stopped = [arg if arg.type == ir.INT else code.op("stop_gradient", arg) for arg in args]
        failed, *found = code.call(_catching(function), stopped)
        if shape is None:
            return self.apply(fallback, (), at)

        def succeeded() -> Value:
            again = code.call(_repeating(function, bool(place)), [*args, *place, *found]) if differentiable else found
            given: dict[ir.Operand, ir.Operand] = dict(zip(results, again, strict=True))
            return assembled(shape, iter([given.get(leaf, leaf) for leaf in leaves]))

        return emitter.branch(failed, lambda: self.apply(fallback, (), at), succeeded)


def _may_fail_numerically(statements: Sequence[ir.Statement]) -> bool:
    """Whether a numerical failure can come out of them. It is taken to come out of a function that is unfinished."""
    pending, seen = [statements], set[ir.Function]()
    while pending:
        for s in walk(pending.pop()):
            if type(s) is ir.Host and s.site.numerical:
                return True
            if type(s) is ir.Call and s.function not in seen and not s.function.attributes.sealed:
                if not s.function.finished:
                    return True
                seen.add(s.function)
                pending.append(s.function.body.statements)
    return False


def _catching(thunk: ir.Function) -> ir.Function:
    parameters, outs = ir.fresh(ir.types_of(thunk.parameters)), ir.fresh(thunk.result_types or ())
    body = ir.Block([ir.Call(outs, parameters, thunk)], None if thunk.result_types is None else (ir.FALSE, *outs))
    return ir.Function("attempt", parameters, (ir.INT, *ir.types_of(outs)), Attributes(catches=True)).finish(body)


def _repeating(thunk: ir.Function, rereads: bool) -> ir.Function:
    """It takes the thunk's arguments, the place in the input if it `rereads`, and the thunk's results."""
    code, args, place = Builder(), ir.fresh(ir.types_of(thunk.parameters)), ir.fresh([ir.INT] * rereads)
    if rereads:
        _seek(code, *place)
    results = tuple(code.call(thunk, args))
    parameters, attributes = (*args, *place, *ir.fresh(ir.types_of(results))), Attributes(repeats=True, muted=True)
    function = ir.Function("attempt.again", parameters, thunk.result_types, attributes)
    return function.finish(ir.Block(code.statements, results))


def _may_read(thunk: ir.Function) -> bool:
    return reads_input(thunk) or not all(function.finished for function in reachable(thunk))


def _seek(code: Builder, place: ir.Operand) -> Sequence[ir.Var]:
    return code.host(Site(Action.SEEK, ()), [place], [ir.INT], ())
