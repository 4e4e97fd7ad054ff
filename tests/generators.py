"""Random VLAD programs that are well typed, that end, and whose numbers stay tame.

`generate(random)` writes a function `f` from three reals to two by a typed grammar, and picks a point at
which to differentiate it. `programs()` is the same as a hypothesis strategy, and

    python -m tests.generators SEED [--dynamic] [--size N] [--nesting N]

prints one, ready for `vlad run -`. What keeps a program fit to be compared:

- It ends, because every loop and recursion counts down from a small number.
- It is tame, because each primitive is kept inside its domain, and whatever is fed back is squashed.
- Rounding does not decide its branches, because each comparison and kink is offset by an irregular constant.
- Its derivatives are seldom zero, because a body that would ignore what was bound for it has that mixed in.
- Its nesting is bounded, because a procedure's type says how deep the derivatives in its body may go.
"""

from __future__ import annotations

import argparse
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from random import Random
from typing import TypeAlias

from hypothesis import strategies


@dataclass(frozen=True, slots=True)
class Features:
    size: int = 30
    # How deep derivatives nest inside `f`. Differentiating `f` adds one.
    nesting: int = 2
    # Shapes that are known only at run time: unions, lists, trees, and closures chosen or chained.
    dynamic: bool = False
    writes: bool = True
    # With it, a program's derivatives are not the slopes of its values.
    stop_gradient: bool = True


@dataclass(frozen=True, slots=True, repr=False)
class Program:
    """The definition of `f`, a point, a tangent of that point, and a sensitivity of the result."""

    definitions: str
    point: tuple[float, ...]
    direction: tuple[float, ...]
    weights: tuple[float, ...]

    def value(self, offset: float = 0.0) -> str:
        """An expression for `f`, so far along the direction from the point."""
        return f"(f {_unknown(x + offset * dx for x, dx in zip(self.point, self.direction, strict=True))})"

    def forward(self) -> str:
        """An expression for the list of the value and its tangent."""
        return f"(let (((cons y dy) ((jvp f) {_unknown(self.point)} {_unknown(self.direction)}))) (list y dy))"

    def reverse(self) -> str:
        """An expression for the list of the value and the sensitivity of the argument."""
        return f"(let (((cons y back) ((vjp f) {_unknown(self.point)}))) (list y (back {_unknown(self.weights)})))"

    def source(self, *expressions: str) -> str:
        """The whole program: by default it prints the value and both derivatives."""
        return "\n".join((self.definitions, *(expressions or (self.value(), self.forward(), self.reverse()))))

    def __repr__(self) -> str:
        return f"\n{self.source()}\n"


def generate(random: Random, features: Features) -> Program:
    return _Grammar(random, features).program()


def programs(features: Features) -> strategies.SearchStrategy[Program]:
    """Hypothesis makes each of the grammar's choices, so it can shrink a failing program."""
    return strategies.randoms(use_true_random=False).map(lambda random: generate(random, features))


def _unknown(reals: Iterable[float]) -> str:
    return _form("list", *(f"(real {x!r})" for x in reals))


def _form(*parts: str) -> str:
    return f"({' '.join(parts)})"


def _tokens(text: str) -> list[str]:
    return re.findall(r"'?\(|\)|[^\s()]+", text)


# Types


@dataclass(frozen=True, slots=True)
class Allowance:
    """What running some code may do: take derivatives so deep, and perhaps write."""

    nesting: int
    writes: bool

    def covers(self, other: Allowance) -> bool:
        return self.nesting >= other.nesting and self.writes >= other.writes


@dataclass(frozen=True, slots=True)
class Basic:
    name: str


@dataclass(frozen=True, slots=True)
class Pair:
    parts: tuple[Type, Type]


@dataclass(frozen=True, slots=True)
class FixedList:
    parts: tuple[Type, ...]


@dataclass(frozen=True, slots=True)
class Union:
    """One of two types, which a predicate can tell apart."""

    parts: tuple[Type, Type]


@dataclass(frozen=True, slots=True)
class Procedure:
    argument: Type
    result: Type
    allowance: Allowance


Type: TypeAlias = Basic | Pair | FixedList | Union | Procedure

REAL = Basic("real")
BOOLEAN = Basic("boolean")
# A list of reals, and a tree of pairs with real leaves, each of a size that is known only at run time.
SEQUENCE = Basic("sequence")
TREE = Basic("tree")


def _leaves(type_: Type) -> Iterator[Type]:
    if isinstance(type_, Pair | FixedList | Union):
        for part in type_.parts:
            yield from _leaves(part)
    else:
        yield type_


def _is_data(type_: Type) -> bool:
    return not any(isinstance(leaf, Procedure) for leaf in _leaves(type_))


def _is_vector(type_: Type) -> bool:
    """Whether any two values of the type can be added: it is reals in one fixed shape."""
    return type_ == REAL or (isinstance(type_, Pair | FixedList) and all(map(_is_vector, type_.parts)))


def _predicate(type_: Type) -> str:
    match type_:
        case Procedure():
            return "procedure?"
        case Basic(name):
            return f"{name}?"
        case _:
            return "pair?"


