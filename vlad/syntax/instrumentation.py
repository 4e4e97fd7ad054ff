"""Instrumented code: made from a lambda, so that the prelude can look inside closures and trace them.

`(%instrument role f)` is a closure over what `f` captures, with the code for that role:

    contents    () gives the list of the captured values
    refill      (list) gives f with those values in their place
    trace       (rules state sf sx x) gives (y sy . state): y is (f x), and each s is the *tracer* of its value

A tracer holds a note for each real of its value that depends on the traced argument. The body still computes on plain
values, and hands each call to `%traced`, which prelude/linear-map/tracers.vlad defines with the rest.

    (lambda (x) (g (sin x)))   =>   (y sy . state) = ((%traced sin '() sx) rules state '() sx x)
                                    ((%traced g sg sy) rules state sg sy y)

A lambda inside the body stays as it is, and is instrumented when it is called.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, reduce
from typing import Any, Final, NamedTuple, assert_never

from vlad.syntax import core
from vlad.syntax.core import Expr, Lambda, PairPattern, Pattern, RecordPattern, Variable
from vlad.syntax.data import NIL
from vlad.syntax.source import IN_LIBRARY, Span

_NONE: Final = core.Literal(NIL)


@cache
def instrumented(role: str, code: Lambda) -> Lambda:
    return {"contents": _contents, "refill": _refill, "trace": _Tracing().procedure}[role](code)


def _contents(code: Lambda) -> Lambda:
    contents = _chain(core.Cons, [*map(core.Local, code.captured), _NONE])
    return Lambda(code.name, Variable("nothing"), 1, contents, IN_LIBRARY, code.captured)


def _refill(code: Lambda) -> Lambda:
    parameter = _chain(PairPattern, [*code.captured, Variable("end")])
    own_name = next((variable for variable, member in code.group if member is code), None)
    body: Expr = code if own_name is None else core.Letrec(code.group, core.Local(own_name))
    return Lambda(code.name, parameter, 1, body, IN_LIBRARY, tuple([Variable("old") for _ in code.captured]))


def _chain(join: Callable[[Any, Any], Any], items: Sequence[Any]) -> Any:
    return reduce(lambda rest, item: join(item, rest), reversed(items))


def _library_call(name: str, *arguments: Expr) -> core.Call:
    return core.Call(core.Global(name, IN_LIBRARY), arguments, IN_LIBRARY)


class _Traced(NamedTuple):
    """A value and its tracer, as expressions that have no effects and are cheap to repeat."""

    value: Expr
    tracer: Expr


class _Tracing:
    def __init__(self) -> None:
        self._rules = Variable("rules")
        self._state = Variable("state")
        self._tracers: dict[Variable, Expr] = {}
        # The lets and letrecs of the block that is being written, each waiting for its body.
        self._bindings: list[core.Let | core.Letrec] = []

    def procedure(self, code: Lambda) -> Lambda:
        own, given, argument = Variable("sf"), Variable("sx"), Variable("x")
        parameter = _chain(PairPattern, [self._rules, self._state, own, given, argument])
        self._share_out(_chain(PairPattern, [*code.captured, Variable("end")]), core.Local(own))
        if code.group:
            self._bindings.append(core.Letrec(code.group, _NONE))
            self._tracers |= {variable: core.Local(own) for variable, _ in code.group}
        # This call only checks the argument, so that a wrong one gets the error of a call and not that of a let.
        self._bind(
            core.Call(
                Lambda(code.name, code.parameter, code.count, _NONE, code.span), (core.Local(argument),), IN_LIBRARY
            )
        )
        self._match(code.parameter, _Traced(core.Local(argument), core.Local(given)), IN_LIBRARY)
        return Lambda(code.name, parameter, 5, self._finish(code.body), code.span, code.captured)

    def _finish(self, expr: Expr) -> Expr:
        """The open block, ending in the value of `expr`, its tracer and the state. A tail call stays one."""
        expr = self._past_bindings(expr)
        if isinstance(expr, core.If | core.Call):
            body = self._branch_or_call(expr)
        else:
            value, tracer = self._operand(expr)
            body = core.Cons(value, core.Cons(tracer, core.Local(self._state)))
        for binding in reversed(self._bindings):
            binding.body, body = body, binding
        return body

    def _arm(self, expr: Expr) -> Expr:
        around, state, self._bindings = self._bindings, self._state, []
        arm = self._finish(expr)
        self._bindings, self._state = around, state
        return arm

    def _past_bindings(self, expr: Expr) -> Expr:
        while isinstance(expr, core.Let | core.Letrec):
            if isinstance(expr, core.Let):
                self._match(expr.pattern, self._operand(expr.value), expr.span)
            elif expr.group:
                tracer = self._of_captured(expr.group[0][1])
                self._bindings.append(core.Letrec(expr.group, _NONE))
                self._tracers |= {variable: tracer for variable, _ in expr.group}
            expr = expr.body
        return expr

    def _operand(self, expr: Expr) -> _Traced:
        match expr:
            case core.Literal():
                return _Traced(expr, _NONE)
            case core.Local():
                return _Traced(expr, self._tracers[expr.variable])
            case core.Global() | core.Fail():
                return _Traced(self._bind(expr), _NONE)
            case core.Call(applied=False):
                return _Traced(self._bind(expr), _NONE)
            case Lambda():
                return _Traced(self._bind(expr), self._of_captured(expr))
            case core.Cons():
                return self._pair(self._operand(expr.car), self._operand(expr.cdr))
            case core.Record():
                fields = self._operand(expr.values)
                return _Traced(self._bind(core.Record(expr.names, fields.value)), fields.tracer)
            case core.Let() | core.Letrec():
                return self._operand(self._past_bindings(expr))
            case core.If() | core.Call():
                results = self._branch_or_call(expr)
                value, tracer, self._state = Variable("y"), Variable("sy"), Variable("state")
                self._bindings.append(
                    core.Let(_chain(PairPattern, [value, tracer, self._state]), results, _NONE, IN_LIBRARY)
                )
                return _Traced(core.Local(value), core.Local(tracer))
            case _:
                assert_never(expr)

    def _branch_or_call(self, expr: core.If | core.Call) -> Expr:
        if isinstance(expr, core.If):
            return core.If(self._operand(expr.test).value, self._arm(expr.yes), self._arm(expr.no))
        callee = self._operand(expr.callee)
        operands = [self._operand(argument) for argument in expr.arguments]
        argument = _chain(self._pair, operands or [_Traced(_NONE, _NONE)])
        values, tracers = tuple([each.value for each in operands]), [each.tracer for each in operands]
        # The traced call gets its arguments packed, so a call that is not applied checks them as they were written.
        if isinstance(expr.callee, core.Global):
            # A name may be declared to take its arguments as one list, which is known only when the call runs.
            is_listed, target = Variable("listed"), Variable("target")
            lookup = core.Call(expr.callee, values, expr.span, expr.owner, applied=False)
            self._bindings.append(core.Let(PairPattern(is_listed, target), lookup, _NONE, IN_LIBRARY))
            callee = _Traced(core.Local(target), _NONE)
            listed_tracer = _chain(self._tracer_cons, [*tracers, _NONE])
            argument = _Traced(
                self._bind(core.If(core.Local(is_listed), _chain(core.Cons, [*values, _NONE]), argument.value)),
                self._bind(core.If(core.Local(is_listed), listed_tracer, argument.tracer)),
            )
        elif len(values) > 1:
            self._bind(core.Call(callee.value, values, expr.span, applied=False))
        traced = _library_call("%traced", callee.value, callee.tracer, argument.tracer)
        arguments = (core.Local(self._rules), core.Local(self._state), callee.tracer, argument.tracer, argument.value)
        return core.Call(traced, arguments, expr.span)

    def _bind(self, expr: Expr) -> Expr:
        variable = Variable("t")
        self._bindings.append(core.Let(variable, expr, _NONE, IN_LIBRARY))
        return core.Local(variable)

    def _pair(self, car: _Traced, cdr: _Traced) -> _Traced:
        tracer = self._tracer_cons(car.tracer, cdr.tracer)
        return _Traced(self._bind(core.Cons(car.value, cdr.value)), _NONE if tracer is _NONE else self._bind(tracer))

    def _tracer_cons(self, car: Expr, cdr: Expr) -> Expr:
        return _NONE if car is cdr is _NONE else _library_call("%tracer-cons", car, cdr)

    def _of_captured(self, code: Lambda) -> Expr:
        return self._bind(_chain(self._tracer_cons, [*[self._tracers[each] for each in code.captured], _NONE]))

    def _match(self, pattern: Pattern, given: _Traced, span: Span) -> None:
        self._bindings.append(core.Let(pattern, given.value, _NONE, span))
        self._share_out(pattern, given.tracer, given.value if _has_record(pattern) else _NONE)

    def _share_out(self, pattern: Pattern, tracer: Expr, value: Expr = _NONE) -> None:
        """Only a record needs its `value`, to know which tracer goes with which name."""
        while isinstance(pattern, PairPattern):
            car, cdr = Variable("car"), Variable("cdr")
            self._bindings.append(
                core.Let(PairPattern(car, cdr), _library_call("%tracer-halves", tracer), _NONE, IN_LIBRARY)
            )
            head, value = (value, value) if value is _NONE else self._halves(value)
            self._share_out(pattern.car, core.Local(car), head)
            pattern, tracer = pattern.cdr, core.Local(cdr)
        if isinstance(pattern, RecordPattern):
            tracers = self._bind(_library_call("%tracers-by-name", value, tracer))
            for name, part in zip(pattern.names, pattern.patterns, strict=True):
                own = [self._bind(_library_call("field", each, core.Literal(name))) for each in (tracers, value)]
                self._share_out(part, *own)
        if isinstance(pattern, Variable):
            self._tracers[pattern] = tracer

    def _halves(self, pair: Expr) -> tuple[Expr, Expr]:
        car, cdr = Variable("car"), Variable("cdr")
        self._bindings.append(core.Let(PairPattern(car, cdr), pair, _NONE, IN_LIBRARY))
        return core.Local(car), core.Local(cdr)


def _has_record(pattern: Pattern) -> bool:
    if isinstance(pattern, PairPattern):
        return _has_record(pattern.car) or _has_record(pattern.cdr)
    return isinstance(pattern, RecordPattern)
