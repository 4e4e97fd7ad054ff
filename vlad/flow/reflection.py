"""`%kind` and `%instrument` (see `syntax.instrumentation`), on abstract values."""

from __future__ import annotations

from vlad.flow.emitter import Emitter, unreachable
from vlad.flow.kinds import Family
from vlad.flow.values import Known, Node, Value, kinds_of, pair
from vlad.primitives.procedures import family_of
from vlad.syntax.data import Symbol
from vlad.syntax.instrumentation import instrumented

_WORDS = {Family.CLOSURE: "closure", Family.BUNDLE: "forward", Family.REVERSED: "reverse", Family.RECORD: "record"}


def kind(emitter: Emitter, value: Value) -> Value:
    def words(known: Known) -> Value:
        family, name = known.kind.family, known.kind.payload
        both = (family_of(name), name) if family is Family.PRIMITIVE else (_WORDS.get(family, "other"),) * 2
        return pair(*[Node(emitter.kinds.get(Family.DISCRETE, Symbol(word))) for word in both])

    return emitter.dispatch(value, words)


def instrument(emitter: Emitter, role: Value, closure: Value) -> Value:
    def with_code(known: Known) -> Value:
        code = instrumented(kinds_of(role)[0].payload.name, known.kind.payload)
        return Node(emitter.kinds.get(Family.CLOSURE, code, len(known.parts)), known.parts)

    closures = [each for each in emitter.possible(closure) if each.family is Family.CLOSURE]
    return emitter.dispatch(closure, with_code, closures or unreachable())
