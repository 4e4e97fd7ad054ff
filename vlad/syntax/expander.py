"""Written forms to the core language.

    (when (< x 0) (write x) 1)   =>   (if (< x 0) (let ((_ (write x))) 1) void)

Forms become core nodes directly, never other forms, so no name that a program binds can change one. A
keyword is a keyword only while the program has not bound its name.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Set
from contextlib import contextmanager
from typing import NamedTuple

from vlad.syntax.bodies import Body, Step
from vlad.syntax.core import Call, Cons, Expr, Fail, Global, If, Lambda, Let, Letrec, Literal, Local, Record, Variable
from vlad.syntax.data import NIL, VOID, Datum, Symbol, is_array
from vlad.syntax.patterns import Binder, written_fields
from vlad.syntax.reader import Dotted, Syntax, bad_syntax, to_datum
from vlad.syntax.source import IN_LIBRARY, Span, VladError

_ANONYMOUS = "lambda"
# In library text, a body may open with (%passes-to f): see `core.Lambda`.
PASSES_TO = "%passes-to"

OPERATORS = ("+", "-", "*", "/", "=", "<", ">", "<=", ">=")

_USAGE = {
    "begin": "(begin expression ...)",
    "case": "(case key ((datum ...) expression ...) ... (else expression ...))",
    "cond": "(cond (test expression ...) ... (else expression ...))",
    "define": "(define name value) or (define (name parameter ...) body ...)",
    "if": "(if test yes no), with both arms; for one arm use when",
    "lambda": "(lambda (parameter ...) body ...)",
    "λ": "(λ (parameter ...) body ...), like lambda",
    "let": "(let ((pattern value) ...) body ...) or (let name ((pattern value) ...) body ...)",
    "let*": "(let* ((pattern value) ...) body ...)",
    "letrec": "(letrec ((name value) ...) body ...)",
    "letrec*": "(letrec* ((name value) ...) body ...)",
    "quote": "(quote datum)",
    "record": "(record (name value) ...)",
    "record-with": "(record-with record (name value) ...)",
    "unless": "(unless test expression ...)",
    "when": "(when test expression ...)",
}


def _usage(form: Syntax) -> str:
    return f"{form.head} is written {_USAGE[form.head or '']}"


def _malformed(form: Syntax, part: Syntax | None = None) -> VladError:
    return bad_syntax(_usage(form), (part or form).span)


def _operands(form: Syntax, fewest: int, most: int | None = None) -> list[Syntax]:
    operands = form.items[1:]
    if len(operands) < fewest or (most is not None and len(operands) > most):
        raise _malformed(form)
    return operands


def _list(form: Syntax, part: Syntax) -> list[Syntax]:
    if not isinstance(part.value, list):
        raise _malformed(form, part)
    return part.value


def _bindings(form: Syntax, part: Syntax) -> list[list[Syntax]]:
    for binding in _list(form, part):
        if len(binding.items) != 2:
            raise _malformed(form, binding)
    return [binding.items for binding in part.items]


class WrittenDefine(NamedTuple):
    """`(define ((f a) b) body ...)` has the parameter lists `(a)` and `(b)`; a plain value has none."""

    target: Syntax
    parameter_lists: list[list[Syntax]]
    body: list[Syntax]
    form: Syntax

    @property
    def name(self) -> str:
        return self.target.name or ""


def parse_define(form: Syntax) -> WrittenDefine:
    target, *body = _operands(form, 2)
    parameter_lists = []
    while target.items:
        target, *parameters = target.items
        parameter_lists.append(parameters)
    if target.name is None or (not parameter_lists and len(body) > 1):
        raise _malformed(form, target if target.name is None else body[1])
    return WrittenDefine(target, parameter_lists[::-1], body, form)


class Expander:
    """Expands one top-level form. `defined` holds the names that the program has defined before it."""

    def __init__(self, defined: Set[str] = frozenset()) -> None:
        self._defined = defined
        self._scope: dict[str, list[Variable | Body]] = {}
        self._owner = ""

    def keyword(self, form: Syntax) -> str | None:
        """The name that `form` starts with, unless the program has bound it. Library text sees no such define."""
        if form.source.library and not self._scope.get(form.head or ""):
            return form.head
        return form.head if self._is_free(form.head) else None

    def expression(self, syntax: Syntax, name: str | None = None) -> Expr:
        """If the expression is a lambda, it takes the `name`."""
        value = syntax.value
        if isinstance(value, Symbol):
            return self._reference(value.name, syntax.span)
        if isinstance(value, Dotted):
            raise bad_syntax(f"{value.items[0].name or 'a call'} cannot have a dot among its parts", syntax.span)
        if not isinstance(value, list):
            return Literal(to_datum(syntax))
        if not value:
            usage = "the empty list is written '(), and a call with no arguments (f)"
            raise bad_syntax(f"() is not an expression; {usage}", syntax.span)
        keyword = self.keyword(syntax)
        if keyword in ("lambda", "λ"):
            return self._lambda(syntax, name)
        if keyword in _FORMS:
            return _FORMS[keyword](self, syntax)
        if syntax.source.library and keyword in ("cons", "list"):
            return self._library_constructor(syntax)
        return self._call(self.expression(value[0]), [self.expression(item) for item in value[1:]], syntax)

    def defined_value(self, define: WrittenDefine) -> Expr:
        if define.parameter_lists:
            return self._defined_procedure(define)
        return self.expression(define.body[0], define.name)

    # Names

    def _is_free(self, name: str | None) -> bool:
        return name is not None and not self._scope.get(name) and name not in self._defined

    def _is_word(self, syntax: Syntax, word: str) -> bool:
        return syntax.name == word and self._is_free(word)

    def _bind(self, meanings: Mapping[str, Variable | Body]) -> None:
        for name, meaning in meanings.items():
            self._scope.setdefault(name, []).append(meaning)

    def _unbind(self, meanings: Mapping[str, Variable | Body]) -> None:
        for name in meanings:
            self._scope[name].pop()

    @contextmanager
    def _seeing(self, meanings: Mapping[str, Variable | Body]) -> Iterator[None]:
        self._bind(meanings)
        yield
        self._unbind(meanings)

    def _reference(self, name: str, span: Span) -> Expr:
        meanings = self._scope.get(name)
        if not meanings:
            return Global(name, span)
        meaning = meanings[-1]
        return Local(meaning) if isinstance(meaning, Variable) else meaning.reference(name, span)

    # Procedures and calls

    def _call(self, callee: Expr, arguments: list[Expr], syntax: Syntax) -> Expr:
        return Call(callee, tuple(arguments), syntax.span, self._owner)

    def _library_constructor(self, form: Syntax) -> Expr:
        """Nothing can redefine the library's `cons` and `list`, so they need no call."""
        parts = [self.expression(item) for item in form.items[1:]]
        result = parts.pop() if form.head == "cons" else Literal(NIL)
        for part in reversed(parts):
            result = Cons(part, result)
        return result

    def _procedure(
        self, name: str | None, parameter_lists: list[list[Syntax]], body: list[Syntax], form: Syntax
    ) -> Lambda:
        parameters, *inner_lists = parameter_lists
        binder = Binder(form.head or _ANONYMOUS)
        pattern = binder.packed(parameters)
        outer_owner = self._owner
        self._owner = name or outer_owner
        passes_to = None
        if form.source.library and not inner_lists and body[0].head == PASSES_TO:
            wrapped = self.expression(body[0].items[1])
            assert isinstance(wrapped, Local)
            passes_to, body = wrapped.variable, body[1:]
        with self._seeing(binder.variables):
            result = self._procedure(name, inner_lists, body, form) if inner_lists else self._body(body, form)
        self._owner = outer_owner
        return Lambda(name or _ANONYMOUS, pattern, len(parameters), result, form.span, passes_to=passes_to)

    def _lambda(self, form: Syntax, name: str | None) -> Lambda:
        parameters, *body = _operands(form, 2)
        return self._procedure(name, [_list(form, parameters)], body, form)

    def _defined_procedure(self, define: WrittenDefine) -> Lambda:
        if define.parameter_lists:
            return self._procedure(define.name, define.parameter_lists, define.body, define.form)
        return self._lambda(define.body[0], define.name)

    # Bodies

    def _body(self, forms: list[Syntax], around: Syntax) -> Expr:
        *leading, last = self._spliced(forms)
        if self.keyword(last) == "define":
            raise bad_syntax(f"the body of {around.head} must end in an expression, not a define", last.span)
        for form in leading:
            # The body x + 1 would be three expressions, and give 1.
            if form.name in OPERATORS and not self._scope.get(form.name):
                raise bad_syntax(f"an operator comes first, inside brackets: ({form.name} a b)", form.span)
        if not leading:
            return self.expression(last)
        entries = [parse_define(form) if self.keyword(form) == "define" else form for form in leading]
        return self._with_defines(entries, Binder("define"), lambda: self.expression(last))

    def _spliced(self, forms: list[Syntax]) -> list[Syntax]:
        spliced = []
        pending = forms[::-1]
        while pending:
            form = pending.pop()
            if self.keyword(form) == "begin":
                pending += _operands(form, 1)[::-1]
            else:
                spliced.append(form)
        return spliced

    def _with_defines(
        self, entries: list[WrittenDefine | Syntax], binder: Binder, expand_result: Callable[[], Expr]
    ) -> Expr:
        body = Body()
        for entry in entries:
            if isinstance(entry, WrittenDefine):
                binder.variable(entry.target)
        with self._seeing(dict.fromkeys(binder.variables, body)):
            for entry in entries:
                self._add_entry(body, entry)
            return body.expand(expand_result)

    def _add_entry(self, body: Body, entry: WrittenDefine | Syntax) -> None:
        if isinstance(entry, Syntax):
            body.steps.append(Step(None, lambda: self.expression(entry), entry.span))
        elif entry.parameter_lists or self.keyword(entry.body[0]) in ("lambda", "λ"):
            body.procedures[entry.name] = lambda: self._defined_procedure(entry)
        else:
            body.steps.append(Step(entry.name, lambda: self.defined_value(entry), entry.form.span))

    def _begin(self, form: Syntax) -> Expr:
        return self._body(_operands(form, 1), form)

    # Binding forms

    def _let(self, form: Syntax) -> Expr:
        written, *body = _operands(form, 2)
        if written.name is not None:
            return self._named_let(form)
        bindings = _bindings(form, written)
        binder = Binder("let")
        parts = [(binder.pattern(target), self.expression(value, target.name)) for target, value in bindings]
        with self._seeing(binder.variables):
            result = self._body(body, form)
        for (pattern, value), binding in zip(reversed(parts), reversed(written.items), strict=True):
            result = Let(pattern, value, result, binding.span)
        return result

    def _named_let(self, form: Syntax) -> Expr:
        label, written, *body = _operands(form, 3)
        bindings = _bindings(form, written)
        arguments = [self.expression(value, target.name) for target, value in bindings]
        loop = Binder("let").variable(label)
        with self._seeing({loop.name: loop}):
            procedure = self._procedure(loop.name, [[target for target, _ in bindings]], body, form)
        return Letrec(((loop, procedure),), self._call(Local(loop), arguments, form))

    def _let_star(self, form: Syntax) -> Expr:
        written, *body = _operands(form, 2)
        parts = []
        for target, value in _bindings(form, written):
            binder = Binder("let*")
            parts.append((binder.pattern(target), self.expression(value, target.name), binder.variables))
            self._bind(binder.variables)
        result = self._body(body, form)
        for (pattern, expanded, variables), binding in zip(reversed(parts), reversed(written.items), strict=True):
            self._unbind(variables)
            result = Let(pattern, expanded, result, binding.span)
        return result

    def _letrec(self, form: Syntax) -> Expr:
        written, *body = _operands(form, 2)
        entries: list[WrittenDefine | Syntax] = [
            WrittenDefine(target, [], [value], form) for target, value in _bindings(form, written)
        ]
        return self._with_defines(entries, Binder(form.head or ""), lambda: self._body(body, form))

    # Conditionals

    def _if(self, form: Syntax) -> Expr:
        test, yes, no = _operands(form, 3, 3)
        return If(self.expression(test), self.expression(yes), self.expression(no))

    def _when(self, form: Syntax) -> Expr:
        test, *body = _operands(form, 2)
        return If(self.expression(test), self._body(body, form), Literal(VOID))

    def _unless(self, form: Syntax) -> Expr:
        test, *body = _operands(form, 2)
        return If(self.expression(test), Literal(VOID), self._body(body, form))

    def _and(self, form: Syntax) -> Expr:
        tests = [self.expression(test) for test in form.items[1:]]
        result = tests.pop() if tests else Literal(True)
        for test in reversed(tests):
            result = If(test, result, Literal(False))
        return result

    def _or(self, form: Syntax) -> Expr:
        tests = [self.expression(test) for test in form.items[1:]]
        result = tests.pop() if tests else Literal(False)
        for test in reversed(tests):
            held = Variable("or")
            result = Let(held, test, If(Local(held), Local(held), result), form.span)
        return result

    def _clauses(self, form: Syntax, clauses: list[Syntax]) -> tuple[list[Syntax], Syntax | None]:
        """The clauses that have a test, and the `else` clause."""
        for clause in clauses:
            if not clause.items:
                raise _malformed(form, clause)
            if self._is_word(clause.items[0], "else") and (clause is not clauses[-1] or len(clause.items) < 2):
                raise bad_syntax(f"else must be the last clause of {form.head}, and needs an expression", clause.span)
        if clauses and self._is_word(clauses[-1].items[0], "else"):
            return clauses[:-1], clauses[-1]
        return clauses, None

    def _passes_value_on(self, clause: Syntax) -> bool:
        return len(clause.items) == 1 or self._is_word(clause.items[1], "=>")

    def _consequent(self, form: Syntax, clause: Syntax, held: Variable) -> Expr:
        if not self._passes_value_on(clause):
            return self._body(clause.items[1:], form)
        if len(clause.items) == 1:
            return Local(held)
        if len(clause.items) != 3:
            raise bad_syntax(f"=> in {form.head} needs one procedure after it", clause.span)
        return self._call(self.expression(clause.items[2]), [Local(held)], clause)

    def _cond(self, form: Syntax) -> Expr:
        clauses, otherwise = self._clauses(form, form.items[1:])
        arms = []
        for clause in clauses:
            held = Variable("cond")
            arms.append((clause, held, self.expression(clause.items[0]), self._consequent(form, clause, held)))
        result = self._body(otherwise.items[1:], form) if otherwise else Fail("no clause of cond was taken", form.span)
        for clause, held, test, yes in reversed(arms):
            if self._passes_value_on(clause):
                result = Let(held, test, If(Local(held), yes, result), clause.span)
            else:
                result = If(test, yes, result)
        return result

    def _case(self, form: Syntax) -> Expr:
        written_key, *written_clauses = _operands(form, 2)
        key, held = self.expression(written_key), Variable("case")
        clauses, otherwise = self._clauses(form, written_clauses)
        arms = []
        for clause in clauses:
            if len(clause.items) < 2:
                raise _malformed(form, clause)
            test: Expr = Literal(False)
            for datum in reversed(_list(form, clause.items[0])):
                test = If(self._is_same(held, to_datum(datum), clause), Literal(True), test)
            arms.append((test, self._consequent(form, clause, held)))
        result = self._consequent(form, otherwise, held) if otherwise else Literal(VOID)
        for test, yes in reversed(arms):
            result = If(test, yes, result)
        return Let(held, key, result, form.span)

    def _is_same(self, key: Variable, datum: Datum, clause: Syntax) -> Expr:
        def ask(primitive: str, *others: Expr) -> Expr:
            return self._call(Global(primitive, IN_LIBRARY), [Local(key), *others], clause)

        if isinstance(datum, tuple) or is_array(datum):
            raise bad_syntax("case compares only reals and discrete values, and its data take no quote", clause.span)
        if isinstance(datum, float):
            return If(ask("real?"), ask("=", Literal(datum)), Literal(False))
        return ask("eq?", Literal(datum))

    # Records

    def _record(self, form: Syntax) -> Expr:
        written = written_fields(form.items[1:], _usage(form))
        values = {name: self.expression(value, name) for name, value in written.items()}
        names = sorted(values)
        # The values are found in the order written, so they wait in variables unless that is the order of the list.
        held = {} if names == list(values) else {name: Variable(name) for name in values}
        result: Expr = Literal(NIL)
        for name in reversed(names):
            result = Cons(Local(held[name]) if held else values[name], result)
        result = Record(tuple(names), result)
        for name in reversed(held):
            result = Let(held[name], values[name], result, form.span)
        return result

    def _record_with(self, form: Syntax) -> Expr:
        record, *changes = _operands(form, 1)
        result = self.expression(record)
        for (name, value), change in zip(written_fields(changes, _usage(form)).items(), changes, strict=True):
            operands = [result, Literal(name), self.expression(value, name)]
            result = self._call(Global("%with-field", IN_LIBRARY), operands, change)
        return result

    # The rest

    def _quote(self, form: Syntax) -> Expr:
        return Literal(to_datum(_operands(form, 1, 1)[0]))

    def _set(self, form: Syntax) -> Expr:
        raise VladError("there is no mutation, so no set!: bind a new name, or pass the value to a loop", form.span)

    def _misplaced_define(self, form: Syntax) -> Expr:
        raise bad_syntax("define belongs at top level or in a body, not in an expression", form.span)

    def _top_level_only(self, form: Syntax) -> Expr:
        raise bad_syntax(f"{form.head} belongs at top level", form.span)


_FORMS: dict[str | None, Callable[[Expander, Syntax], Expr]] = {
    "and": Expander._and,
    "begin": Expander._begin,
    "case": Expander._case,
    "cond": Expander._cond,
    "declare-arguments": Expander._top_level_only,
    "define": Expander._misplaced_define,
    "if": Expander._if,
    "include": Expander._top_level_only,
    "let": Expander._let,
    "let*": Expander._let_star,
    "letrec": Expander._letrec,
    "letrec*": Expander._letrec,
    "or": Expander._or,
    "quote": Expander._quote,
    "record": Expander._record,
    "record-with": Expander._record_with,
    "set!": Expander._set,
    "unless": Expander._unless,
    "when": Expander._when,
}

KEYWORDS = ("lambda", "λ", *filter(None, _FORMS))
