"""What each primitive does, as steps.

A primitive that is called by name is written in line, and one that is passed as a value gets a routine made
of the same steps. Either way the transforms see only steps, and so every primitive has both transforms,
the AD operators among them, with no rule of its own.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import pairwise
from typing import Final, NamedTuple

from vlad.evaluator import basis, faults, probes, shadows
from vlad.evaluator.builder import Builder
from vlad.evaluator.faults import Fault
from vlad.evaluator.liveness import finished
from vlad.evaluator.run import MetArrays, Misjudged, Run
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
from vlad.evaluator.values import CHECKPOINT, RULED, DerivedCode, LinkedCode, Procedure, Value
from vlad.primitives.procedures import ARRAYS, COMPARISONS, COMPILED, IDENTITIES, NUMERICS
from vlad.primitives.scalar import TESTS
from vlad.syntax.data import VOID, Marker, Symbol, is_array


class Invocation(NamedTuple):
    """One use of a primitive. `call` writes a tail call from it.

    With `hopeful`, the code that is being translated, a last operand is taken to be one operand and not a run.
    Until that code's linker allows arrays, every operand is taken to be a real.
    """

    builder: Builder
    name: str
    arguments: Sequence[Atom]
    site: Site
    call: Callable[[Atom, Sequence[Atom]], Atom]
    owner: str = ""
    hopeful: LinkedCode | None = None

    def argument(self) -> Atom:
        return self.builder.pack(self.arguments)

    def exactly(self, count: int) -> list[Atom]:
        """The argument as so many operands, of which the last takes the rest."""
        rest = self.argument()
        complain, evidence = packing(
            partial(faults.wrong_arguments, self.name, count, count, owner=self.owner), self.arguments, rest
        )
        if count == 0:
            self.builder.require(IS_NULL, rest, complain, evidence, self.site)
            return []
        return _unpacked(self.builder, [rest], count, complain, evidence, self.site)


def expand(use: Invocation) -> Atom:
    use.builder.origin = use.site
    if use.name in ARRAYS:
        from vlad.evaluator.arrays.expansions import EXPANSIONS

        return EXPANSIONS[use.name](use)
    return _STRUCTURAL.get(use.name, _on_reals)(use)


def primitive_routine(name: str) -> Routine:
    builder = Builder()
    _, argument = parameters = fresh(2)

    def call(callee: Atom, arguments: Sequence[Atom]) -> Atom:
        builder.require(IS_PROCEDURE, callee, faults.not_a_procedure, [callee], (CALLER,))
        return builder.call((callee, builder.pack(arguments)), None, CALLER, ())

    result = expand(Invocation(builder, name, [argument], (CALLER,), call))
    return Routine(parameters, finished(Block(tuple(builder.steps), Return((result,)))))


def packing(
    complain: Callable[[Value], str], arguments: Sequence[Atom], argument: Atom
) -> tuple[Callable[..., str], Sequence[Atom]]:
    """A complaint about a packed argument, and its evidence, such that a short one is packed only on failure."""
    if not 1 < len(arguments) <= 8:
        return complain, [argument]

    def pack_and_complain(*run: Value) -> str:
        packed = run[-1]
        for value in reversed(run[:-1]):
            packed = value, packed
        return complain(packed)

    return pack_and_complain, arguments


def _unpacked(
    builder: Builder, run: list[Atom], count: int, complain: Callable[..., str], evidence: Sequence[Atom], site: Site
) -> list[Atom]:
    while len(run) < count:
        builder.require(IS_PAIR, run[-1], complain, evidence, site)
        run[-1:] = builder.halves(run[-1])
    return run


# Primitives on reals


def _on_reals(use: Invocation) -> Atom:
    builder, name = use.builder, use.name
    primitive = NUMERICS.get(name) or COMPARISONS[name]
    argument = use.argument()
    run = [] if builder.outcome(IS_NULL, argument) else [argument]
    while run and builder.outcome(IS_PAIR, run[-1]):
        run[-1:] = builder.halves(run[-1])
    linker = None if use.hopeful is None else use.hopeful.linker
    on_arrays = name in NUMERICS and (linker is None or linker.arrays_allowed)
    if use.hopeful is not None and linker is not None and not linker.arrays_allowed:
        linker.for_reals_alone.add(use.hopeful)

    def describe_fault(packed: Value) -> str:
        message = faults.bad_operands(name, packed, use.owner)
        if message is None:
            assert use.hopeful is not None and linker is not None
            if not linker.arrays_allowed and any(map(is_array, faults.spread(packed))):
                raise MetArrays(linker)
            raise Misjudged(use.hopeful)
        return message

    complain, evidence = packing(describe_fault, use.arguments, argument)
    if run and primitive.fewest == primitive.most:
        _unpacked(builder, run, primitive.fewest, complain, evidence, use.site)
    elif run and builder.outcome(IS_REAL, run[-1]) is None and not builder.is_numeric(run[-1]):
        # Few programs add up one real, but many negate one.
        meant_as_a_run = len(run) == 1 and name not in ("-", "/", "atan")
        if use.hopeful is None or meant_as_a_run:
            return _on_any_run(use, argument)
    if not primitive.fewest <= len(run) <= (primitive.most or len(run)):
        return builder.fail(complain, evidence, use.site)
    require = builder.require_numeric if on_arrays else partial(builder.require, IS_REAL)
    for operand in run:
        require(operand, complain, evidence, use.site)
    return _compute(builder, name, run, use.site if on_arrays else None)


def _compute(builder: Builder, name: str, reals: Sequence[Atom], array_site: Site | None = None) -> Atom:
    """With a site at which to fail, the operands of arithmetic may be arrays too."""
    if name in NUMERICS:
        apply = builder.arithmetic if array_site is None else partial(builder.elementwise, site=array_site)
        result: Atom | float = NUMERICS[name].expand(apply, reals)
        return Const(result) if isinstance(result, float) else result
    comparison = COMPARISONS[name]
    chain = reals if comparison.against is None else [*reals, Const(comparison.against)]
    truths = [builder.apply(TESTS[comparison.test].evaluate, a, b) for a, b in pairwise(chain)]
    verdict: Atom = truths[0] if truths else Const(True)
    for truth in truths[1:]:
        verdict = builder.apply("{0} and {1}", verdict, truth)
    return verdict


def _on_any_run(use: Invocation, argument: Atom) -> Atom:
    """The number of operands is known only at run time. Two is usual; any other has code made for it."""
    builder = use.builder

    def by_count() -> list[Atom]:
        procedure = builder.apply(partial(_for_this_run, use.name, use.owner), argument, site=use.site)
        return [builder.call((procedure, argument), None, None, use.site)]

    is_two = builder.apply("type({0}) is tuple and type({0}[0]) is float and type({0}[1]) is float", argument)
    two = builder.arm(lambda: [_compute(builder, use.name, builder.halves(argument))])
    return builder.join(is_two, two, builder.arm(by_count))[0]


def _for_this_run(name: str, owner: str, argument: Value) -> Procedure:
    if (message := faults.bad_operands(name, argument, owner)) is not None:
        raise Fault(message)
    operands = faults.spread(argument)
    return _for_count(name, len(operands), any(map(is_array, operands)))


@cache
def _for_count(name: str, count: int, on_arrays: bool) -> Procedure:
    builder = Builder()
    _, argument = parameters = fresh(2)
    run: list[Atom] = [argument] if count else []
    while len(run) < count:
        run[-1:] = builder.halves(run[-1])
    result = _compute(builder, name, run, () if on_arrays else None)
    return [DerivedCode(name, Routine(parameters, Block(tuple(builder.steps), Return((result,)))))]


# Structure


def _cons(use: Invocation) -> Atom:
    use.exactly(2)
    return use.argument()


def _eq(use: Invocation) -> Atom:
    a, b = use.exactly(2)
    if isinstance(a, Const) and isinstance(b, Const):
        return Const(faults.fits_literal(a.value, b.value))
    unique = any(isinstance(atom, Const) and type(atom.value) in (bool, Symbol, Marker) for atom in (a, b))
    return use.builder.apply("{0} is {1}" if unique else faults.fits_literal, a, b)


def _if_procedure(use: Invocation) -> Atom:
    test, yes, no = use.exactly(3)
    if isinstance(test, Const):
        return use.call(no if test.value is False else yes, [])
    (chosen,) = use.builder.join(test, Block((), Return((yes,))), Block((), Return((no,))))
    return use.call(chosen, [])


def _kind(use: Invocation) -> Atom:
    from vlad.evaluator.mirroring import kind

    return use.builder.apply(kind, use.argument())


def _mirror(use: Invocation) -> Atom:
    from vlad.evaluator.mirroring import mirrored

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
    complain = partial(faults.wrong_type, use.name, "real", owner=use.owner)
    use.builder.require(IS_REAL, value, complain, [value], use.site)
    return _write(use._replace(arguments=[value]))


def _items(proper_list: Value) -> list[Value]:
    return faults.spread(proper_list)[:-1]


def _print(use: Invocation) -> Atom:
    use.builder.apply(Run.print, RUN, use.builder.apply(_items, use.argument()), site=use.site)
    return Const(VOID)


def _error(use: Invocation) -> Atom:
    return use.builder.fail(lambda values: faults.user_error(_items(values)), [use.argument()], use.site)


# The AD basis


def strip(builder: Builder, value: Atom) -> Atom:
    return builder.apply(shadows.strip, value, carries=0)


def fill(builder: Builder, template: Atom, shadow: Atom) -> Atom:
    return builder.apply(shadows.fill, template, shadow, carries=1)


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
