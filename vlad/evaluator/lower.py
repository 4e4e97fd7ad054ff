"""Core to steps.

    (lambda (l n) (f (car l) n))    =>    check pair? x;  l, n = x;  check pair? l;  a, _ = l;  tail call f (a, n)

A top-level name is a constant here (see `linker`). When the callee is known, its pattern is matched at the
call, where most of the matching cancels against the packing. A small body is then written in line, and any
other is entered through its `DirectCode`, so a named `let` makes neither a closure nor a pair.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Final, NamedTuple, assert_never

from vlad.evaluator import records
from vlad.evaluator import steps as st
from vlad.evaluator.arithmetic import on_written_operands, require_written_operands
from vlad.evaluator.builder import Builder
from vlad.evaluator.expansions import expand
from vlad.evaluator.invocation import Invocation, packing
from vlad.evaluator.liveness import finished, free_variables
from vlad.evaluator.steps import CALLER, Atom, Block, Const, Place, Return, Routine, Site, Var, fresh
from vlad.syntax import core
from vlad.syntax.core import Expr, Lambda, PairPattern, Pattern, RecordPattern, Variable, variables_of
from vlad.syntax.data import NIL, fits_literal
from vlad.syntax.failures import Failure
from vlad.syntax.source import Span
from vlad.values import messages
from vlad.values.arguments import is_taken_as_written, refuse_spread_list
from vlad.values.linker import Linker, code_of
from vlad.values.representation import DerivedCode, DirectCode, LinkedCode, PrimitiveCode, SourceCode

# Python compiles 100 levels of indentation. A branch deeper than this becomes a routine of its own.
_DEEPEST_BRANCH: Final = 40
# In core nodes: the largest body to write in line, and the most that one call may grow to.
_SMALL_BODY: Final = 36
_MOST_INLINED: Final = 120


class ExpressionCode(LinkedCode):
    """A top-level expression."""

    def __init__(self, source: Expr, linker: Linker) -> None:
        super().__init__("", linker)
        self.source = source


class _Member(NamedTuple):
    """A procedure of a letrec. Its closure is made where it is used, so no value is cyclic."""

    source: Lambda
    captured: tuple[Atom, ...]


class _Frame(NamedTuple):
    """One activation of a lambda, which may have been written in line.

    `caller` is the user's tail call that led to it, and `pending` the calls around it in the same routine.
    """

    bindings: dict[Variable, Atom | _Member]
    linker: Linker
    caller: Place | None
    pending: Site
    inlined: tuple[Lambda, ...]

    def blame(self, span: Span) -> Place | None:
        return self.caller if span.source.library else span

    def site(self, span: Span) -> Site:
        return _site(self.blame(span), self.pending)


def _site(place: Place | None, pending: Site) -> Site:
    return pending if place is None else (place, *pending)


def lower(code: LinkedCode) -> Routine:
    lowering = _Lowering(code)
    builder = lowering.builder
    assert code.linker is not None
    frame = _Frame({}, code.linker, CALLER, (), ())
    if isinstance(code, ExpressionCode):
        parameters: tuple[Var, ...] = ()
        # A call at the end of a top-level expression stays pending, so that an error can point at it.
        result = lowering.value(code.source, frame, tail=False)
    elif isinstance(code, SourceCode):
        closure, argument = parameters = fresh(2)
        captured = builder.captured(closure, len(code.source.captured))
        matched = lowering.match_parameter(code.source, [argument], (CALLER,))
        result = lowering.body(code.source, (*captured, *matched), frame)
    else:
        assert isinstance(code, DirectCode)
        source = code.whole.source
        parameters = fresh(len(source.captured) + len(variables_of(source.parameter)))
        result = lowering.body(source, parameters, frame)
    return Routine(parameters, finished(Block(tuple(builder.steps), Return((result,)))))


class _Lowering:
    def __init__(self, code: LinkedCode) -> None:
        self.builder = Builder()
        self._code = code
        self._branch_depth = 0
        self._inlining_depth = 0
        self._room_to_inline = 0

    def body(self, source: Lambda, inputs: Sequence[Atom], frame: _Frame) -> Atom:
        """`inputs` are the captured values, then those of the parameter's variables."""
        bindings: dict[Variable, Atom | _Member] = dict(
            zip((*source.captured, *variables_of(source.parameter)), inputs, strict=True)
        )
        captured = tuple(inputs[: len(source.captured)])
        for variable, member in source.group:
            bindings[variable] = _Member(member, captured)
        return self.value(source.body, frame._replace(bindings=bindings, inlined=(*frame.inlined, source)), tail=True)

    def value(self, expr: Expr, frame: _Frame, tail: bool) -> Atom:
        builder = self.builder
        match expr:
            case core.Local():
                return self._local(expr.variable, frame)
            case core.Literal():
                return Const(expr.value)
            case core.Call():
                return self._written_call(expr, frame, tail)
            case core.Global():
                definition = frame.linker.resolve(expr, self._code)
                if definition is None:
                    return builder.fail(partial(messages.unbound, expr.name), (), frame.site(expr.span))
                return Const(definition.value)
            case Lambda():
                return builder.closure(code_of(expr, frame.linker), self._captured_by(expr, frame))
            case core.Letrec():
                captured = self._captured_by(expr.group[0][1], frame) if expr.group else ()
                for variable, member in expr.group:
                    frame.bindings[variable] = _Member(member, captured)
                return self.value(expr.body, frame, tail)
            case core.Let():
                value = self.value(expr.value, frame, tail=False)
                complain = partial(messages.pattern_mismatch, expr.pattern)
                matched = self._match(expr.pattern, value, complain, [value], frame.site(expr.span))
                frame.bindings.update(zip(variables_of(expr.pattern), matched, strict=True))
                return self.value(expr.body, frame, tail)
            case core.If():
                return self._branch(expr, frame, tail)
            case core.Cons():
                return builder.cons(self.value(expr.car, frame, tail=False), self.value(expr.cdr, frame, tail=False))
            case core.Record():
                return records.made(builder, expr.names, self.value(expr.values, frame, tail=False))
            case core.Fail():
                return builder.fail(partial(messages.verbatim, expr.message), (), frame.site(expr.span))
            case _:
                assert_never(expr)

    def _local(self, variable: Variable, frame: _Frame) -> Atom:
        bound = frame.bindings[variable]
        if isinstance(bound, _Member):
            return self.builder.closure(code_of(bound.source, frame.linker), bound.captured)
        return bound

    def _captured_by(self, source: Lambda, frame: _Frame) -> tuple[Atom, ...]:
        return tuple([self._local(variable, frame) for variable in source.captured])

    # Branches

    def _branch(self, expr: core.If, frame: _Frame, tail: bool) -> Atom:
        builder = self.builder
        if self._branch_depth == _DEEPEST_BRANCH:
            return self._outlined(expr, frame, tail)
        test = self.value(expr.test, frame, tail=False)
        if isinstance(test, Const):
            return self.value(expr.no if test.value is False else expr.yes, frame, tail)
        reals: list[bool | None] = []

        def arm(taken: Expr, truth: Atom | None) -> Block:
            def write() -> list[Atom]:
                if truth is not None:
                    builder.assume(truth)
                value = self.value(taken, frame, tail)
                reals.append(builder.outcome(st.IS_REAL, value))
                return [value]

            self._branch_depth += 1
            block = builder.arm(write)
            self._branch_depth -= 1
            return block

        no = arm(expr.no, None)
        if no.steps and isinstance(no.steps[-1], st.Check) and no.steps[-1].test is None:
            # The other arm always fails, so the test is a check, and what it shows still holds after the branch.
            builder.join(test, Block((), Return(())), Block(no.steps, Return(())))
            builder.assume(test)
            return self.value(expr.yes, frame, tail)
        (result,) = builder.join(test, arm(expr.yes, test), no)
        result.real = all(reals)
        return result

    def _outlined(self, expr: core.If, frame: _Frame, tail: bool) -> Atom:
        """Outline the branch: make it a routine of its free variables, and call that."""
        self._branch_depth = 0
        body = finished(self.builder.arm(lambda: [self._branch(expr, frame, tail)]))
        self._branch_depth = _DEEPEST_BRANCH
        free = tuple(free_variables(body))
        return self.builder.call(free, DerivedCode(self._code.name, Routine(free, body)), CALLER, ())

    # Patterns

    def match_parameter(self, source: Lambda, arguments: Sequence[Atom], site: Site) -> list[Atom]:
        argument = self.builder.pack(arguments)
        complain, evidence = packing(partial(messages.parameter_mismatch, source), arguments, argument)
        return self._match(source.parameter, argument, complain, evidence, site)

    def _match(
        self, pattern: Pattern, value: Atom, complain: Callable[..., Failure], evidence: Sequence[Atom], site: Site
    ) -> list[Atom]:
        """The values of the pattern's variables, from the left."""
        matched = []
        pending = [(pattern, value)]
        while pending:
            pattern, value = pending.pop()
            if isinstance(pattern, Variable):
                matched.append(value)
            elif isinstance(pattern, PairPattern):
                self.builder.require(st.IS_PAIR, value, complain, evidence, site)
                car, cdr = self.builder.halves(value)
                pending += ((pattern.cdr, cdr), (pattern.car, car))
            elif isinstance(pattern, RecordPattern):
                fits = self.builder.apply(records.has_fields, value, Const(pattern.names))
                self.builder.require(st.Test(bool, "{0}"), fits, complain, evidence, site)
                fields = [records.field(self.builder, value, Const(name), site) for name in pattern.names]
                pending += reversed(list(zip(pattern.patterns, fields, strict=True)))
            elif pattern.value is NIL:
                self.builder.require(st.IS_NULL, value, complain, evidence, site)
            else:
                fits = self.builder.apply(fits_literal, Const(pattern.value), value)
                self.builder.require(st.Test(bool, "{0}"), fits, complain, evidence, site)
        return matched

    # Calls

    def _written_call(self, expr: core.Call, frame: _Frame, tail: bool) -> Atom:
        callee = self.value(expr.callee, frame, tail=False)
        arguments = [self.value(argument, frame, tail=False) for argument in expr.arguments]
        definition, site, owner = None, frame.site(expr.span), messages.owner_of(expr)
        if isinstance(expr.callee, core.Global) and (definition := frame.linker.resolve(expr.callee, self._code)):
            if definition.counts is not None and len(arguments) not in definition.counts:
                complain = partial(messages.wrong_written_count, expr.callee.name, definition.counts, len(arguments))
                return self.builder.fail(complain, (), site)
            if is_taken_as_written(expr, definition):
                use = self._invocation(expr.callee.name, arguments, site, frame, owner)
                if expr.applied:
                    return on_written_operands(use)
                require_written_operands(use)
        listed = definition.listed if definition else None
        if listed is not None:
            callee, arguments = Const(listed), [self.builder.pack([*arguments, Const(NIL)])]
        self._refuse_spread_list(callee, arguments, site, expr.span.source.library)
        if not expr.applied:
            return self.builder.cons(Const(listed is not None), callee)
        if tail:
            entered = frame._replace(caller=frame.blame(expr.span))
        else:
            entered = frame._replace(caller=None, pending=frame.site(expr.span))
        return self._call(entered, callee, arguments, owner)

    def _refuse_spread_list(self, callee: Atom, arguments: Sequence[Atom], site: Site, in_library: bool) -> None:
        builder, written = self.builder, len(arguments)
        if written < 2 or builder.outcome(st.IS_PAIR, last := arguments[-1]) is False or builder.is_numeric(last):
            return
        if (code := builder.code_of(callee)) is None or code.most_parameters > written:
            builder.require(st.IS_PROCEDURE, callee, messages.not_a_procedure, [callee], site)
            # The tests in line spare all but a few calls the cost of a Python call.
            may_spread = f"type({{1}}) is tuple and {{0}}[0].most_parameters > {written}"
            text = f"{may_spread} and {{2}}({{0}}, {written}, {{1}}, {in_library})"
            builder.apply(text, callee, last, Const(refuse_spread_list), site=site)

    def _invocation(self, name: str, arguments: Sequence[Atom], site: Site, entered: _Frame, owner: str) -> Invocation:
        speculative = None if self._code.cautious else self._code
        return Invocation(self.builder, name, arguments, site, partial(self._call, entered), owner, speculative)

    def _call(self, entered: _Frame, callee: Atom, arguments: Sequence[Atom], owner: str = "") -> Atom:
        """`entered` has the callee's own `caller` and `pending`."""
        builder = self.builder
        site = _site(entered.caller, entered.pending)
        code = builder.code_of(callee)
        if isinstance(code, PrimitiveCode):
            return expand(self._invocation(code.name, arguments, site, entered, owner))
        if isinstance(code, SourceCode):
            captured = builder.captured(callee, len(code.source.captured))
            return self._known_call(code, (*captured, *self.match_parameter(code.source, arguments, site)), entered)
        if builder.outcome(st.IS_PROCEDURE, callee) is False:
            return builder.fail(messages.not_a_procedure, [callee], site)
        builder.require(st.IS_PROCEDURE, callee, messages.not_a_procedure, [callee], site)
        return builder.call((callee, builder.pack(arguments)), None, entered.caller, entered.pending)

    def _known_call(self, code: SourceCode, inputs: Sequence[Atom], entered: _Frame) -> Atom:
        code.linker = code.linker or entered.linker
        if self._inlining_depth == 0:
            self._room_to_inline = _MOST_INLINED
        size = None if code.source in entered.inlined else _size_in_line(code.source)
        if size is None or size > self._room_to_inline:
            if code.direct is None:
                code.direct = DirectCode(code)
            return self.builder.call(inputs, code.direct, entered.caller, entered.pending)
        self._room_to_inline -= size
        self._inlining_depth += 1
        result = self.body(code.source, inputs, entered._replace(linker=code.linker))
        self._inlining_depth -= 1
        return result


def _size_in_line(source: Lambda) -> int | None:
    """The size of the body, or None when it is large or plainly recursive."""
    pending = [source.body]
    for size in range(_SMALL_BODY + 1):
        if not pending:
            return size
        match expr := pending.pop():
            case core.Global() if expr.name == source.name:
                return None
            case core.Local() if any(expr.variable is variable for variable, _ in source.group):
                return None
            case core.Call():
                pending += (expr.callee, *expr.arguments)
            case core.If():
                pending += (expr.test, expr.yes, expr.no)
            case core.Let():
                pending += (expr.value, expr.body)
            case core.Letrec():
                pending.append(expr.body)
            case core.Cons():
                pending += (expr.car, expr.cdr)
            case core.Record():
                pending.append(expr.values)
            case core.Global() | core.Local() | core.Literal() | Lambda() | core.Fail():
                pass
            case _:
                assert_never(expr)
    return None
