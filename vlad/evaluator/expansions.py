"""What each primitive does, as steps.

A primitive that is called by name is written in line, and one that is passed as a value gets a routine made
of the same steps. Either way the transforms see only steps, and so every primitive has both transforms,
the AD operators among them, with no rule of its own.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Final

from vlad.evaluator import probes
from vlad.evaluator.arithmetic import on_reals
from vlad.evaluator.builder import Builder
from vlad.evaluator.invocation import Invocation
from vlad.evaluator.liveness import finished
from vlad.evaluator.run import Run
from vlad.evaluator.steps import (
    CALLER,
    IS_ARRAY,
    IS_BOOLEAN,
    IS_NULL,
    IS_PAIR,
    IS_PROCEDURE,
    IS_REAL,
    IS_STRING,
    IS_SYMBOL,
    RUN,
    ZERO,
    Atom,
    Block,
    Const,
    Return,
    Routine,
    Site,
    Test,
    Unzip,
    Zip,
    fresh,
)
from vlad.primitives.procedures import ARRAYS, COMPILED, IDENTITIES
from vlad.syntax.data import VOID, Marker, Symbol, fits_literal, items_of
from vlad.values import basis, messages, tangents
from vlad.values.representation import CHECKPOINT, RULED


def expand(use: Invocation) -> Atom:
    use.builder.origin = use.site
    if use.name in ARRAYS:
        from vlad.evaluator.arrays.expansions import EXPANSIONS

        return EXPANSIONS[use.name](use)
    return _STRUCTURAL.get(use.name, on_reals)(use)


def primitive_routine(name: str) -> Routine:
    builder = Builder()
    _, argument = parameters = fresh(2)

    def call(callee: Atom, arguments: Sequence[Atom]) -> Atom:
        builder.require(IS_PROCEDURE, callee, messages.not_a_procedure, [callee], (CALLER,))
        return builder.call((callee, builder.pack(arguments)), None, CALLER, ())

    result = expand(Invocation(builder, name, [argument], (CALLER,), call))
    return Routine(parameters, finished(Block(tuple(builder.steps), Return((result,)))))


# Structure


def _cons(use: Invocation) -> Atom:
    use.exactly(2)
    return use.argument()


def _eq(use: Invocation) -> Atom:
    a, b = use.exactly(2)
    if isinstance(a, Const) and isinstance(b, Const):
        return Const(fits_literal(a.value, b.value))
    unique = any(isinstance(atom, Const) and type(atom.value) in (bool, Symbol, Marker) for atom in (a, b))
    return use.builder.apply("{0} is {1}" if unique else fits_literal, a, b)


def _if_procedure(use: Invocation) -> Atom:
    test, yes, no = use.exactly(3)
    if isinstance(test, Const):
        return use.call(no if test.value is False else yes, [])
    (chosen,) = use.builder.join(test, Block((), Return((yes,))), Block((), Return((no,))))
    return use.call(chosen, [])


def _kind(use: Invocation) -> Atom:
    from vlad.evaluator.reflection import kind

    return use.builder.apply(kind, use.argument())


def _mirror(use: Invocation) -> Atom:
    from vlad.evaluator.reflection import mirrored

    return use.builder.apply(mirrored, *use.exactly(2), carries=1)


def _again(use: Invocation) -> Atom:
    operands = use.exactly(2)
    use.builder.apply(Run.hush, RUN, site=())
    result = use.builder.call(operands, None, None, use.site)
    use.builder.apply(Run.resume, RUN, site=())
    return result


def _predicate(test: Test) -> Callable[[Invocation], Atom]:
    return lambda use: use.builder.test(test, use.argument())


# Effects


def _read_real(use: Invocation) -> Atom:
    use.exactly(0)
    result = use.builder.apply(Run.read_real, RUN, site=use.site)
    result.real = True
    return result


def _write(use: Invocation) -> Atom:
    value = use.argument()
    use.builder.apply(Run.write, RUN, value, site=use.site)
    return value


def _write_real(use: Invocation) -> Atom:
    value = use.argument()
    complain = partial(messages.wrong_type, use.name, "real", owner=use.owner)
    use.builder.require(IS_REAL, value, complain, [value], use.site)
    return _write(use._replace(arguments=[value]))


def _print(use: Invocation) -> Atom:
    use.builder.apply(Run.print, RUN, use.builder.apply(items_of, use.argument()), site=use.site)
    return Const(VOID)


def _error(use: Invocation) -> Atom:
    return use.builder.fail(lambda values: messages.user_error(items_of(values)), [use.argument()], use.site)


# The AD basis


def strip(builder: Builder, value: Atom) -> Atom:
    return builder.apply(tangents.strip, value, carries=0)


def fill(builder: Builder, template: Atom, shadow: Atom) -> Atom:
    return builder.apply(tangents.fill, template, shadow, carries=1)


def bundle(builder: Builder, value: Atom, tangent: Atom) -> Atom:
    results = fresh(1)
    builder.steps.append(Zip(results, (value, value, tangent), basis.bundle))
    return results[0]


def unbundle(builder: Builder, who: Atom, value: Atom, site: Site) -> tuple[Atom, ...]:
    results = fresh(2)
    builder.steps.append(Unzip(results, (who, value), basis.unbundle, site))
    return results


def _alike_operands(use: Invocation) -> list[Atom]:
    operands = use.exactly(2)
    use.builder.apply(basis.require_alike, Const(use.name), *operands, site=use.site)
    return operands


def _plus(use: Invocation) -> Atom:
    x, y = _alike_operands(use)
    return fill(use.builder, x, use.builder.add(strip(use.builder, x), strip(use.builder, y)))


def _bundle(use: Invocation) -> Atom:
    value, tangent = _alike_operands(use)
    return bundle(use.builder, value, strip(use.builder, tangent))


def _bundle_for(use: Invocation) -> Atom:
    who, value, tangent = use.exactly(3)
    use.builder.apply(basis.require_alike, who, value, tangent, site=use.site)
    return bundle(use.builder, value, strip(use.builder, tangent))


def _halves(use: Invocation) -> tuple[Atom, ...]:
    return unbundle(use.builder, Const(use.name), use.argument(), use.site)


_STRUCTURAL: Final[dict[str, Callable[[Invocation], Atom]]] = {
    **dict.fromkeys(("real", *IDENTITIES), Invocation.argument),
    **dict.fromkeys(("%static?", "%only-reals?", *COMPILED), lambda use: Const(False)),
    "cons": _cons,
    "eq?": _eq,
    "if-procedure": _if_procedure,
    "%kind": _kind,
    "%mirror": _mirror,
    "%any-tree": lambda use: use.exactly(2)[1],
    "%again": _again,
    "null?": _predicate(IS_NULL),
    "boolean?": _predicate(IS_BOOLEAN),
    "real?": _predicate(IS_REAL),
    "pair?": _predicate(IS_PAIR),
    "procedure?": _predicate(IS_PROCEDURE),
    "symbol?": _predicate(IS_SYMBOL),
    "string?": _predicate(IS_STRING),
    "array?": _predicate(IS_ARRAY),
    "read-real": _read_real,
    "write-real": _write_real,
    "write": _write,
    "%print": _print,
    "%error": _error,
    "zero": lambda use: fill(use.builder, use.argument(), ZERO),
    "%probe": lambda use: use.builder.apply(probes.probe, use.argument()),
    "plus": _plus,
    "bundle": _bundle,
    "%bundle-for": _bundle_for,
    "primal": lambda use: _halves(use)[0],
    "tangent": lambda use: fill(use.builder, *_halves(use)),
    "forward?": lambda use: use.builder.apply(basis.is_forward, use.argument()),
    "j*": lambda use: bundle(use.builder, use.argument(), ZERO),
    "*j": lambda use: use.builder.apply(basis.reverse, use.argument(), carries=0),
    "*j-inverse": lambda use: use.builder.apply(
        basis.unreverse, Const(use.name), use.argument(), carries=1, site=use.site
    ),
    "%with-rules": lambda use: use.call(Const([RULED]), [use.argument()]),
    "%revisited?": lambda use: use.builder.apply(Run.revisited, RUN, use.argument(), site=()),
    "%checkpoint": lambda use: use.call(Const([CHECKPOINT]), [use.argument()]),
    # It carries nothing, and it stays in the transformed code for the next transform to meet.
    "stop-gradient": lambda use: use.builder.apply("{0}", use.argument()),
}