def _constructor(type_: Pair | FixedList) -> str:
    return "cons" if isinstance(type_, Pair) else "list"


Variable: TypeAlias = tuple[str, Type]


@dataclass(frozen=True, slots=True)
class Scope:
    variables: tuple[Variable, ...]
    allowance: Allowance

    def plus(self, *variables: Variable) -> Scope:
        return Scope(self.variables + variables, self.allowance)

    def limited_to(self, allowance: Allowance) -> Scope:
        """Hides the procedures that would exceed the allowance."""
        return Scope(
            tuple(
                (name, type_)
                for name, type_ in self.variables
                if all(allowance.covers(leaf.allowance) for leaf in _leaves(type_) if isinstance(leaf, Procedure))
            ),
            allowance,
        )

    def under_derivative(self, order: int = 1) -> Scope:
        return self.limited_to(replace(self.allowance, nesting=self.allowance.nesting - order))

    def without_writes(self) -> Scope:
        return self.limited_to(replace(self.allowance, writes=False))

    def data_only(self) -> Scope:
        """For a closure whose captures are added or read back: what a pullback captures is up to the engine."""
        return Scope(tuple(variable for variable in self.variables if _is_data(variable[1])), self.allowance)


# Templates: {0} and {1} are reals, and {offset} is an irregular constant.

_SQUASHES = ("(atan {0})", "(sin {0})", "(/ {0} (hypot 1 {0}))")

_UNARY = (
    "(- {0})", "(sin {0})", "(cos {0})", "(atan {0})", "(tanh {0})", "(erf {0})", "(erfc {0})", "(real {0})",
    "(exp (sin {0}))", "(expm1 (cos {0}))", "(log (+ 1.5 (sin {0})))", "(log1p (sqr {0}))", "(sqrt (+ 1 (sqr {0})))",
    "(/ (+ 1 (sqr {0})))", "(tan (* 0.5 (atan {0})))", "(asin (* 0.6 (sin {0})))", "(acos (* 0.6 (cos {0})))",
    "(sinh (sin {0}))", "(cosh (atan {0}))", "(lgamma (+ 2 (sin {0})))", "(expt (atan {0}) 3)", "(sigmoid {0})",
    "(abs (+ {0} {offset}))", "(modulo (+ {0} {offset}) 1.5)",
)  # fmt: skip

_MIXTURES = ("(+ {0} {1})", "(- {0} {1})", "(* {0} (+ 1.5 (sin {1})))", "(sin (+ {0} {1}))")
# No derivative of these is zero, whatever its order.
_COUPLINGS = ("(sin (+ {0} {1}))", "(atan (- {0} {1}))", "(* (cos {0}) (+ 0.5 {1}))")

_BINARY = (
    *_MIXTURES, "(+ {0} {1})", "(* {0} {1})", "(* {0} {1})", "(* 0.5 {0} {1})", "(/ {0} (+ 1 (sqr {1})))",
    "(atan {0} (+ 1.5 (sin {1})))", "(hypot {0} (+ 1.5 (cos {1})))", "(expt (+ 1.5 (sin {0})) (atan {1}))",
    "(min {0} (+ {1} {offset}))", "(max {0} (+ {1} {offset}))", "(+ {0} (floor (+ (atan {1}) {offset})))",
)  # fmt: skip

_LIBRARY = {
    "twice": "(define ((twice g) x) (g (g x)))",
    "wave": "(define ((wave a b) x) (sin (+ (* a x) b)))",
    "orbit": "(define (orbit n g x) (if (<= n 0) '() (cons x (orbit (- n 1) g (atan (g x))))))",
    "weigh-list": "(define (weigh-list l) (if (null? l) 0.25 (+ (sin (car l)) (* 0.5 (weigh-list (cdr l))))))",
    "grow": "(define (grow n g x) (if (<= n 0) x (cons (grow (- n 1) g (atan (g x))) (grow (- n 2) g (cos x)))))",
    "weigh-tree": "(define (weigh-tree t) (if (real? t) (sin t) (- (weigh-tree (car t)) (/ (weigh-tree (cdr t)) 2))))",
    "map-tree": "(define (map-tree g t) (if (pair? t) (cons (map-tree g (car t)) (map-tree g (cdr t))) (g t)))",
}

Production: TypeAlias = Callable[[Type, Scope, int], str]


