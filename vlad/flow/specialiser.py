"""The abstract interpreter: runs core expressions on abstract values, and emits IR as it goes.

    (let (((cons f x) (cons sin (read-real)))) (f x))      emits      x0 = host read;  x1 = sin x0

Pairs, closures, bundles and dispatch happen here, once, so none of them reaches the IR unless run time
chooses it. Whatever would fail becomes an error in the emitted code, raised only if it is reached.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple, NoReturn, assert_never

from vlad.flow import records
from vlad.flow.arguments import refuse_spread_list
from vlad.flow.arithmetic import apply_to_reals, apply_to_written_operands, require_written_operands
from vlad.flow.arrays import Arrays
from vlad.flow.attempts import Attempts
from vlad.flow.basis import Basis
from vlad.flow.call_pattern import Application
from vlad.flow.calls import Calls, Routine
from vlad.flow.comprehensions import Comprehensions
from vlad.flow.constants import Constants
from vlad.flow.custom_rules import RuleMaker
from vlad.flow.derivatives import CareWanted, Derivatives
from vlad.flow.emitter import Boxing, Emitter
from vlad.flow.kernels import Kernels
from vlad.flow.kinds import PAIR_KIND, Family, Kind, Kinds, SensitivityWanted
from vlad.flow.places import Context, EndlessNesting, Place
from vlad.flow.primitives import Primitives, equal_atoms
from vlad.flow.shapes import Shape, forget_grammars
from vlad.flow.taylor import Series
from vlad.flow.values import NIL, Choice, InBox, Known, Node, Value, packed, pair, tag_of
from vlad.flow.watch import Watch
from vlad.ir import nodes as ir
from vlad.ir.ad.reverse import Simplify
from vlad.ir.assumptions import FINITE_DERIVATIVES
from vlad.ir.builder import Unreachable
from vlad.ir.heap_layout import Pool
from vlad.ir.passes.simplify import Simplifier
from vlad.primitives.procedures import PRIMITIVES, Primitive
from vlad.syntax import core
from vlad.syntax.core import Expr, Lambda, PairPattern, Pattern, RecordPattern, Variable
from vlad.syntax.source import Span
from vlad.values import messages
from vlad.values.arguments import is_taken_as_written
from vlad.values.environment import Definition, Environment

# How many levels of nested closures each try tells apart. More levels slow the fixed point of every recursion over
# closures, so they are used only where the program would otherwise be refused.
_LEVELS = (0, 2, 16)


class Analysed(NamedTuple):
    """`result` is None if the expression never gives a value. `boxings` say where shapes became dynamic."""

    function: ir.Function
    result: Shape | None
    boxings: Sequence[Boxing]
    careful: bool


def specialise(
    expr: Expr | Application,
    environment: Environment,
    kinds: Kinds,
    pool: Pool,
    most_steps: int,
    disabled: frozenset[Hashable],
    simplifier: Simplifier,
    has_library: bool,
) -> Analysed:
    """Code goes through the `simplifier` before it is differentiated."""
    sensitive: set[Kind] = set()
    levels = iter(_LEVELS)
    kinds.count_up_to(next(levels))
    while True:
        try:
            emitter = Emitter(kinds, pool, disabled)
            simplify = simplifier.without(disabled, emitter.careful).simplify
            return _Specialiser(environment, emitter, sensitive, most_steps, simplify, has_library).top_level(expr)
        except SensitivityWanted as request:
            if request.kind in sensitive:
                raise ir.CompilerBug("a sensitivity that was asked for is still withheld") from None
            sensitive.add(request.kind)
        except CareWanted:
            disabled |= {FINITE_DERIVATIVES}
        except EndlessNesting:
            if (more := next(levels, None)) is None:
                raise
            kinds.count_up_to(more)
            forget_grammars()


class _Scope:
    """One activation of a body. The procedures of its own group are made only if it uses them."""

    __slots__ = ("captured", "context", "group", "values")

    def __init__(self, context: Context, code: Lambda | None = None, captured: Sequence[Value] = ()) -> None:
        self.context = context
        self.values: dict[Variable, Value] = {}
        self.group = code.group if code else ()
        self.captured = tuple(captured)


class _Specialiser:
    def __init__(
        self,
        environment: Environment,
        emitter: Emitter,
        sensitive: set[Kind],
        most_steps: int,
        simplify: Simplify,
        has_library: bool,
    ) -> None:
        self.environment = environment
        self.emitter = emitter
        self.calls = Calls(emitter, most_steps)
        self.constants = Constants(emitter)
        self.basis = Basis(emitter, self.calls)
        self.derivatives = derivatives = Derivatives(emitter, self.calls, self.basis, self.apply, sensitive, simplify)
        arrays = Arrays(emitter, Comprehensions(emitter, self.apply, self.call_lowering))
        rules = RuleMaker(emitter, self.calls, self.apply)
        series, attempts = Series(derivatives), Attempts(emitter, self.apply)
        kernels = Kernels(emitter, self.calls, self.apply, self.prelude, has_library)
        self.primitives = Primitives(
            emitter, self.apply, self.basis, derivatives, series, rules, arrays, attempts, kernels, Watch(derivatives)
        )
        self.routines: dict[Lambda, Routine] = {}

    def top_level(self, expr: Expr | Application) -> Analysed:
        emitter, context = self.emitter, Context(tail=False)
        emitter.code.open()
        leaves: list[ir.Operand] = []
        parameters: list[ir.Var] = []
        try:
            if isinstance(expr, Application):
                lengths = iter(expr.lengths)
                argument = self.constants.unknown(expr.argument, parameters, lengths)
                procedure = self.constants.unknown(expr.procedure, parameters, lengths)
                value = self.apply(procedure, [argument], Place(None, context))
            else:
                value = self.evaluate(expr, _Scope(context), False)
            shape = emitter.exported(value, leaves)
            # A backpropagator that outlives the expression may be asked for anything.
            emitter.check_complete(shape)
            if not emitter.careful and emitter.kinds.held(shape.procedures, Family.BACKPROPAGATOR):
                raise CareWanted
        except Unreachable:
            main = ir.Function("main", tuple(parameters), None).finish(emitter.code.close(None))
            return Analysed(main, None, emitter.boxings, emitter.careful)
        main = ir.Function("main", tuple(parameters), ir.types_of(leaves)).finish(emitter.code.close(leaves))
        return Analysed(main, shape, emitter.boxings, emitter.careful)

    def place(self, span: Span, scope: _Scope, tail: bool = False, owner: str = "") -> Place:
        if span.source.library:
            return Place(None, scope.context, tail)
        self.emitter.latest = span
        return Place(span, scope.context, tail, owner)

    def evaluate(self, expr: Expr, scope: _Scope, tail: bool) -> Value:
        emitter = self.emitter
        while True:
            if type(expr) is core.Local:
                value = self.lookup(expr.variable, scope)
                return emitter.narrowed(value) if isinstance(value, Choice | InBox) else value
            if type(expr) is core.Call:
                return self.call(expr, scope, tail)
            if type(expr) is core.If:
                test = tag_of(self.evaluate(expr.test, scope, False))
                known = emitter.code.truth(test)
                if known is None:
                    return self.branch(test, expr, scope, tail)
                expr = expr.yes if known else expr.no
            elif type(expr) is core.Let:
                self.let(expr, self.evaluate(expr.value, scope, False), scope)
                expr = expr.body
            elif type(expr) is core.Letrec:
                captured = tuple([self.lookup(variable, scope) for variable in expr.group[0][1].captured])
                scope.values.update([(variable, self.closure(code, captured)) for variable, code in expr.group])
                expr = expr.body
            else:
                return self.simple(expr, scope)  # type: ignore[arg-type]

    def simple(
        self, expr: core.Literal | core.Global | Lambda | core.Cons | core.Record | core.Fail, scope: _Scope
    ) -> Value:
        match expr:
            case core.Literal():
                return self.constants.value(expr.value)
            case core.Global():
                return self.constants.value(self.definition(expr, scope).value)
            case Lambda():
                return self.closure(expr, tuple([self.lookup(variable, scope) for variable in expr.captured]))
            case core.Cons():
                return pair(self.evaluate(expr.car, scope, False), self.evaluate(expr.cdr, scope, False))
            case core.Record():
                values = self.evaluate(expr.values, scope, False)
                return records.made(self.emitter, self.emitter.kinds.record(expr.names), values)
            case core.Fail():
                self.emitter.fail(self.place(expr.span, scope), messages.verbatim, expr.message)
            case _:
                assert_never(expr)

    def branch(self, test: ir.Operand, expr: core.If, scope: _Scope, tail: bool) -> Value:
        return self.emitter.branch(
            test, lambda: self.evaluate(expr.yes, scope, tail), lambda: self.evaluate(expr.no, scope, tail)
        )

    def lookup(self, variable: Variable, scope: _Scope) -> Value:
        value = scope.values.get(variable)
        if value is None:
            code = next(code for name, code in scope.group if name is variable)
            value = scope.values[variable] = self.closure(code, scope.captured)
        return value

    def closure(self, code: Lambda, captured: tuple[Value, ...]) -> Node:
        return Node(self.emitter.kinds.get(Family.CLOSURE, code, len(captured)), captured)

    def definition(self, name: core.Global, scope: _Scope) -> Definition:
        return self.environment.lookup(name) or self.emitter.fail(
            self.place(name.span, scope), messages.unbound, name.name
        )

    def let(self, let: core.Let, value: Value, scope: _Scope) -> None:
        def fail() -> NoReturn:
            self.emitter.fail(self.place(let.span, scope), messages.pattern_mismatch, let.pattern, value)

        self.match(let.pattern, value, scope.values, fail)

    def match(self, pattern: Pattern, value: Value, bound: dict[Variable, Value], fail: Callable[[], NoReturn]) -> None:
        while type(pattern) is PairPattern:
            car, value = self.emitter.expect(value, PAIR_KIND, fail).parts
            self.match(pattern.car, car, bound, fail)
            pattern = pattern.cdr
        if isinstance(pattern, Variable):
            bound[pattern] = value
        elif isinstance(pattern, RecordPattern):
            fields = records.matched(self.emitter, value, pattern.names, fail)
            for part, field in zip(pattern.patterns, fields, strict=True):
                self.match(part, field, bound, fail)
        elif not isinstance(pattern, PairPattern):
            self.emitter.require(equal_atoms(self.emitter, value, self.constants.value(pattern.value)), fail)

    def call(self, call: core.Call, scope: _Scope, tail: bool) -> Value:
        self.calls.steps += 1
        definition = self.definition(call.callee, scope) if type(call.callee) is core.Global else None
        if definition is None:
            callee = self.evaluate(call.callee, scope, False)
        else:
            callee = self.constants.value(definition.value if definition.listed is None else definition.listed)
        arguments = [self.evaluate(argument, scope, False) for argument in call.arguments]
        at = self.place(call.span, scope, tail, messages.owner_of(call))
        if definition and isinstance(call.callee, core.Global):
            if definition.counts and len(arguments) not in definition.counts:
                self.emitter.fail(at, messages.wrong_written_count, call.callee.name, definition.counts, len(arguments))
            if is_taken_as_written(call, definition):
                if call.applied:
                    return apply_to_written_operands(self.basis, call.callee.name, arguments, at)
                require_written_operands(self.basis, call.callee.name, arguments, at)
        is_listed = definition is not None and definition.listed is not None
        if is_listed:
            arguments = [packed([*arguments, NIL])]
        refuse_spread_list(self.basis, callee, arguments, at)
        if not call.applied:
            return pair(self.constants.value(is_listed), callee)
        return self.apply(callee, arguments, at)

    def apply(self, callee: Value, arguments: Sequence[Value], at: Place) -> Value:
        emitter = self.emitter
        if type(callee) is Node and callee.kind.family is not Family.WITHHELD and callee.kind.is_procedure:
            return self.apply_known(callee, arguments, at)
        callable_ = emitter.test(callee, lambda kind: kind.is_procedure)
        emitter.require(callable_, lambda: emitter.fail(at, messages.not_a_procedure, callee))
        kinds = [kind for kind in emitter.possible(callee) if kind.is_procedure]
        return emitter.dispatch(callee, lambda known: self.apply_known(known, arguments, at), kinds)

    def apply_known(self, callee: Known, arguments: Sequence[Value], at: Place) -> Value:
        match callee.kind.family:
            case Family.PRIMITIVE:
                if isinstance(row := PRIMITIVES[callee.kind.payload], Primitive):
                    return self.primitives.call(row, packed(arguments), at)
                return apply_to_reals(self.basis, row, arguments, at)
            case Family.CLOSURE:
                return self.enter(callee.kind.payload, callee.parts, packed(arguments), at)
            case Family.BUNDLE:
                return self.derivatives.forward(callee, packed(arguments), at)
            case Family.REVERSED:
                return self.derivatives.reverse(callee, packed(arguments), at)
            case Family.BACKPROPAGATOR:
                return self.derivatives.backpropagate(callee, packed(arguments), at)
        raise ir.CompilerBug(f"there is no way to call a value of the family {callee.kind.family.value}")

    def call_lowering(self, primitive: str, arguments: Sequence[Value], at: Place) -> Value:
        """Call the prelude procedure that the primitive's row names."""
        row = PRIMITIVES[primitive]
        assert isinstance(row, Primitive)
        return self.apply(self.prelude(row.lowering), arguments, at._replace(tail=False))

    def prelude(self, name: str) -> Value:
        definition = self.environment.library(name)
        assert definition is not None
        return self.constants.value(definition.value)

    def enter(self, code: Lambda, captured: Sequence[Value], argument: Value, at: Place) -> Value:
        bound = dict(zip(code.captured, captured, strict=True))
        self.match(
            code.parameter, argument, bound, lambda: self.emitter.fail(at, messages.parameter_mismatch, code, argument)
        )
        if type(code.body) is core.Local and code.body.variable in bound:
            return bound[code.body.variable]
        if code not in self.routines:
            self.routines[code] = self.routine(code, list(bound))
        return self.calls.call(self.routines[code], list(bound.values()), at.callee(code.span.source.library))

    def routine(self, code: Lambda, variables: Sequence[Variable]) -> Routine:
        def body(values: Sequence[Value], context: Context) -> Value:
            scope = _Scope(context, code, values[: len(code.captured)])
            scope.values.update(zip(variables, values, strict=True))
            return self.evaluate(code.body, scope, True)

        return Routine(code, code.name, None if code.span.source.library else code.span, body)
