"""The evaluator's handlers of the primitives: each writes what its primitive does, as steps.

A primitive that is called by name is written in line, and one that is passed as a value gets a routine made
of the same steps. Either way the transforms see only steps, and so every primitive has both transforms,
the AD operators among them, with no rule of its own.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Final

from vlad.evaluator import probes
from vlad.evaluator import steps as st
from vlad.evaluator.arithmetic import on_reals
from vlad.evaluator.builder import Builder
from vlad.evaluator.invocation import Handler, Invocation
from vlad.evaluator.liveness import finished
from vlad.evaluator.records import RECORD_HANDLERS
from vlad.evaluator.run import Run
from vlad.evaluator.steps import CALLER, RUN, ZERO, Atom, Block, Const, Return, Routine, Site, fresh
from vlad.primitives.procedures import PRIMITIVES, Primitive, names_of_kind
from vlad.syntax.data import VOID, Marker, Symbol, fits_literal, items_of
from vlad.syntax.failures import Failure
from vlad.values import basis, messages, tangents
from vlad.values.representation import CHECKPOINT, RULED, Value


def expand(use: Invocation) -> Atom:
    use.builder.origin = use.site
    row = PRIMITIVES[use.name]
    if not isinstance(row, Primitive):
        return on_reals(use, row)
    if row.compiled_only:
        # The prelude uses it only where `%static?` holds, so this step is translated but never reached.
        return Const(False)
    if row.kind == "array":
        from vlad.evaluator.arrays.expansions import ARRAY_HANDLERS

        return ARRAY_HANDLERS[row.name](use, *use.exactly(row.arity))
    if row.kind == "kernel":
        operands = use.exactly(row.arity)
        places = ", ".join([f"{{{place}}}" for place in range(row.arity + 2)])
        text, passed = f"kernels.call({places})", (RUN, Const(row.name), *operands)
        use.builder.steps.append(call := st.Apply(fresh(1), passed, text, site=use.site, row=row.name))
        return call.results[0]
    return HANDLERS[row.name](use, *use.exactly(row.arity))


def primitive_routine(name: str) -> Routine:
    builder = Builder()
    _, argument = parameters = fresh(2)

    def call(callee: Atom, arguments: Sequence[Atom]) -> Atom:
        builder.require(st.IS_PROCEDURE, callee, messages.not_a_procedure, [callee], (CALLER,))
        return builder.call((callee, builder.pack(arguments)), None, CALLER, ())

    result = expand(Invocation(builder, name, [argument], (CALLER,), call))
    return Routine(parameters, finished(Block(tuple(builder.steps), Return((result,)))))


# Structure


def _eq(use: Invocation, a: Atom, b: Atom) -> Atom:
    if isinstance(a, Const) and isinstance(b, Const):
        return Const(fits_literal(a.value, b.value))
    unique = any(isinstance(atom, Const) and type(atom.value) in (bool, Symbol, Marker) for atom in (a, b))
    return use.builder.decide("{0} is {1}", a, b) if unique else use.builder.apply(fits_literal, a, b)


def _if_procedure(use: Invocation, test: Atom, yes: Atom, no: Atom) -> Atom:
    if isinstance(test, Const):
        return use.call(no if test.value is False else yes, [])
    (chosen,) = use.builder.join(test, Block((), Return((yes,))), Block((), Return((no,))))
    return use.call(chosen, [])


def _kind(use: Invocation, x: Atom) -> Atom:
    from vlad.evaluator.reflection import kind

    return use.builder.apply(kind, x)


def _instrument(use: Invocation, role: Atom, closure: Atom) -> Atom:
    from vlad.evaluator.reflection import instrument

    return use.builder.apply(instrument, role, closure, carries=1)


def _again(use: Invocation, mark: Atom, f: Atom, x: Atom) -> Atom:
    use.builder.apply(Run.mute, RUN, mark, site=())
    result = use.builder.call((f, x), None, None, use.site)
    use.builder.apply(Run.unmute, RUN, site=())
    return result


def _attempt(use: Invocation, thunk: Atom, fallback: Atom) -> Atom:
    from vlad.evaluator.attempts import ATTEMPT

    return use.call(Const([ATTEMPT]), [use.argument()])


def _predicate(test: st.Test) -> Handler:
    return lambda use, x: use.builder.test(test, x)


# Effects


def _read_real(use: Invocation) -> Atom:
    result = use.builder.apply(Run.read_real, RUN, site=use.site)
    result.real = True
    return result


def _write(use: Invocation, value: Atom) -> Atom:
    use.builder.apply(Run.write, RUN, value, site=use.site)
    return value


def _write_real(use: Invocation, value: Atom) -> Atom:
    complain = partial(messages.wrong_type, use.name, "real", owner=use.owner)
    use.builder.require(st.IS_REAL, value, complain, [value], use.site)
    return _write(use, value)


def _print(use: Invocation, values: Atom) -> Atom:
    use.builder.apply(Run.print, RUN, use.builder.apply(items_of, values), site=use.site)
    return Const(VOID)


def _error(use: Invocation, values: Atom) -> Atom:
    return use.builder.fail(lambda given: messages.user_error(items_of(given)), [values], use.site)


def _raise(use: Invocation, kind_and_values: Atom) -> Atom:
    def complain(given: Value) -> Failure:
        kind, *values = items_of(given)
        return messages.RAISED[kind.name](values)

    return use.builder.fail(complain, [kind_and_values], use.site)


# The AD basis


def strip(builder: Builder, value: Atom) -> Atom:
    return builder.apply(tangents.strip, value, carries=0)


def marked(builder: Builder, value: Atom, zero: Atom) -> Atom:
    return builder.apply(tangents.marked, value, zero, carries=0)


def fill(builder: Builder, template: Atom, shadow: Atom, *zero: Atom) -> Atom:
    return builder.apply(tangents.fill, template, shadow, *zero, carries=1)


def bundle(builder: Builder, value: Atom, tangent: Atom) -> Atom:
    results = fresh(1)
    builder.steps.append(st.Zip(results, (value, value, tangent), basis.bundle))
    return results[0]


def unbundle(builder: Builder, who: Atom, value: Atom, site: Site) -> tuple[Atom, ...]:
    results = fresh(2)
    builder.steps.append(st.Unzip(results, (who, value), basis.unbundle, site))
    return results


def _plus(use: Invocation, x: Atom, y: Atom) -> Atom:
    use.builder.apply(basis.require_alike, Const(use.name), x, y, site=use.site)
    return fill(use.builder, x, use.builder.add(strip(use.builder, x), strip(use.builder, y)))


def _bundle_for(use: Invocation, who: Atom, value: Atom, tangent: Atom) -> Atom:
    use.builder.apply(basis.require_alike, who, value, tangent, site=use.site)
    return bundle(use.builder, value, marked(use.builder, tangent, ZERO))


def _halves(use: Invocation, value: Atom) -> tuple[Atom, ...]:
    return unbundle(use.builder, Const(use.name), value, use.site)


def _series(use: Invocation, f: Atom, x: Atom, coefficients: Atom) -> Atom:
    from vlad.evaluator.arrays.taylor_arithmetic import enter

    return enter(use.builder, f, x, coefficients)


def _watch(use: Invocation, f: Atom, x: Atom, sites: Atom, decisions: Atom, others: Atom) -> Atom:
    from vlad.evaluator.watch import enter

    return enter(use.builder, f, x, sites, decisions, others)


HANDLERS: Final[dict[str, Handler]] = {
    **{name: lambda use, x: x for name in names_of_kind("identity")},
    "cons": lambda use, car, cdr: use.argument(),
    "eq?": _eq,
    "real": lambda use, x: x,
    "if-procedure": _if_procedure,
    "null?": _predicate(st.IS_NULL),
    "boolean?": _predicate(st.IS_BOOLEAN),
    "real?": _predicate(st.IS_REAL),
    "pair?": _predicate(st.IS_PAIR),
    "procedure?": _predicate(st.IS_PROCEDURE),
    "symbol?": _predicate(st.IS_SYMBOL),
    "string?": _predicate(st.IS_STRING),
    "array?": _predicate(st.IS_ARRAY),
    **RECORD_HANDLERS,
    "read-real": _read_real,
    "write-real": _write_real,
    "write": _write,
    "%print": _print,
    "%error": _error,
    "%raise": _raise,
    "zero": lambda use, x: fill(use.builder, x, ZERO),
    "plus": _plus,
    "bundle": lambda use, x, dx: _bundle_for(use, Const(use.name), x, dx),
    "primal": lambda use, x: _halves(use, x)[0],
    "tangent": lambda use, x: fill(use.builder, *_halves(use, x)),
    "forward?": lambda use, x: use.builder.apply(basis.is_forward, x),
    "j*": lambda use, x: bundle(use.builder, x, ZERO),
    "*j": lambda use, x: use.builder.apply(basis.reverse, x, carries=0),
    "*j-inverse": lambda use, x: use.builder.apply(basis.unreverse, Const(use.name), x, carries=1, site=use.site),
    # The step carries no derivative. It stays in transformed code, so that the next transform stops there too.
    "stop-gradient": lambda use, x: use.builder.apply("{0}", x),
    "%bundle-for": _bundle_for,
    "%with-rules": lambda use, *operands: use.call(Const([RULED]), [use.argument()]),
    "%checkpoint": lambda use, f, x: use.call(Const([CHECKPOINT]), [use.argument()]),
    "%again": _again,
    "%attempt": _attempt,
    "%input-mark": lambda use: use.builder.apply(Run.mark, RUN, site=()),
    "%met-pullback?": lambda use: use.builder.apply(Run.has_met_pullback, RUN, site=()),
    "%meet-pullback": lambda use: use.builder.apply(Run.meet_pullback, RUN, site=()),
    "%revisited?": lambda use, f: use.builder.apply(Run.revisited, RUN, f, site=()),
    "%series": _series,
    "%watch": _watch,
    "%may-switch?": lambda use, f, x: Const(True),
    "%careful?": lambda use: Const(True),
    "%presume": lambda use, claim, test: test,
    "%static?": lambda use, x: Const(False),
    "%proven-linear?": lambda use, f, x: Const(False),
    "%only-reals?": lambda use, x: Const(False),
    "%probe": lambda use, x: use.builder.apply(probes.probe, x),
    "%kind": _kind,
    "%instrument": _instrument,
    "%any-tree": lambda use, sample, x: x,
}
