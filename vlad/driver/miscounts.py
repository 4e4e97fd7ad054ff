"""Finds the calls that give a procedure too many arguments, and follows the surplus to where it is used.

    (define (area w h) (* w h))
    (define (main) (area 2 3 4))      h is (3 . 4), so * fails, and by then this tail call is no longer pending

Such a call does not fail itself, and it may be right, since a last parameter may gather the others. So only an error
asks, or a build for the errors to come. The method is a control-flow analysis (0-CFA) of the program's own text: each
expression and variable has a set of *facts*, which are the lambdas and the surpluses that may get there. The library
is not entered. The result of one of its procedures is taken to hold whatever procedures it was given.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import NamedTuple, TypeAlias, assert_never

from vlad.syntax import core
from vlad.syntax.core import Call, Expr, Lambda, PairPattern, Pattern, RecordPattern, Variable, variables_of
from vlad.syntax.source import Span
from vlad.values.environment import Environment
from vlad.values.representation import SourceCode


class Miscount(NamedTuple):
    """A call, and a lambda that it may reach whose parameters are more or fewer than its arguments."""

    call: Call
    code: Lambda


_Fact: TypeAlias = Lambda | Miscount


class Miscounts:
    """Those of `root` and of all that it can reach. `defines` has the expression behind each of the program's names."""

    def __init__(self, root: Expr | None, defines: Mapping[str, Expr], environment: Environment) -> None:
        self._defines = defines
        self._environment = environment
        # Dicts serve as sets, since their order decides which call is named.
        self._facts: dict[Hashable, dict[_Fact, None]] = defaultdict(dict)
        self._listeners: dict[Hashable, list[Callable[[_Fact], None]]] = defaultdict(list)
        self._work: list[Callable[[], None]] = []
        self._visited: set[Expr] = set()
        self._operands: dict[Span, list[Expr]] = defaultdict(list)
        self._reached: dict[Span, list[Miscount | None]] = defaultdict(list)
        # Where a pattern takes a surplus apart. Its parameter is meant to gather, unless the error is at such a place.
        self._taken_apart: dict[Miscount, set[Span]] = {}
        if root is not None:
            self._visit_later(root)
        while self._work:
            self._work.pop()()

    def at(self, call: Span) -> Miscount | None:
        """The call itself, if it is miscounted whichever lambda it reaches."""
        reached = self._reached.get(call) or [None]
        return reached[0] if all(each and each not in self._taken_apart for each in reached) else None

    def behind(self, place: Span) -> list[Miscount]:
        """Those whose surplus may be the callee or an argument of the call here, or the value of the binding."""
        found = {fact for operand in self._operands.get(place, ()) for fact in self._facts[operand]}
        suspects = [
            fact for fact in found if isinstance(fact, Miscount) and place in self._taken_apart.get(fact, [place])
        ]
        return sorted(suspects, key=lambda each: (each.call.span.source.name, each.call.span.start, each.code.name))

    # Facts

    def _add(self, node: Hashable, fact: _Fact) -> None:
        if fact not in self._facts[node]:
            self._facts[node][fact] = None
            self._work += [partial(listener, fact) for listener in self._listeners[node]]

    def _listen(self, node: Hashable, listener: Callable[[_Fact], None]) -> None:
        self._listeners[node].append(listener)
        self._work += [partial(listener, fact) for fact in self._facts[node]]

    def _flow(self, source: Hashable, target: Hashable) -> None:
        self._listen(source, partial(self._add, target))

    def _flow_procedures(self, source: Hashable, target: Hashable) -> None:
        self._listen(source, lambda fact: self._add(target, fact) if isinstance(fact, Lambda) else None)

    def _match(self, pattern: Pattern, value: Expr, place: Span) -> None:
        if isinstance(pattern, Variable):
            self._flow(value, pattern)
        elif isinstance(pattern, PairPattern | RecordPattern):
            self._listen(value, partial(self._take_apart, place))
            for variable in variables_of(pattern):
                self._flow_procedures(value, variable)

    def _take_apart(self, place: Span, fact: _Fact) -> None:
        if isinstance(fact, Miscount) and fact.call.arguments:
            self._taken_apart.setdefault(fact, set()).add(place)

    # Expressions

    def _visit_later(self, *exprs: Expr) -> None:
        self._work += [partial(self._visit, expr) for expr in exprs if expr not in self._visited]
        self._visited.update(exprs)

    def _is_value_of(self, part: Expr, whole: Expr) -> None:
        self._visit_later(part)
        self._flow(part, whole)

    def _visit(self, expr: Expr) -> None:
        match expr:
            case core.Local():
                self._flow(expr.variable, expr)
            case core.Global():
                if self._is_own(expr):
                    self._is_value_of(self._defines[expr.name], expr)
            case Lambda():
                self._add(expr, expr)
                if not expr.span.source.library:
                    self._visit_later(expr.body)
            case core.Letrec():
                for variable, member in expr.group:
                    self._visit_later(member)
                    self._flow(member, variable)
                self._is_value_of(expr.body, expr)
            case core.Let():
                self._visit_later(expr.value)
                self._operands[expr.span].append(expr.value)
                self._match(expr.pattern, expr.value, expr.span)
                self._is_value_of(expr.body, expr)
            case core.If():
                self._visit_later(expr.test)
                self._is_value_of(expr.yes, expr)
                self._is_value_of(expr.no, expr)
            case Call():
                self._visit_later(expr.callee, *expr.arguments)
                self._operands[expr.span] += [expr.callee, *expr.arguments]
                self._call(expr)
            case core.Cons():
                self._visit_later(expr.car, expr.cdr)
            case core.Record():
                self._visit_later(expr.values)
            case core.Literal() | core.Fail():
                pass
            case _:
                assert_never(expr)

    def _is_own(self, name: core.Global) -> bool:
        return not name.span.source.library and name.name in self._defines

    def _call(self, call: Call) -> None:
        callee = call.callee
        definition = self._environment.lookup(callee) if isinstance(callee, core.Global) else None
        if definition and isinstance(callee, core.Global) and not self._is_own(callee):
            self._library_call(call, definition.value)
        elif not (definition and definition.listed):
            is_declared = bool(definition and definition.counts)
            self._listen(callee, lambda fact: self._enter(call, fact, is_declared))

    def _library_call(self, call: Call, procedure: object) -> None:
        code = procedure[0].source if type(procedure) is list and isinstance(procedure[0], SourceCode) else None
        given: Sequence[Expr] = call.arguments
        for parameter, argument in zip(_parameters(code) if code else (), given, strict=False):
            if isinstance(parameter, PairPattern | RecordPattern):
                self._listen(argument, partial(self._take_apart, call.span))
        if code and isinstance(code.body, Lambda):
            # It is curried, so its result has parameters of its own, unless it passes them on.
            given = [each for name, each in zip(_parameters(code), given, strict=False) if name is code.body.passes_to]
        for argument in given:
            self._flow_procedures(argument, call)

    def _enter(self, call: Call, code: _Fact, is_declared: bool) -> None:
        if not isinstance(code, Lambda):
            return
        self._flow(code.body, call)
        parameters, given = _parameters(code), len(call.arguments)
        last = max(min(given, code.count) - 1, 0)
        for parameter, argument in zip(parameters[:last], call.arguments, strict=False):
            self._match(parameter, argument, call.span)
        if given == code.count > 0:
            self._match(parameters[-1], call.arguments[-1], call.span)
        else:
            for argument in call.arguments[last:]:
                for variable in [each for parameter in parameters[last:] for each in variables_of(parameter)]:
                    self._flow_procedures(argument, variable)
        # One argument may be several that are packed already.
        if is_declared or given in (1, code.count):
            self._reached[call.span].append(None)
            return
        self._reached[call.span].append(miscount := Miscount(call, code))
        if parameters and (given > code.count or given == 0):
            if isinstance(parameters[-1], Variable):
                self._add(parameters[-1], miscount)
            else:
                self._take_apart(call.span, miscount)


def _parameters(code: Lambda) -> list[Pattern]:
    """As they were written."""
    parameters, rest = [], code.parameter
    for _ in range(code.count - 1):
        assert isinstance(rest, PairPattern)
        parameters.append(rest.car)
        rest = rest.cdr
    return [*parameters, rest] if code.count else []
