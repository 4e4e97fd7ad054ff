"""The mistakes that a call from Python can make: a wrong count of arguments, and a list where an array is meant."""

from __future__ import annotations

import reprlib
from collections.abc import Sequence
from typing import Any

from vlad.api.arguments import Unwrap, to_value
from vlad.api.fields import fields_of
from vlad.driver.program import Program
from vlad.syntax.core import Call, Expr, Global, Literal
from vlad.syntax.data import NIL, list_length
from vlad.syntax.failures import Failure
from vlad.syntax.source import Source, Span, VladError, failure_of
from vlad.values import messages
from vlad.values.arguments import parameters_of, refuse_spread_list
from vlad.values.environment import Definition
from vlad.values.messages import Fault
from vlad.values.representation import Value


def check_count(procedure: Value, arguments: Sequence[Any], unwrap: Unwrap) -> None:
    """A call from Python is a written call, so it too does not spread a list over the last parameters."""
    ends_in_pairs = len(arguments) > 1 and isinstance(arguments[-1], list | tuple)
    if ends_in_pairs and (code := parameters_of(procedure)) and code.count > len(arguments):
        try:
            refuse_spread_list(procedure, len(arguments), to_value(arguments[-1], unwrap))
        except Fault as fault:
            raise VladError(fault.failure) from None


def advise(
    error: VladError, program: Program, name: str, definition: Definition, arguments: Sequence[Any], passed_on: int
) -> None:
    """`name` was called, and `passed_on` of the arguments went to the procedure of `definition`."""
    from vlad.driver.advice import with_advice

    text = f"{name}({', '.join(map(reprlib.repr, arguments))})"
    written = Span(Source("<python>", text, library=True), 0, len(text))
    callee = _expression_for(definition, program)
    program.adviser().advise(error, callee and Call(callee, (Literal(NIL),) * passed_on, written))
    if (failure := failure_of(error)) and _met_a_list(failure) and _holds_a_list(tuple(arguments)):
        advice = "a Python list stays a list, so where an array is meant pass a NumPy array: numpy.array(x)"
        error.message = with_advice(error.message, advice)
        error.args = (error.message,)


def _expression_for(definition: Definition, program: Program) -> Expr | None:
    for name, each in program.environment.user.items():
        if each is definition:
            return Global(name, Span(Source("<python>", name), 0, len(name)))
    return parameters_of(definition.value)


def _met_a_list(failure: Failure) -> bool:
    """Whether it found a list where an array might have done."""
    match failure:
        case messages.bad_argument, {"values": values}:
            return any(map(list_length, values))
        case (
            (messages.wrong_type, {"value": found})
            | (messages.wrong_arguments | messages.operands_end_in_nil, {"argument": found})
            | (messages.bad_item, {"item": found})
            | (messages.unlike_shapes, {"y": found})
        ):
            return bool(list_length(found))
    return False


def _holds_a_list(given: Any) -> bool:
    pending = [given]
    while pending and not isinstance(pending[-1], list):
        pending += item if isinstance(item := pending.pop(), tuple) else (fields_of(item) or {}).values()
    return bool(pending)