class _Grammar:
    """Each production takes the type wanted, the scope and a size to share among its parts, and gives source text.

    The first choice is always the simplest, as that is the one towards which hypothesis shrinks.
    """

    def __init__(self, random: Random, features: Features) -> None:
        self.random = random
        self.features = features
        self.numbers = count(1)

    def program(self) -> Program:
        scope = Scope((), Allowance(self.features.nesting, self.features.writes))
        definitions = []
        for _ in range(self.random.randrange(3)):
            name, type_ = self.name("top"), self.procedure_type(scope.allowance, 1)
            definitions.append(f"(define {name} {self.abstraction(type_, scope, self.features.size // 5)})")
            scope = scope.plus((name, type_))
        inputs = [(name, REAL) for name in "xyz"]
        first = self.real_using(inputs, scope.plus(*inputs), self.features.size * 2 // 3)
        second = self.real_using(inputs[:1], scope.plus(*inputs), self.features.size // 3)
        definitions.append(f"(define (f (list x y z)) (list {first} {second}))")

        used = set(_tokens(" ".join(definitions)))
        library = [definition for name, definition in _LIBRARY.items() if name in used]
        return Program(
            "\n".join(_indented(definition) for definition in library + definitions),
            point=tuple(round(self.constant() + shift, 5) for shift in (0.01113, 0.02971, 0.04337)),
            direction=tuple(self.constant() for _ in range(3)),
            weights=tuple(self.constant() for _ in range(2)),
        )

    # Small choices

    def name(self, stem: str) -> str:
        return f"{stem}{next(self.numbers)}"

    def one_in(self, n: int) -> bool:
        return self.random.randrange(n) == n - 1

    def constant(self) -> float:
        return self.random.randrange(2, 14) / 10 * self.random.choice((1, -1))

    def fill(self, templates: Sequence[str], *operands: str) -> str:
        template = self.random.choice(templates)
        if template.count("{0}") > 1 and operands[0].startswith("("):
            name = self.name("v")
            return f"(let (({name} {operands[0]})) {template.format(name)})"
        return template.format(*operands, offset=self.offset() if "{offset}" in template else "")

    def offset(self) -> str:
        return f"{0.0371937 + self.random.randrange(8) * 0.0713:.7f}"

    def shares(self, size: int, parts: int) -> list[int]:
        cuts = sorted(self.random.randrange(max(size, 1)) for _ in range(parts - 1))
        return [high - low for low, high in zip([0, *cuts], [*cuts, max(size - 1, 0)], strict=True)]

    def trip_count(self, scope: Scope) -> str:
        """At most four, and unknown to the compiler but for one time in six."""
        if self.one_in(5):
            return f"(floor (+ 2.5 {self.offset()} (sin {self.leaf(REAL, scope)})))"
        trips = self.random.choice((1, 2, 3, 2, 3, 4, 0))
        return str(trips) if self.one_in(6) else f"(real {trips})"

    def vector_type(self, depth: int = 2) -> Type:
        match self.random.randrange(4) if depth else 0:
            case 2:
                return Pair((self.vector_type(depth - 1), self.vector_type(depth - 1)))
            case 3:
                return FixedList((REAL,) * self.random.randrange(1, 4))
            case _:
                return REAL

    def differentiable_type(self) -> Type:
        if self.features.dynamic and self.one_in(2):
            return self.random.choice((SEQUENCE, TREE))
        return self.vector_type()

    def procedure_type(self, limit: Allowance, depth: int) -> Procedure:
        allowance = Allowance(self.random.randrange(limit.nesting + 1), limit.writes and self.one_in(3))
        argument, result = (self.any_type(allowance, depth) if self.one_in(2) else REAL for _ in range(2))
        return Procedure(argument, result, allowance)

    def any_type(self, limit: Allowance, depth: int = 2) -> Type:
        if depth == 0:
            return REAL
        match self.random.randrange(13 if self.features.dynamic else 8):
            case 0 | 1:
                return REAL
            case 2:
                return BOOLEAN
            case 3:
                return self.vector_type(depth)
            case 4:
                return Pair((self.any_type(limit, depth - 1), self.any_type(limit, depth - 1)))
            case 5:
                return FixedList((self.any_type(limit, depth - 1),) * self.random.randrange(1, 4))
            case 6 | 7 | 8:
                return self.procedure_type(limit, depth - 1)
            case 9:
                return SEQUENCE
            case 10:
                return TREE
            case _:
                kinds: list[Type] = [REAL, BOOLEAN, Pair((REAL, self.vector_type(1))), self.procedure_type(limit, 0)]
                return Union((kinds.pop(self.random.randrange(4)), kinds.pop(self.random.randrange(3))))

    def pattern(self, type_: Type) -> tuple[str, list[Variable]]:
        if isinstance(type_, Pair | FixedList) and not self.one_in(4):
            parts = [self.pattern(part) for part in type_.parts]
            return _form(_constructor(type_), *(text for text, _ in parts)), [v for _, bound in parts for v in bound]
        name = self.name("g" if isinstance(type_, Procedure) else "v")
        return name, [(name, type_)]

    # Expressions of any type

    def expression(self, type_: Type, scope: Scope, size: int) -> str:
        if size <= 1:
            return self.leaf(type_, scope)
        choices = [production for production, weight in self.productions(type_, scope, size) for _ in range(weight)]
        return self.random.choice(choices)(type_, scope, size)

    def productions(self, type_: Type, scope: Scope, size: int) -> Iterator[tuple[Production, int]]:
        yield self.construction, 12
        yield self.binding, 4
        # Two closures from different lambdas have different shapes.
        if _is_data(type_) or self.features.dynamic:
            yield self.branch, 3
        if _is_data(type_) and size >= 5:
            yield from ((self.loop, 2), (self.recursion, 1), (self.mutual_recursion, 1))
        if _is_vector(type_):
            yield self.pointwise_sum, 1
        if self.features.stop_gradient and self.one_in(2):
            yield self.stopped, 1
        if _is_data(type_) and scope.allowance.writes:
            yield self.written, 1
        if type_ != REAL:
            return
        yield from ((self.call, 4), (self.list_operation, 2), (self.closure_sum, 1), (self.bundle_as_data, 1))
        if self.features.dynamic:
            yield from ((self.dynamic_value, 6), (self.case_analysis, 2))
        if scope.allowance.nesting >= 1 and size >= 3:
            yield from ((self.derivative, 5), (self.gradient, 3), (self.pullback, 1), (self.procedure_derivative, 1))
            yield from ((self.raw_forward, 2), (self.raw_reverse, 2))
            yield from ((self.closure_tangent, 1), (self.closure_sensitivity, 1))
        if scope.allowance.nesting >= 2 and size >= 3:
            yield self.second_derivative, 2

    def leaf(self, type_: Type, scope: Scope) -> str:
        names = [name for name, other in reversed(scope.variables) if other == type_]
        if names and not self.one_in(8):
            # The lesser of two draws favours what was bound last, yet reaches the outer variables too.
            return names[min(self.random.randrange(len(names)), self.random.randrange(len(names)))]
        if type_ == REAL:
            return self.random.choice((str(self.constant()),) * 6 + ("1", "0"))
        return self.construction(type_, scope, 0)

    def construction(self, type_: Type, scope: Scope, size: int) -> str:
        match type_:
            case Pair(parts) | FixedList(parts):
                return _form(_constructor(type_), *self.expressions(parts, scope, size))
            case Union(parts):
                return _form("if", *self.expressions((BOOLEAN, *parts), scope, size))
            case Procedure():
                return self.procedure(type_, scope, size)
            case Basic("real"):
                if self.one_in(3):
                    return self.fill(_UNARY, self.expression(REAL, scope, size - 1))
                return self.fill(_BINARY, *self.expressions((REAL, REAL), scope, size))
            case Basic("boolean"):
                return self.test(scope, size)
            case _:
                return self.collection(type_, scope, size)

    def expressions(self, types: Sequence[Type], scope: Scope, size: int) -> list[str]:
        sizes = self.shares(size, len(types))
        return [self.expression(type_, scope, share) for type_, share in zip(types, sizes, strict=True)]

    def test(self, scope: Scope, size: int) -> str:
        if size >= 3 and self.one_in(2):
            connectives = ("(and {0} {1})", "(or {0} {1})", "(and {0} (not {1}))", "(eq? {0} {1})")
            return self.fill(connectives, *self.expressions((BOOLEAN, BOOLEAN), scope, size))
        comparisons = [f"({operator} {{0}} (+ {{1}} {{offset}}))" for operator in ("<", ">", "<=", ">=")]
        return self.fill(comparisons, *self.expressions((REAL, REAL), scope, size))

    def binding(self, type_: Type, scope: Scope, size: int) -> str:
        bound_type = self.any_type(scope.allowance)
        pattern, bound = self.pattern(bound_type)
        value_size, body_size = self.shares(size, 2)
        value = self.expression(bound_type, scope, value_size)
        return f"(let (({pattern} {value})) {self.body(type_, bound, scope, body_size)})"

    def branch(self, type_: Type, scope: Scope, size: int) -> str:
        if self.one_in(4):
            parts = self.expressions((BOOLEAN, type_, BOOLEAN, type_, type_), scope, size)
            return "(cond ({} {}) ({} {}) (else {}))".format(*parts)
        return _form("if", *self.expressions((BOOLEAN, type_, type_), scope, size))

    def stopped(self, type_: Type, scope: Scope, size: int) -> str:
        if type_ == REAL:
            return self.fill(_MIXTURES, self.expression(REAL, scope, size - 2), self.stopped_real(scope))
        return f"(stop-gradient {self.expression(type_, scope, size - 1)})"

    def stopped_real(self, scope: Scope) -> str:
        return f"(stop-gradient {self.expression(REAL, scope, 2)})"

    def written(self, type_: Type, scope: Scope, size: int) -> str:
        value = self.expression(type_, scope, size - 1)
        if self.one_in(3):
            return f"(begin (write (list 'at {self.leaf(REAL, scope)})) {value})"
        return _form("write-real" if type_ == REAL else "write", value)

    # Making sure that values matter

    def body(self, type_: Type, bound: Sequence[Variable], scope: Scope, size: int) -> str:
        inner = scope.plus(*bound)
        return self.real_using(bound, inner, size) if type_ == REAL else self.expression(type_, inner, size)

    def real_using(self, variables: Sequence[Variable], scope: Scope, size: int) -> str:
        text = self.expression(REAL, scope, size)
        used = set(_tokens(text))
        for name, type_ in variables:
            # An unused variable is worth testing too, now and then.
            if name not in used and not self.one_in(8):
                text = self.fill(_MIXTURES, text, self.observed(type_, name, scope))
        return text

    def observed(self, type_: Type, value: str, scope: Scope) -> str:
        """A real that depends on every part of the value."""
        match type_:
            case Pair(parts) | FixedList(parts):
                names = [self.name("v") for _ in parts]
                total = self.observed(parts[0], names[0], scope)
                for part, name in zip(parts[1:], names[1:], strict=True):
                    total = self.fill(_MIXTURES, total, self.observed(part, name, scope))
                return f"(let (({_form(_constructor(type_), *names)} {value})) {total})"
            case Union(parts):
                name = self.name("v")
                yes, no = (self.observed(part, name, scope) for part in parts)
                return f"(let (({name} {value})) (if ({_predicate(parts[0])} {name}) {yes} {no}))"
            case Procedure(argument, result):
                return self.observed(result, _form(value, self.plain(argument, scope)), scope)
            case Basic("boolean"):
                return _form("if", value, self.leaf(REAL, scope), self.leaf(REAL, scope))
            case Basic("sequence"):
                return f"(weigh-list {value})"
            case Basic("tree"):
                return f"(weigh-tree {value})"
            case _:
                return value

    def plain(self, type_: Type, scope: Scope) -> str:
        return self.leaf(type_, scope.data_only())

    def squashed(self, type_: Type, value: str) -> str:
        """The value with its reals brought near 1, and its lists and trees kept small."""
        match type_:
            case Pair(parts) | FixedList(parts):
                names = [self.name("v") for _ in parts]
                rebuilt = _form(_constructor(type_), *map(self.squashed, parts, names))
                return f"(let (({_form(_constructor(type_), *names)} {value})) {rebuilt})"
            case Basic("real"):
                return self.fill(_SQUASHES, value)
            case Basic("boolean"):
                return value
            case _:
                return f"(map-reals atan {value})"

    def fed_back(self, variable: Variable, scope: Scope, size: int) -> str:
        """The next value of a loop's variable, or what a recursion makes of its own result."""
        type_ = variable[1]
        value = self.real_using([variable], scope, size) if type_ == REAL else self.expression(type_, scope, size)
        return self.squashed(type_, value)

    # Procedures

    def procedure(self, type_: Procedure, scope: Scope, size: int) -> str:
        if (type_.argument, type_.result) != (REAL, REAL) or size < 2:
            return self.abstraction(type_, scope, size)
        match self.random.randrange(10 if self.features.dynamic else 7):
            case 3:
                return self.random.choice(("sin", "cos", "atan", "tanh", "-"))
            case 4:
                return f"(twice (compose atan {self.expression(type_, scope, size - 1)}))"
            case 5:
                return _form("compose", *self.expressions((type_, type_), scope, size))
            case 6:
                # Both arms come from one lambda, so the shape is static.
                test, *captured = self.expressions((BOOLEAN, REAL, REAL, REAL, REAL), scope, size)
                return "(if {} (wave {} {}) (wave {} {}))".format(test, *captured)
            case 7:
                return self.branch(type_, scope, size)
            case 8 | 9:
                return self.chain(type_, scope, size)
            case _:
                return self.abstraction(type_, scope, size)

    def abstraction(self, type_: Procedure, scope: Scope, size: int) -> str:
        pattern, bound = self.pattern(type_.argument)
        return f"(lambda ({pattern}) {self.body(type_.result, bound, scope.limited_to(type_.allowance), size - 1)})"

    def real_procedure(self, scope: Scope, size: int, argument: Type = REAL) -> str:
        return self.expression(Procedure(argument, REAL, scope.allowance), scope, size)

    def chain(self, type_: Procedure, scope: Scope, size: int) -> str:
        """As many closures as a run-time count, each of which captures the last."""
        loop, n, last, x = (self.name(stem) for stem in ("chain", "n", "g", "v"))
        first_size, link_size = self.shares(size, 2)
        link = self.fed_back((x, REAL), scope.limited_to(type_.allowance).plus((n, REAL), (x, REAL)), link_size)
        return (
            f"(let {loop} (({n} {self.trip_count(scope)}) ({last} {self.expression(type_, scope, first_size)}))"
            f" (if (<= {n} 0) {last} ({loop} (- {n} 1) (lambda ({x}) ({last} {link})))))"
        )

    def call(self, _: Type, scope: Scope, size: int) -> str:
        known = [(name, type_) for name, type_ in scope.variables if isinstance(type_, Procedure)]
        if known and not self.one_in(3):
            callee, type_ = self.random.choice(known)
            argument = self.expression(type_.argument, scope, size - 1)
        else:
            type_ = self.procedure_type(scope.allowance, 2)
            callee, argument = self.expressions((type_, type_.argument), scope, size)
        return self.observed(type_.result, _form(callee, argument), scope)

    def list_operation(self, _: Type, scope: Scope, size: int) -> str:
        list_type = SEQUENCE if self.features.dynamic else FixedList((REAL,) * self.random.randrange(1, 4))
        procedure_size, list_size = self.shares(size, 2)
        items = self.expression(list_type, scope, list_size)
        if self.one_in(2):
            step = self.real_procedure(scope, procedure_size, Pair((REAL, REAL)))
            return f"(fold (compose atan {step}) {self.leaf(REAL, scope)} {items})"
        return self.observed(list_type, f"(map {self.real_procedure(scope, procedure_size)} {items})", scope)

    # Loops and recursion

    def loop(self, type_: Type, scope: Scope, size: int) -> str:
        loop, n = self.name("loop"), self.name("n")
        result, partner = (self.name("v"), type_), (self.name("v"), REAL)
        inner = scope.plus((n, REAL), partner, result)
        start_size, result_size, partner_size = self.shares(size, 3)
        starts = self.expressions((type_, REAL), scope, start_size)
        steps = [self.fed_back(result, inner, result_size), self.fed_back(partner, inner, partner_size)]
        if type_ == REAL and self.one_in(2):
            # Variables that trade places, so that one may start constant and vary only later.
            steps = [partner[0], steps[0]]
        done = f"(or (<= {n} 0) {self.test(inner, 0)})" if self.one_in(4) else f"(<= {n} 0)"
        last = self.fill(_MIXTURES, result[0], partner[0]) if type_ == REAL else result[0]
        return (
            f"(let {loop} (({n} {self.trip_count(scope)}) ({result[0]} {starts[0]}) ({partner[0]} {starts[1]}))"
            f" (if {done} {last} ({loop} (- {n} 1) {steps[0]} {steps[1]})))"
        )

    def recursion(self, type_: Type, scope: Scope, size: int) -> str:
        name = self.name("recur")
        definition = self.recursive_lambda(type_, [name] * self.random.choice((1, 1, 2)), scope, size - 1)
        return f"(letrec (({name} {definition})) ({name} {self.trip_count(scope)} {self.leaf(REAL, scope)}))"

    def mutual_recursion(self, type_: Type, scope: Scope, size: int) -> str:
        ping, pong = self.name("ping"), self.name("pong")
        first, second = (
            self.recursive_lambda(type_, [callee], scope, share, tail=self.one_in(2))
            for callee, share in zip((pong, ping), self.shares(size, 2), strict=True)
        )
        start = f"({ping} {self.trip_count(scope)} {self.leaf(REAL, scope)})"
        return f"(letrec (({ping} {first}) ({pong} {second})) {start})"

    def recursive_lambda(self, type_: Type, callees: Sequence[str], scope: Scope, size: int, tail: bool = False) -> str:
        n, x = (self.name("n"), REAL), (self.name("v"), REAL)
        inner = scope.plus(n, x)
        base_size, argument_size, step_size = self.shares(size, 3)
        base = self.body(type_, [x], scope, base_size)
        calls = [
            f"({callee} (- {n[0]} {index + 1}) {self.fed_back(x, inner, argument_size // len(callees))})"
            for index, callee in enumerate(callees)
        ]
        if tail:
            step = calls[0]
        else:
            results = [(self.name("v"), type_) for _ in calls]
            bindings = " ".join(_form(name, call) for (name, _), call in zip(results, calls, strict=True))
            step = f"(let ({bindings}) {self.squashed(type_, self.body(type_, results, inner, step_size))})"
        return f"(lambda ({n[0]} {x[0]}) (if (<= {n[0]} 0) {base} {step}))"

    # Shapes that are known only at run time

    def collection(self, type_: Type, scope: Scope, size: int) -> str:
        procedure_size, rest_size = self.shares(size, 2)
        build, transform, join = ("orbit", "map", "append") if type_ == SEQUENCE else ("grow", "map-tree", "cons")
        match self.random.randrange(6) if size >= 2 else 0:
            case 2:
                procedure = self.real_procedure(scope, procedure_size)
                return _form(transform, procedure, self.expression(type_, scope, rest_size))
            case 3:
                # The second part is new, so a loop cannot double the size at each turn.
                return _form(join, self.expression(type_, scope, size - 1), self.collection(type_, scope, 0))
            case 4:
                return _form("cons", *self.expressions((REAL, type_), scope, size))
            case 5 if type_ == SEQUENCE:
                keep = Procedure(REAL, BOOLEAN, scope.allowance)
                return _form("filter", *self.expressions((keep, type_), scope, size))
            case _:
                procedure = self.real_procedure(scope if size >= 2 else scope.data_only(), procedure_size)
                return _form(build, self.trip_count(scope), procedure, self.expression(REAL, scope, rest_size))

    def dynamic_value(self, _: Type, scope: Scope, size: int) -> str:
        type_ = self.random.choice((SEQUENCE, TREE, Procedure(REAL, REAL, scope.allowance)))
        return self.observed(type_, self.expression(type_, scope, size - 1), scope)

    def case_analysis(self, type_: Type, scope: Scope, size: int) -> str:
        other = self.random.choice((BOOLEAN, Pair((REAL, REAL)), SEQUENCE, self.procedure_type(scope.allowance, 0)))
        name = self.name("v")
        value_size, real_size, other_size = self.shares(size, 3)
        value = self.expression(Union((REAL, other)), scope, value_size)
        yes, no = (
            self.body(type_, [(name, REAL)], scope, real_size),
            self.body(type_, [(name, other)], scope, other_size),
        )
        return f"(let (({name} {value})) (if (real? {name}) {yes} {no}))"

    # Derivatives, by the prelude's operators

    def curved(self, argument: Type, result: Type, scope: Scope, size: int) -> str:
        """A procedure whose derivatives depend on its argument and on what it captures."""
        name = self.name("v")
        inner = scope.plus((name, argument))

        def component(type_: Type, share: int) -> str:
            if isinstance(type_, Pair | FixedList):
                return _form(_constructor(type_), *map(component, type_.parts, self.shares(share, len(type_.parts))))
            if type_ != REAL:
                return self.expression(type_, inner, share)
            own = self.fill(_MIXTURES, self.observed(argument, name, scope), self.leaf(REAL, scope))
            return self.fill(_COUPLINGS, own, self.expression(REAL, inner, share))

        return f"(lambda ({name}) {component(result, size)})"

    def point_and_procedure(
        self, argument: Type, result: Type, scope: Scope, inner: Scope, size: int
    ) -> tuple[str, str]:
        """Most of the size goes to the procedure, so that derivatives have room to nest."""
        point = self.expression(argument, scope, size // 5)
        type_ = Procedure(argument, result, inner.allowance)
        if self.one_in(5):
            return point, self.expression(type_, inner, size - size // 5 - 1)
        return point, self.curved(argument, result, inner, size - size // 5 - 1)

    def mode(self) -> str:
        return self.random.choice("FR")

    def derivative(self, _: Type, scope: Scope, size: int) -> str:
        mode = self.mode()
        result = self.differentiable_type() if mode == "F" and self.one_in(3) else REAL
        x, f = self.point_and_procedure(REAL, result, scope, scope.under_derivative(), size)
        return self.observed(result, f"((derivative-{mode} {f}) {x})", scope)

    def gradient(self, _: Type, scope: Scope, size: int) -> str:
        mode, argument = self.mode(), self.differentiable_type()
        # How often gradient-F runs its function is up to the engine.
        inner = scope.under_derivative().without_writes() if mode == "F" else scope.under_derivative()
        x, f = self.point_and_procedure(argument, REAL, scope, inner, size)
        return self.observed(argument, f"((gradient-{mode} {f}) {x})", scope)

    def second_derivative(self, _: Type, scope: Scope, size: int) -> str:
        argument = self.vector_type()
        x, f = self.point_and_procedure(argument, REAL, scope, scope.under_derivative(2), size)
        if argument == REAL:
            return f"((derivative-{self.mode()} (derivative-{self.mode()} {f})) {x})"
        return self.observed(argument, f"((hvp {f}) {x} {self.leaf(argument, scope)})", scope)

    def pullback(self, type_: Type, scope: Scope, size: int) -> str:
        """The pullback is left in scope, where it may be called often, captured, and differentiated again."""
        argument, result = self.differentiable_type(), self.vector_type(1)
        inner = scope.limited_to(Allowance(self.random.randrange(scope.allowance.nesting), scope.allowance.writes))
        x, f = self.point_and_procedure(argument, result, scope, inner, size // 2)
        y = self.name("v"), result
        back = self.name("back"), Procedure(result, argument, Allowance(inner.allowance.nesting + 1, writes=False))
        return f"(let (((cons {y[0]} {back[0]}) ((vjp {f}) {x}))) {self.body(type_, [y, back], scope, size // 2)})"

    def procedure_derivative(self, _: Type, scope: Scope, size: int) -> str:
        """The derivative of a function whose result is a closure."""
        a, inner = self.name("v"), scope.under_derivative()
        closure = self.curved(REAL, REAL, inner.plus((a, REAL)), size - 2)
        return f"(((derivative (lambda ({a}) {closure})) {self.leaf(REAL, scope)}) {self.leaf(REAL, scope)})"

    # Derivatives, by the raw basis

    def like(self, type_: Type, name: str, scope: Scope) -> str:
        """A value with the shape of the one named: a tangent or a sensitivity for it."""
        if _is_vector(type_):
            return self.leaf(type_, scope)
        return self.random.choice((f"(map-reals cos {name})", f"(plus {name} {name})", name))

    def raw_forward(self, type_: Type, scope: Scope, size: int) -> str:
        argument, result = self.differentiable_type(), self.differentiable_type()
        point, f = self.point_and_procedure(argument, result, scope, scope.under_derivative(), size - size // 5)
        x, both, y, dy = (self.name(stem) for stem in ("v", "b", "v", "dv"))
        return (
            f"(let* (({x} {point}) ({both} ((j* {f}) (bundle {x} {self.like(argument, x, scope)})))"
            f" ({y} (primal {both})) ({dy} (tangent {both})))"
            f" {self.body(type_, [(y, result), (dy, result)], scope, size // 5)})"
        )

    def raw_reverse(self, type_: Type, scope: Scope, size: int) -> str:
        argument, result = self.differentiable_type(), self.differentiable_type()
        x, f = self.point_and_procedure(argument, result, scope, scope.under_derivative(), size - size // 5)
        y, back = self.name("v"), self.name("back")
        slopes = [(self.name("dv"), argument) for _ in range(self.random.randrange(1, 3))]
        calls = " ".join(f"({dx} (cdr ({back} {self.like(result, y, scope)})))" for dx, _ in slopes)
        body = self.body(type_, [(y, result), *slopes], scope, size // 5)
        return f"(let* (((cons {y} {back}) ((*j {f}) (*j {x}))) {calls}) {body})"

    def closure_maker(self, scope: Scope, size: int) -> str:
        """A procedure from a real to a closure that captures it; all that it makes have one shape."""
        a = self.name("v")
        return f"(lambda ({a}) {self.curved(REAL, REAL, scope.data_only().plus((a, REAL)), size)})"

    def closure_tangent(self, _: Type, scope: Scope, size: int) -> str:
        make, maker = self.name("make"), self.closure_maker(scope.under_derivative(), size - 2)
        a, da, x = (self.leaf(REAL, scope) for _ in range(3))
        return f"(let (({make} {maker})) (tangent ((bundle ({make} {a}) ({make} {da})) (j* {x}))))"

    def closure_sensitivity(self, _: Type, scope: Scope, size: int) -> str:
        """df is a closure like f, so calling it reads the sensitivities of what f captures."""
        f = self.curved(REAL, REAL, scope.under_derivative().data_only(), size - 2)
        y, back, df, dx = (self.name(stem) for stem in ("v", "back", "df", "dv"))
        x, dy = self.leaf(REAL, scope), self.leaf(REAL, scope)
        return (
            f"(let* (((cons {y} {back}) ((*j {f}) (*j {x}))) ((cons {df} {dx}) ({back} {dy})))"
            f" {self.fill(_MIXTURES, _form(df, y), dx)})"
        )

    def closure_sum(self, _: Type, scope: Scope, size: int) -> str:
        make, maker = self.name("make"), self.closure_maker(scope, size - 2)
        sums = (
            "(plus {0} {1})",
            "(plus {0} (zero {1}))",
            "(*j-inverse (*j (plus {0} {1})))",
            "(primal (bundle {0} {1}))",
        )
        closure = self.fill(sums, *(_form(make, self.leaf(REAL, scope)) for _ in range(2)))
        return f"(let (({make} {maker})) ({closure} {self.leaf(REAL, scope)}))"

    def pointwise_sum(self, type_: Type, scope: Scope, size: int) -> str:
        if self.one_in(3):
            return f"(plus {self.expression(type_, scope, size - 1)} (zero {self.leaf(type_, scope)}))"
        return _form("plus", *self.expressions((type_, type_), scope, size))

    def bundle_as_data(self, _: Type, scope: Scope, size: int) -> str:
        type_, both = self.vector_type(1), self.name("b")
        bundles = "(plus (bundle {} {}) (j* {}))".format(*self.expressions((type_,) * 3, scope, size))
        halves = (self.observed(type_, _form(half, both), scope) for half in ("primal", "tangent"))
        return f"(let (({both} {bundles})) {self.fill(_MIXTURES, *halves)})"


# Layout, so that a failing program can be read and its errors have useful positions.

_Tree: TypeAlias = "str | list[_Tree]"


def _indented(text: str) -> str:
    open_forms: list[list[_Tree]] = [[]]
    for token in _tokens(text.replace("'()", "'[]")):
        if token == "(":
            open_forms.append([])
        elif token == ")":
            finished = open_forms.pop()
            open_forms[-1].append(finished)
        else:
            open_forms[-1].append(token)
    return _laid_out(open_forms[0][0], 0).replace("'[]", "'()")


def _flat(tree: _Tree) -> str:
    return tree if isinstance(tree, str) else _form(*map(_flat, tree))


def _laid_out(tree: _Tree, column: int) -> str:
    flat = _flat(tree)
    if isinstance(tree, str) or len(flat) <= max(110 - column, 40):
        return flat
    head, *rest = tree
    if isinstance(head, list):
        return "(" + f"\n{' ' * (column + 1)}".join(_laid_out(part, column + 1) for part in tree) + ")"
    first = _laid_out(rest[0], column + len(head) + 2)
    return (
        f"({head} {first}" + "".join(f"\n{' ' * (column + 2)}{_laid_out(part, column + 2)}" for part in rest[1:]) + ")"
    )


def main() -> None:
    defaults = Features()
    parser = argparse.ArgumentParser(description="Print the random VLAD program that a seed stands for.")
    parser.add_argument("seed", type=int)
    parser.add_argument("--dynamic", action="store_true", help="use shapes that are known only at run time")
    parser.add_argument("--size", type=int, default=defaults.size)
    parser.add_argument("--nesting", type=int, default=defaults.nesting, help="how deep derivatives nest inside f")
    options = parser.parse_args()
    print(generate(Random(options.seed), Features(options.size, options.nesting, options.dynamic)).source())


if __name__ == "__main__":
    main()
