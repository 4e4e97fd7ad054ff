"""`%kind` and `%instrument` (see `syntax.instrumentation`), on the evaluator's values."""

from __future__ import annotations

from vlad.primitives.procedures import family_of
from vlad.syntax.data import Symbol
from vlad.syntax.instrumentation import instrumented
from vlad.values.linker import code_of
from vlad.values.records import Record
from vlad.values.representation import FORWARD, REVERSE, Bundle, PrimitiveCode, Procedure, SourceCode, Value
from vlad.values.tangents import write_out

_CLOSURE, _FORWARD, _REVERSE, _RECORD, _OTHER = (
    (Symbol(word), Symbol(word)) for word in ("closure", "forward", "reverse", "record", "other")
)


def kind(value: Value) -> Value:
    if type(value) is not list:
        return _FORWARD if type(value) is Bundle else _RECORD if type(value) is Record else _OTHER
    code = write_out(value)[0]
    if type(code) is SourceCode:
        return _CLOSURE
    if type(code) is PrimitiveCode:
        return Symbol(family_of(code.name)), Symbol(code.name)
    return _FORWARD if code is FORWARD else _REVERSE if code is REVERSE else _OTHER


def instrument(role: Symbol, closure: Procedure) -> Procedure:
    code, *captured = write_out(closure)
    if role.name not in code.instrumented:
        code.instrumented[role.name] = code_of(instrumented(role.name, code.source), code.linker)
    return [code.instrumented[role.name], *captured]
