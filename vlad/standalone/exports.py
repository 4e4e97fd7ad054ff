"""The procedures that a library exports, each compiled for the structure of its example."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy

from vlad.driver.program import Program
from vlad.driver.tiering import TieredEngine
from vlad.evaluator.machine import FUEL_PER_MILLISECOND, Machine, OutOfFuel
from vlad.flow.call_pattern import Application, split
from vlad.flow.kinds import Family
from vlad.flow.shapes import Shape, Single
from vlad.standalone.signatures import Part, default_example, inputs, outputs
from vlad.standalone.units import Units
from vlad.syntax.core import Call, Expr, Global, Literal, Pattern, Variable
from vlad.syntax.source import Source, Span, VladError
from vlad.syntax.toplevel import Expression
from vlad.values import reflect
from vlad.values.consoles import MemoryConsole
from vlad.values.printer import show_briefly
from vlad.values.records import Record

_FUEL = 300 * FUEL_PER_MILLISECOND


class Export(NamedTuple):
    """`unit` is its number among the linked units."""

    name: str
    example: str
    unit: int
    inputs: list[Part]
    outputs: list[Part]


def export(program: Program, units: Units, name: str, defined_at: Span | None, example: Expr | None) -> Export:
    """Compile a top-level procedure of a program whose defines have run."""
    asked = Span(Source("--export", name), 0, len(name))
    span = defined_at or asked
    procedure = program.perform(Expression(Global(name, asked), asked))
    if not _is_procedure(procedure):
        raise VladError(f"cannot export {name}: it is not a procedure, but {show_briefly(procedure)}", span)
    description = reflect.describe(procedure)
    pattern: Pattern = description.code.parameter if isinstance(description, reflect.Plain) else Variable("x")
    argument = default_example(pattern) if example is None else program.perform(Expression(example, span))

    unit = units.compile(Application(procedure, split(argument, [])), span)
    result = next((version.result for version in unit.versions if version.result), None)
    specimen = _specimen(result) if result else None
    if specimen is None:
        specimen = _result_of_example(program, name, Call(Literal(procedure), (Literal(argument),), span), bool(result))
    try:
        returned = outputs(specimen)
    except VladError as error:
        raise VladError(f"cannot export {name}: {error.message}", span) from None
    units.linked.append(unit)
    return Export(name, show_briefly(argument, 60), len(units.linked) - 1, list(inputs(pattern, argument)), returned)


def _is_procedure(value: Any) -> bool:
    return type(value) is list


def _specimen(shape: Shape) -> Any:
    """A datum with the structure of every value of this shape, or None. It spares running the example."""
    if not isinstance(shape, Single):
        return None if shape.mixed else False
    match shape.kind.family:
        case Family.PAIR:
            car, cdr = _specimen(shape.parts[0]), _specimen(shape.parts[1])
            return None if car is None or cdr is None else (car, cdr)
        case Family.RECORD:
            fields = dict(zip(shape.kind.payload, map(_specimen, shape.parts), strict=True))
            return None if any(field is None for field in fields.values()) else Record.of(fields)
        case Family.ARRAY:
            return numpy.zeros((0,) * shape.kind.payload)
        case Family.DISCRETE:
            return shape.kind.payload
    return 0.0 if shape.kind.family is Family.REAL else None


def _result_of_example(program: Program, name: str, call: Call, may_return: bool) -> Any:
    """Run the example. If the call cannot return, the example is most likely wrong, and the evaluator says how."""
    advice = f"give an argument that works as --example '{name}=EXPR', and several as (cons* a b ...)"
    environment, console, settings = program.environment, MemoryConsole(), program.engine.settings
    try:
        if may_return:
            return TieredEngine(environment, console, settings).run(call)
        Machine(environment, console, settings.max_depth, settings.max_memory).evaluate(call, _FUEL)
    except VladError as error:
        program.adviser().advise(error, Global(name, call.span))
        message = f"cannot export {name}, which fails on its example: {error.message}\n  {advice}"
        raise VladError(message, error.span or call.span, error.calls) from None
    except OutOfFuel:
        pass
    raise VladError(f"cannot export {name}, which never returns from its example; {advice}", call.span)
