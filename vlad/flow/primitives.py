"""The primitives that act on structure, on abstract values."""

from __future__ import annotations

from collections.abc import Callable
from typing import NoReturn

from vlad.flow import reflection
from vlad.flow.basis import Basis
from vlad.flow.emitter import Apply, Emitter, unreachable
from vlad.flow.kinds import FALSE_KIND, NIL_KIND, PAIR_KIND, REAL_KIND, TRUE_KIND, Family, Kind
from vlad.flow.lattice import any_tree
from vlad.flow.places import Place
from vlad.flow.static_trees import fold_reals, only_reals, zip_reals
from vlad.flow.values import VOID, Leaf, Value, boolean, items_of, kinds_of, tag_of
from vlad.ir import nodes as ir
from vlad.ir.actions import Action
from vlad.primitives.procedures import IDENTITIES
from vlad.syntax.data import Symbol
from vlad.values import messages

_PREDICATES: dict[str, Callable[[Kind], bool]] = {
    "null?": lambda kind: kind is NIL_KIND,
    "boolean?": lambda kind: kind in (FALSE_KIND, TRUE_KIND),
    "real?": lambda kind: kind is REAL_KIND,
    "pair?": lambda kind: kind is PAIR_KIND,
    "procedure?": lambda kind: kind.is_procedure,
    "symbol?": lambda kind: kind.family is Family.DISCRETE and isinstance(kind.payload, Symbol),
    "string?": lambda kind: kind.family is Family.DISCRETE and isinstance(kind.payload, str),
    "array?": lambda kind: kind.family is Family.ARRAY,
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
        both = code.op("select", *[emitter.test(value, _PREDICATES["real?"]) for value in (a, b)], ir.FALSE)
        test = emitter.code.provided(both, lambda: [code.op("=", x.operand, y.operand)], [test])[0]
    return test


def unpacked(emitter: Emitter, name: str, count: int, argument: Value, at: Place) -> list[Value]:
    def fail() -> NoReturn:
        emitter.fail(at, messages.wrong_arguments, name, count, count, argument, at.owner)

    if not count:
        emitter.expect(argument, NIL_KIND, fail)
    taken, rest = [], argument
    for _ in range(count - 1):
        first, rest = emitter.expect(rest, PAIR_KIND, fail).parts
        taken.append(first)
    return [*taken, rest]


class Primitives:
    def __init__(self, basis: Basis, apply: Apply) -> None:
        self.basis = basis
        self.emitter = basis.emitter
        self.apply = apply

    def arguments(self, name: str, count: int, argument: Value, at: Place) -> list[Value]:
        return unpacked(self.emitter, name, count, argument, at)

    def call(self, name: str, argument: Value, at: Place) -> Value:
        emitter, basis = self.emitter, self.basis
        if name in _PREDICATES:
            return boolean(emitter.test(argument, _PREDICATES[name]))
        if name in IDENTITIES:
            return argument
        match name:
            case "cons":
                self.arguments(name, 2, argument, at)
                return argument
            case "eq?":
                return boolean(equal_atoms(emitter, *self.arguments(name, 2, argument, at)))
            case "if-procedure":
                test, yes, no = self.arguments(name, 3, argument, at)
                return emitter.branch(tag_of(test), lambda: self.apply(yes, (), at), lambda: self.apply(no, (), at))
            case "real" | "stop-gradient":
                operation = "opaque" if name == "real" else "stop_gradient"
                return basis.with_leaves(argument, lambda leaf: emitter.code.op(operation, leaf))
            case "%any-tree":
                return emitter.converted(self.arguments(name, 2, argument, at)[1], any_tree(argument.shape))
            case "%kind":
                return reflection.kind(emitter, argument)
            case "%mirror":
                return reflection.mirrored(emitter, *self.arguments(name, 2, argument, at))
            case "%static?":
                return boolean(ir.FALSE if argument.shape.mixed else ir.TRUE)
            case "%revisited?":
                return boolean(ir.FALSE)
            case "%only-reals?":
                return boolean(ir.TRUE if only_reals(argument) else ir.FALSE)
            case "%zip-reals":
                f, structures = self.arguments(name, 2, argument, at)
                return zip_reals(lambda reals: self.apply(f, reals, at._replace(tail=False)), items_of(structures))
            case "%fold-reals":
                f, total, x = self.arguments(name, 3, argument, at)
                return fold_reals(lambda both: self.apply(f, both, at._replace(tail=False)), total, x)
            case "%fault":
                fault, *evidence = items_of(argument)
                emitter.fail(at, getattr(messages, kinds_of(fault)[0].payload.name), *evidence)
            case "zero":
                return basis.zero(argument)
            case "plus" | "bundle":
                x, y = self.arguments(name, 2, argument, at)
                return basis.plus(x, y, at) if name == "plus" else basis.bundle(x, y, at)
            case "%bundle-for":
                who, x, y = self.arguments(name, 3, argument, at)
                return basis.bundle(x, y, at, kinds_of(who)[0].payload)
            case "primal" | "tangent":
                basis.require_forward(name, argument, at)
                return basis.half(argument, int(name == "tangent"))
            case "forward?":
                return basis.is_forward(argument)
            case "j*":
                return basis.forward(argument)
            case "*j":
                return basis.reversed(argument)
            case "*j-inverse":
                return basis.unreversed(name, argument, at)
        return self.effect(name, argument, at)

    def effect(self, name: str, argument: Value, at: Place) -> Value:
        emitter = self.emitter
        if name == "read-real":
            self.arguments(name, 0, argument, at)
            return Leaf(emitter.effect(at, Action.READ, results=[ir.REAL])[0])
        if name == "%error":
            emitter.effect(at, Action.ERROR, argument)
            unreachable()
        if name == "write-real":
            whole = argument
            argument = emitter.expect(
                whole, REAL_KIND, lambda: emitter.fail(at, messages.wrong_type, name, "real", whole, at.owner)
            )
        emitter.effect(at, Action.PRINT if name == "%print" else Action.WRITE, argument)
        return VOID if name == "%print" else argument
