"""Operations on abstract values that may have to emit code: branching, changing representation, failing."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, NoReturn, TypeAlias

from vlad.flow import shapes
from vlad.flow.boxes import boxed_leaves, unboxed
from vlad.flow.kinds import Family, Kind, Kinds, SensitivityWanted, check_computed
from vlad.flow.lattice import bounded, join
from vlad.flow.places import EndlessNesting, Place, Refusal
from vlad.flow.shapes import Boxed, Shape, Union, leaf_types
from vlad.flow.values import Choice, InBox, Known, Leaf, Node, Value, assembled, choice, in_box, kinds_of, tag_of
from vlad.ir import nodes as ir
from vlad.ir.actions import Action, Site
from vlad.ir.assumptions import FINITE_DERIVATIVES, NOTHING_FAILS
from vlad.ir.builder import Builder, Unreachable
from vlad.ir.heap_layout import Pool
from vlad.ir.parallel import for_each, volume
from vlad.syntax.source import Span

# Each transform of a value may double its leaves, so only nesting without end gets this far.
MOST_TRANSFORMS = 16

# How a primitive calls a procedure of the program.
Apply: TypeAlias = Callable[[Value, Sequence[Value], Place], Value]


class Boxing(NamedTuple):
    """A place where run time comes to choose a shape, for `vlad explain`."""

    span: Span
    what: str
    shape: Shape


class Emitter:
    def __init__(self, kinds: Kinds, pool: Pool, disabled: frozenset[Hashable]) -> None:
        self.disabled = disabled  # the `ir.assumptions` that this expression must do without
        self.careful = not disabled.isdisjoint((FINITE_DERIVATIVES, NOTHING_FAILS))  # see `ir.partials`
        self.kinds = kinds
        self.code = Builder()
        self.pool = pool
        self.withheld_procedures = 0  # the `procedure_bit` of each withheld sensitivity
        # Refs to boxes that hold only zeros. A transform is given null instead, so most are never made.
        self.zeros: set[ir.Operand] = {ir.NULL}
        self.branches = 0  # run-time branches around the code being emitted
        self.latest: Span | None = None  # the last place in the user's text that was reached
        self.boxings: list[Boxing] = []  # those of `code`, which are discarded if it is

    def refuse(self, reason: str) -> NoReturn:
        raise Refusal(f"cannot compile this: {reason}", self.latest)

    def refuse_nesting(self, otherwise: str = "") -> NoReturn:
        reason = "derivatives are nested to a depth that is known only at run time"
        raise EndlessNesting(f"cannot compile this: {reason}{otherwise}", self.latest)

    def assumption(self, claim: str, at: Place) -> Hashable | None:
        """The name under which the code may assume `claim` here, or None if it must handle every case.

        The caller emits a guard with that name. If the guard fails, the expression is deoptimised: it is compiled
        again with the name in `disabled`.
        """
        assumption = claim, (at.trace() or (self.latest,))[0]
        return None if assumption in self.disabled or NOTHING_FAILS in self.disabled else assumption

    def note_boxing(self, span: Span | None, what: str, shape: Shape) -> None:
        if span and shape.mixed:
            self.boxings.append(Boxing(span, what, shape))

    def check_computed(self, shape: Shape) -> None:
        """No withheld sensitivity may be inside."""
        if shape.procedures & self.withheld_procedures:
            for kind in self.kinds.made.values():
                if kind.procedure_bit & shape.procedures:
                    check_computed(kind)

    def check_complete(self, shape: Shape) -> None:
        """No backpropagator inside may leave out the sensitivity of its procedure."""
        for kind in self.kinds.made.values() if shape.procedures else ():
            if kind.family is Family.BACKPROPAGATOR and kind.procedure_bit & shape.procedures and kind.payload.withheld:
                raise SensitivityWanted(kind.payload.withheld)

    def withheld(self, procedure: Kind) -> Node:
        """Stands for the sensitivity of a procedure, until something looks at it."""
        kind = self.kinds.get(Family.WITHHELD, procedure)
        self.withheld_procedures |= kind.procedure_bit
        return Node(kind)

    def wrapped(self, family: Family, *parts: Known) -> Node:
        """A bundle or a reverse transform."""
        if parts[0].kind.transforms >= MOST_TRANSFORMS:
            self.refuse_nesting(f", or a value is transformed more than {MOST_TRANSFORMS} times")
        return Node(self.kinds.get(family, parts[0].kind, len(parts)), parts)

    # Effects

    def effect(
        self, at: Place, action: Action, *arguments: Any, results: Sequence[ir.Type] = ()
    ) -> Sequence[ir.Operand]:
        leaves: list[ir.Operand] = []
        described = []
        for argument in arguments:
            if isinstance(argument, Leaf | Node | Choice | InBox):
                shape = self.exported(argument, leaves)
                described.append(shape)
            else:
                described.append(argument)
        return self.code.host(Site(action, tuple(described)), leaves, results, at.trace())

    def exported(self, value: Value, leaves: list[ir.Operand]) -> Shape:
        """Add the leaves of a value that the host will see, and give the shape in which it will."""
        self.check_computed(value.shape)
        shape = bounded(value.shape)
        self.put(value, shape, leaves)
        return shape

    def fail(self, at: Place, fault: Callable[..., object], *arguments: Any) -> NoReturn:
        """Stop the program with the message `fault(*arguments)`."""
        self.effect(at, Action.FAIL, fault, *arguments)
        raise Unreachable

    # Branches

    def branch(self, test: ir.Operand, yes: Callable[[], Value], no: Callable[[], Value]) -> Value:
        code = self.code
        known = code.truth(test)
        if known is not None:
            return yes() if known else no()
        latest = self.latest
        (a, first), (b, second) = self._arm(test, True, yes), self._arm(test, False, no)
        if a is None or b is None or a is b:
            code.branch(test, first, second)
            return a or b or unreachable()
        shape = bounded(join(a.shape, b.shape))
        # Blame this branch only for a union or a box that neither arm had.
        if not (a.shape.mixed or b.shape.mixed) or shape.dynamic > (a.shape.dynamic or b.shape.dynamic):
            self.note_boxing(latest, "a branch after this joins unlike shapes, and gives", shape)
        blocks = []
        for value, block in (a, first), (b, second):
            code.open(block.statements)
            blocks.append(code.close(self.leaves(value, shape)))
        outs = code.branch(test, blocks[0], blocks[1])
        for out, *sources in zip(outs, blocks[0].results or (), blocks[1].results or (), strict=True):
            if self.zeros.issuperset(sources):
                self.zeros.add(out)
        return assembled(shape, iter(outs))

    def _arm(self, test: ir.Operand, holds: bool, emit: Callable[[], Value]) -> tuple[Value | None, ir.Block]:
        self.code.open()
        self.code.assume(test, holds)
        self.branches += 1
        try:
            value = emit()
        except Unreachable:
            return None, self.code.close(None)
        finally:
            self.branches -= 1
        return value, self.code.close(())

    def require(self, test: ir.Operand, fail: Callable[[], NoReturn]) -> None:
        """Emit a check, which fails unless `test` holds."""
        self.code.provided(self.code.op("ieq", test, ir.FALSE), fail, ())

    # Looking inside

    def possible(self, value: Value) -> Sequence[Kind]:
        """The kinds that the value may have here, given the branches around."""
        kinds = kinds_of(value)
        if isinstance(value, Choice | InBox):
            kinds = [kind for kind in kinds if self.code.may_equal(value.tag, kind.tag)] or unreachable()
        for kind in kinds:
            check_computed(kind)
        return kinds

    def narrowed(self, value: Choice | InBox) -> Value:
        """The value, without the kinds that the branches around here have ruled out."""
        every = kinds_of(value)
        kinds = [kind for kind in every if self.code.may_equal(value.tag, kind.tag)] or unreachable()
        if len(kinds) == len(every):
            return value
        if isinstance(value, Choice):
            return choice(value.tag, [value.alternatives[kind] for kind in kinds])
        roots = [root for root in value.shape.roots if root[0] in kinds]
        return in_box(shapes.boxed(roots, value.shape.edges, value.shape.item_shape), value.tag, value.real, value.ref)

    def test(self, value: Value, wanted: Callable[[Kind], bool]) -> ir.Operand:
        """Whether the value's kind is wanted. The tag is compared with the wanted kinds, or with the rest if fewer."""
        kinds = self.possible(value)
        accepted = [kind for kind in kinds if wanted(kind)]
        if len(accepted) in (0, len(kinds)):
            return ir.TRUE if accepted else ir.FALSE
        negate = len(accepted) > 1 and 2 * len(accepted) > len(kinds)
        test: ir.Operand = ir.FALSE
        for kind in [kind for kind in kinds if kind not in accepted] if negate else accepted:
            test = self.code.op("or", test, self.code.op("ieq", tag_of(value), kind.tag))
        return self.code.op("ieq", test, ir.FALSE) if negate else test

    def view(self, value: Value, kind: Kind) -> Known:
        """A value that is known to be of this kind."""
        if isinstance(value, Leaf | Node):
            return value
        if isinstance(value, Choice):
            return value.alternatives[kind]
        return unboxed(self.code, value, kind)

    def expect(self, value: Value, kind: Kind, fail: Callable[[], NoReturn]) -> Known:
        """`view`, after a check of the kind."""
        if isinstance(value, Leaf | Node) and value.kind is kind:
            return value
        self.require(self.test(value, lambda other: other is kind), fail)
        return self.view(value, kind)

    def dispatch(self, value: Value, then: Callable[[Known], Value], kinds: Sequence[Kind] = ()) -> Value:
        """Go on once for each kind that the value may have, and join the results."""

        def among(kinds: Sequence[Kind]) -> Value:
            if len(kinds) == 1:
                return then(self.view(value, kinds[0]))
            test = self.code.op("ieq", tag_of(value), kinds[0].tag)
            return self.branch(test, lambda: among(kinds[:1]), lambda: among(kinds[1:]))

        return among(kinds or self.possible(value))

    # Representation

    def leaves(self, value: Value, shape: Shape) -> list[ir.Operand]:
        leaves: list[ir.Operand] = []
        self.put(value, shape, leaves)
        return leaves

    def put(self, value: Value, shape: Shape, leaves: list[ir.Operand]) -> None:
        """Add the leaves that stand for `value` in `shape`, which its own shape must fit."""
        if shape.width == 0:
            return
        if isinstance(shape, Boxed):
            leaves += boxed_leaves(self.code, self.pool, value)
        elif isinstance(shape, Union):
            assert not isinstance(value, InBox)
            present = value.alternatives if isinstance(value, Choice) else {value.kind: value}
            leaves.append(tag_of(value))
            for alternative in shape.alternatives:
                if alternative.kind in present:
                    self.put(present[alternative.kind], alternative, leaves)
                else:
                    leaves += [ir.FILLERS[type] for type in leaf_types(alternative)]
        elif isinstance(value, Leaf):
            leaves.append(value.operand)
        else:
            assert isinstance(value, Node)
            for part, part_shape in zip(value.parts, shape.parts, strict=True):
                self.put(part, part_shape, leaves)

    def densified(self, primal: ir.Operand, change: ir.Operand) -> ir.Operand:
        """The box `change`, with its nulls written out as zeros in the structure of `primal`."""
        return self._copy_of(change, self.code.op("densify", primal, change))

    def instantiated(self, buffer: ir.Operand, lengths: Sequence[ir.Operand]) -> ir.Operand:
        """The buffer of an array, written out as zeros if it is null."""
        size = volume(self.code, lengths)
        whole = self.zeroed(size) if buffer is ir.NULL else self.code.op("instantiate", buffer, size)
        return self._copy_of(buffer, whole)

    def zeroed(self, size: ir.Operand) -> ir.Operand:
        """A buffer of +0.0, for the program to see. In careful code the operation `zeros` gives −0.0."""
        code = self.code
        if not self.careful:
            return code.op("zeros", size)
        return for_each(code, size, [code.op("alloc", size)], lambda i, a: [code.op("init", a, i, size, ir.ZERO)])[0]

    def _copy_of(self, original: ir.Operand, copy: ir.Operand) -> ir.Operand:
        if original in self.zeros:
            self.zeros.add(copy)
        return copy

    def array(self, buffer: ir.Operand, lengths: Sequence[ir.Operand]) -> Node:
        return Node(self.kinds.array(len(lengths)), tuple([Leaf(operand) for operand in (buffer, *lengths)]))

    def converted(self, value: Value, shape: Shape) -> Value:
        return assembled(shape, iter(self.leaves(value, shape)))


def unreachable() -> NoReturn:
    raise Unreachable
