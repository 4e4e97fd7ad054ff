"""The compiler's handlers of the primitives that are neither numeric nor on arrays. They act on abstract values."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, NoReturn, TypeAlias

from vlad.flow import records, reflection
from vlad.flow.array_view import real_of
from vlad.flow.arrays import ARRAY_HANDLERS, Arrays
from vlad.flow.attempts import Attempts
from vlad.flow.basis import Basis
from vlad.flow.custom_rules import RuleMaker
from vlad.flow.derivatives import Derivatives
from vlad.flow.emitter import Apply, Emitter, unreachable
from vlad.flow.kernels import Kernels
from vlad.flow.kinds import FALSE_KIND, NIL_KIND, PAIR_KIND, REAL_KIND, TRUE_KIND, Family, Kind
from vlad.flow.lattice import any_tree
from vlad.flow.places import Place
from vlad.flow.probes import probe
from vlad.flow.static_trees import Visit, fold_reals, only_reals, zip_reals
from vlad.flow.taylor import Series
from vlad.flow.values import NIL, VOID, Leaf, Value, boolean, items_of, kinds_of, packed, pair, tag_of
from vlad.flow.watch import Watch
from vlad.ir import nodes as ir
from vlad.ir.actions import Action
from vlad.ir.assumptions import NOTHING_FAILS, guard
from vlad.primitives.kernels import KERNELS
from vlad.primitives.procedures import Primitive, names_of_kind
from vlad.syntax.data import Symbol
from vlad.syntax.failures import FailureKind
from vlad.values import messages

# It is passed the `Primitives`, the place of the call, and as many operands as the primitive's row says.
Handler: TypeAlias = Callable[..., Value]

# The errors that the prelude can raise by `%fault`.
FAULTS: dict[str, FailureKind[...]] = {
    "bad_item": messages.bad_item,
    "unlike_items": messages.unlike_items,
}


def equal_atoms(emitter: Emitter, a: Value, b: Value) -> ir.Operand:
    """Whether two values are equal reals, or the same discrete value."""
    code = emitter.code
    shared = set(emitter.possible(a)) & set(emitter.possible(b))
    test: ir.Operand = ir.FALSE
    if any(kind.family is Family.DISCRETE for kind in shared):
        # The constant goes second, which is how a branch on it learns the other's kind.
        test = code.op("ieq", *sorted((tag_of(a), tag_of(b)), key=lambda tag: isinstance(tag, ir.Const)))
        if any(kind.family is not Family.DISCRETE for kind in shared):
            test = code.op("select", emitter.test(a, lambda kind: kind.family is Family.DISCRETE), test, ir.FALSE)
    if REAL_KIND in shared:
        x, y = emitter.view(a, REAL_KIND), emitter.view(b, REAL_KIND)
        assert isinstance(x, Leaf) and isinstance(y, Leaf)
        both = code.op("select", *[emitter.test(value, lambda kind: kind is REAL_KIND) for value in (a, b)], ir.FALSE)
        test = emitter.code.provided(both, lambda: [code.op("=", x.operand, y.operand)], [test])[0]
    return test


class Primitives(NamedTuple):
    """The parts of the specialiser that handlers work with."""

    emitter: Emitter
    apply: Apply
    basis: Basis
    derivatives: Derivatives
    series: Series
    rules: RuleMaker
    arrays: Arrays
    attempts: Attempts
    kernels: Kernels
    watch: Watch

    def call(self, row: Primitive, argument: Value, at: Place) -> Value:
        def fail() -> NoReturn:
            self.emitter.fail(at, messages.wrong_arguments, row.name, row.arity, row.arity, argument, at.owner)

        operands = [argument]
        if row.arity == 0:
            self.emitter.expect(operands.pop(), NIL_KIND, fail)
        while len(operands) < row.arity:
            operands[-1:] = self.emitter.expect(operands[-1], PAIR_KIND, fail).parts
        if row.kind == "array":
            return ARRAY_HANDLERS[row.name](self.arrays, at, *operands)
        if row.kind == "kernel":
            return self.kernels.call(KERNELS[row.name], at, operands)
        return HANDLERS[row.name](self, at, *operands)

    def caller_of(self, f: Value, at: Place) -> Visit:
        return lambda arguments: self.apply(f, arguments, at._replace(tail=False))


def _predicate(holds: Callable[[Kind], bool]) -> Handler:
    return lambda p, at, x: boolean(p.emitter.test(x, holds))


def _on_each_leaf(operation: str) -> Handler:
    return lambda p, at, x: p.basis.with_leaves(x, lambda leaf: p.emitter.code.op(operation, leaf))


def _half(name: str, index: int) -> Handler:
    def handler(p: Primitives, at: Place, bundle: Value) -> Value:
        p.basis.require_forward(name, bundle, at)
        return p.basis.half(bundle, index)

    return handler


def _if_procedure(p: Primitives, at: Place, test: Value, yes: Value, no: Value) -> Value:
    return p.emitter.branch(tag_of(test), lambda: p.apply(yes, (), at), lambda: p.apply(no, (), at))


def _forward_many(p: Primitives, at: Place, procedure: Value, bundles: Value) -> Value:
    arguments = items_of(bundles)
    return p.emitter.dispatch(procedure, lambda f: packed([*p.derivatives.forward_many(f, arguments, at), NIL]))


def _proven_linear(p: Primitives, at: Place, procedure: Value, x: Value) -> Value:
    return p.emitter.dispatch(procedure, lambda f: boolean(ir.TRUE if p.derivatives.is_linear(f, x, at) else ir.FALSE))


def _presume(p: Primitives, at: Place, claim: Value, test: Value) -> Value:
    """One assumption serves every place with this claim, so that the code is compiled again only once."""
    assumption = kinds_of(claim)[0].payload
    if not p.emitter.disabled.isdisjoint((assumption, NOTHING_FAILS)):
        return test
    guard(p.emitter.code, tag_of(test), assumption)
    return boolean(ir.TRUE)


def _write(p: Primitives, at: Place, x: Value) -> Value:
    p.emitter.effect(at, Action.WRITE, x)
    return x


def _write_real(p: Primitives, at: Place, x: Value) -> Value:
    def fail() -> NoReturn:
        p.emitter.fail(at, messages.wrong_type, "write-real", "real", x, at.owner)

    return _write(p, at, p.emitter.expect(x, REAL_KIND, fail))


def _print(p: Primitives, at: Place, values: Value) -> Value:
    p.emitter.effect(at, Action.PRINT, values)
    return VOID


def _error(p: Primitives, at: Place, values: Value, kind: str = "error") -> Value:
    """`kind` is a key of `messages.RAISED`."""
    p.emitter.effect(at, Action.ERROR, kind, values)
    unreachable()


def _raise(p: Primitives, at: Place, kind_and_values: Value) -> Value:
    # The symbol is a constant, unless a tracer's recursion has joined this call's argument with those of others.
    symbol, values = p.emitter.expect(kind_and_values, PAIR_KIND, unreachable).parts
    named = [
        k for k in p.emitter.possible(symbol) if isinstance(k.payload, Symbol) and k.payload.name in messages.RAISED
    ]
    return p.emitter.dispatch(
        symbol, lambda known: _error(p, at, values, known.kind.payload.name), named or unreachable()
    )


def _fault(p: Primitives, at: Place, values: Value) -> Value:
    fault, *evidence = items_of(values)
    p.emitter.fail(at, FAULTS[kinds_of(fault)[0].payload.name], *evidence)


def _assume_ordinary(p: Primitives, at: Place, x: Value, exempt: Value) -> Value:
    return Leaf(p.emitter.code.op("assume_ordinary", real_of(p.emitter, x), tag_of(exempt)))


HANDLERS: dict[str, Handler] = {
    **{name: lambda p, at, x: x for name in names_of_kind("identity")},
    "cons": lambda p, at, car, cdr: pair(car, cdr),
    "eq?": lambda p, at, a, b: boolean(equal_atoms(p.emitter, a, b)),
    "real": _on_each_leaf("opaque"),
    "if-procedure": _if_procedure,
    "null?": _predicate(lambda kind: kind is NIL_KIND),
    "boolean?": _predicate(lambda kind: kind in (FALSE_KIND, TRUE_KIND)),
    "real?": _predicate(lambda kind: kind is REAL_KIND),
    "pair?": _predicate(lambda kind: kind is PAIR_KIND),
    "procedure?": _predicate(lambda kind: kind.is_procedure),
    "symbol?": _predicate(lambda kind: kind.family is Family.DISCRETE and isinstance(kind.payload, Symbol)),
    "string?": _predicate(lambda kind: kind.family is Family.DISCRETE and isinstance(kind.payload, str)),
    "array?": _predicate(lambda kind: kind.family is Family.ARRAY),
    "record?": _predicate(records.is_record),
    "field": lambda p, at, record, name: records.field(p.emitter, at, record, name),
    "record-names": lambda p, at, record: records.names(p.emitter, at, record),
    "%with-field": lambda p, at, record, name, x: records.with_field(p.emitter, at, record, name, x),
    "%fields": lambda p, at, record: records.fields(p.emitter, record),
    "%with-fields": lambda p, at, record, values: records.with_fields(p.emitter, record, values),
    "%has-field?": lambda p, at, x, name: records.has_field(p.emitter, x, name),
    "%same-names?": lambda p, at, record, x: records.same_names(p.emitter, record, x),
    "read-real": lambda p, at: Leaf(p.emitter.effect(at, Action.READ, results=[ir.REAL])[0]),
    "write-real": _write_real,
    "write": _write,
    "%print": _print,
    "%error": _error,
    "%raise": _raise,
    "%fault": _fault,
    "zero": lambda p, at, x: p.basis.zero(x),
    "plus": lambda p, at, x, y: p.basis.plus(x, y, at),
    "bundle": lambda p, at, x, dx: p.basis.bundle(x, dx, at),
    "primal": _half("primal", 0),
    "tangent": _half("tangent", 1),
    "forward?": lambda p, at, x: p.basis.is_forward(x),
    "j*": lambda p, at, x: p.basis.forward(x),
    "*j": lambda p, at, x: p.basis.reversed(x),
    "*j-inverse": lambda p, at, x: p.basis.unreversed("*j-inverse", x, at),
    "stop-gradient": _on_each_leaf("stop_gradient"),
    "%bundle-for": lambda p, at, who, x, dx: p.basis.bundle(x, dx, at, kinds_of(who)[0].payload),
    "%with-rules": lambda p, at, *operands: p.rules.call(at, *operands),
    "%checkpoint": lambda p, at, f, x: p.rules.checkpoint(at, f, x),
    "%again": lambda p, at, mark, f, x: p.rules.again(at, f, x),
    "%attempt": lambda p, at, thunk, fallback: p.attempts.call(at, thunk, fallback),
    "%input-mark": lambda p, at: boolean(ir.FALSE),
    "%met-pullback?": lambda p, at: boolean(ir.TRUE if p.rules.met_pullback else ir.FALSE),
    "%meet-pullback": lambda p, at: p.rules.meet_pullback(),
    "%revisited?": lambda p, at, f: boolean(ir.FALSE),
    "%series": lambda p, at, f, x, coefficients: p.series.call(at, f, x, coefficients),
    "%watch": lambda p, at, f, x, *held: p.watch.call(at, f, x, *held),
    "%may-switch?": lambda p, at, f, x: p.watch.may_switch(at, f, x),
    "%forward-many": _forward_many,
    "%foreign": lambda p, at, name, work, operands: p.kernels.foreign(name, work, operands),
    "%has-library?": lambda p, at: boolean(ir.TRUE if p.kernels.has_library else ir.FALSE),
    "%careful?": lambda p, at: boolean(ir.TRUE if p.emitter.careful else ir.FALSE),
    "%presume": _presume,
    "%assume-ordinary": _assume_ordinary,
    "%static?": lambda p, at, x: boolean(ir.FALSE if x.shape.mixed else ir.TRUE),
    "%constant?": lambda p, at, x: boolean(ir.FALSE if x.shape.width else ir.TRUE),
    "%proven-linear?": _proven_linear,
    "%only-reals?": lambda p, at, x: boolean(ir.TRUE if only_reals(x) else ir.FALSE),
    "%zip-reals": lambda p, at, f, structures: zip_reals(p.caller_of(f, at), items_of(structures)),
    "%fold-reals": lambda p, at, f, total, x: fold_reals(p.caller_of(f, at), total, x),
    "%probe": lambda p, at, x: probe(p.basis, x, lambda *both: p.arrays.call_lowering("%probe", both, at)),
    "%kind": lambda p, at, x: reflection.kind(p.emitter, x),
    "%instrument": lambda p, at, role, closure: reflection.instrument(p.emitter, role, closure),
    "%any-tree": lambda p, at, sample, x: p.emitter.converted(x, any_tree(pair(sample, x).shape)),
}
