"""`grad` and its kin. Each wraps its procedure in a line of VLAD around the prelude's own operator.

    grad(f, argnums=1), called with three arguments
    (lambda (a0 a1 a2) ((gradient (lambda (a1) (f a0 a1 a2))) a1))

Arguments are packed, so the line depends on how many there are, and is written at the first call.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from numbers import Integral
from operator import add
from typing import Any, ClassVar

from vlad.api import batches
from vlad.api.arguments import to_value
from vlad.api.procedure import Procedure, parameters
from vlad.api.results import NUMERIC, Anywhere, Sample, nested, sample_of
from vlad.api.session import CONSOLE
from vlad.syntax.source import VladError
from vlad.values.replay import Replay
from vlad.values.representation import Value


def grad(f: Procedure, argnums: int | Sequence[int] = 0, has_aux: bool = False) -> Procedure:
    """The gradient of `f`, whose result is a real, by the argument at `argnums`, or a tuple of them for several.

    With `has_aux`, `f` gives `(cons value aux)`, and the result is `(gradient, aux)`.
    """
    return _applied(f, _GradAndAux if has_aux else _Grad, _checked_argnums(argnums))


def value_and_grad(f: Procedure, argnums: int | Sequence[int] = 0, has_aux: bool = False) -> Procedure:
    """As `grad`, but gives `(value, gradient)`, or with `has_aux` `((value, aux), gradient)`, from one call of `f`."""
    return _applied(f, _ValueAuxAndGrad if has_aux else _ValueAndGrad, _checked_argnums(argnums))


def jacobian(f: Procedure, argnums: int | Sequence[int] = 0) -> Procedure:
    """The Jacobian of `f`: shaped like its result, with each real replaced by its gradient."""
    return _applied(f, _Jacobian, _checked_argnums(argnums))


def hessian(f: Procedure, argnums: int | Sequence[int] = 0) -> Procedure:
    """The Jacobian of the gradient of `f`."""
    return _applied(f, _Hessian, _checked_argnums(argnums))


def hvp(f: Procedure) -> Procedure:
    """`hvp(f)(x, v, *args)` is the Hessian of `f(x, *args)` by `x`, times `v`. It never forms the Hessian."""
    return _applied(f, _Hvp, None)


def vmap(f: Procedure, in_axes: int | Sequence[int | None] = 0) -> Procedure:
    """Maps `f` over the first axis of its arguments, on all cores. `in_axes` has None for each that is not mapped."""
    is_sequence = isinstance(in_axes, list | tuple)
    axes = list(in_axes) if isinstance(in_axes, list | tuple) else [in_axes]
    if not all(axis is None or (_is_whole(axis) and axis == 0) for axis in axes) or 0 not in axes:
        raise VladError(f"in_axes must be 0, or a tuple of 0 and None with at least one 0, but is {in_axes!r}")
    return _applied(f, _Vmap, tuple(axes) if is_sequence else 0)


class _Derived(Procedure):
    _name: ClassVar[str]

    def __init__(self, inner: Procedure, choice: Any) -> None:
        super().__init__(inner._session, inner._definition, f"{self._name}({inner.__name__})", inner._varies)
        self._inner = inner
        self._choice = choice
        self._maps = inner._maps or isinstance(self, _Vmap)
        self._captured_lists = inner._captured_lists

    def __reduce__(self) -> tuple[Any, ...]:
        # The procedure comes first, so that its version is checked before the class is looked up (see `pickling`).
        return _applied, (self._inner, type(self), self._choice)

    def _procedure_for(self, count: int) -> Value:
        return self._session.closure(self._template(count), self._inner._callee(self._inner_count(count)).value)

    def _template(self, count: int) -> str:
        return f"(lambda ({parameters(count)}) {self._body(count)})"

    def _as_argument(self) -> Value:
        return self._callee(self._usual_count()).value

    def _usual_count(self) -> int:
        return self._inner._usual_count()

    def _passed_on(self, count: int) -> int:
        return self._inner._passed_on(self._inner_count(count))

    def _inner_count(self, count: int) -> int:
        return count

    def _inner_arguments(self, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        return arguments

    def _mapped_axes(self, count: int) -> list[int]:
        return self._inner._mapped_axes(count)

    def _zero_result(self, arguments: tuple[Any, ...]) -> Value:
        if not self._maps:
            return super()._zero_result(arguments)
        session, count = self._session, len(arguments)
        constant = session.closure("(lambda (ignored) f)", self._inner._zero_result(self._inner_arguments(arguments)))
        operator = session.closure(self._template(count), constant)
        return session.evaluate(operator, to_value(arguments, self._value_of), Replay(CONSOLE))

    def _body(self, count: int) -> str:
        raise NotImplementedError


class _Derivative(_Derived):
    """Its choice is `argnums`."""

    _operator: ClassVar[str]

    def _body(self, count: int) -> str:
        chosen = " ".join([f"a{place}" for place in self._places(count)])
        return f"(({self._operator} (lambda ({chosen}) (f {parameters(count)}))) {chosen})"

    def _places(self, count: int) -> list[int]:
        numbers = self._choice if isinstance(self._choice, tuple) else (self._choice,)
        if not all(-count <= number < count for number in numbers):
            raise VladError(f"{self.__name__} has argnums={self._choice}, but got {_arguments(count)}")
        places = [number % count for number in numbers]
        if len(set(places)) < len(places):
            raise VladError(f"{self.__name__} has argnums={self._choice}, which names one argument twice")
        return places

    def _as_batches(self, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        arguments = super()._as_batches(arguments)
        if any(batches.holds_booleans(arguments[place]) for place in self._places(len(arguments))):
            raise VladError(f"{self.__name__} has argnums={self._choice}, but there is no derivative by booleans")
        return arguments

    def _point(self, arguments: tuple[Any, ...]) -> Sample:
        chosen = tuple([sample_of(arguments[place]) for place in self._places(len(arguments))])
        return chosen if isinstance(self._choice, tuple) else chosen[0]


class _Grad(_Derivative):
    _name, _operator = "grad", "gradient"

    def _sample(self, arguments: tuple[Any, ...]) -> Sample:
        return self._point(arguments)


class _ValueAndGrad(_Derivative):
    _name, _operator = "value_and_grad", "value-and-gradient"

    def _sample(self, arguments: tuple[Any, ...]) -> Sample:
        return NUMERIC, self._point(arguments)


class _GradAndAux(_Derivative):
    _name, _operator = "grad", "%gradient-and-aux"

    def _sample(self, arguments: tuple[Any, ...]) -> Sample:
        return self._point(arguments), Anywhere()


class _ValueAuxAndGrad(_Derivative):
    _name, _operator = "value_and_grad", "%value-aux-and-gradient"

    def _sample(self, arguments: tuple[Any, ...]) -> Sample:
        return (NUMERIC, Anywhere()), self._point(arguments)


class _Jacobian(_Derivative):
    _name, _operator = "jacobian", "%cheaper-jacobian"

    def _sample(self, arguments: tuple[Any, ...]) -> Sample:
        return nested(self._inner._sample(arguments), self._point(arguments))


class _Hessian(_Derivative):
    _name = _operator = "hessian"

    def _sample(self, arguments: tuple[Any, ...]) -> Sample:
        return nested(point := self._point(arguments), point)


class _Hvp(_Derived):
    _name = "hvp"

    def _body(self, count: int) -> str:
        if count < 2:
            raise VladError(f"{self.__name__} takes a point and a vector first, but got {_arguments(count)}")
        return f"((hvp (lambda (a0) (f a0 {' '.join(parameters(count).split()[2:])}))) a0 a1)"

    def _usual_count(self) -> int:
        return self._inner._usual_count() + 1

    def _inner_count(self, count: int) -> int:
        return count - 1

    def _inner_arguments(self, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        return arguments[:1] + arguments[2:]

    def _mapped_axes(self, count: int) -> list[int]:
        first, *others = self._inner._mapped_axes(count - 1)
        return [first, first, *others]

    def _sample(self, arguments: tuple[Any, ...]) -> Sample:
        return sample_of(arguments[0])


class _Vmap(_Derived):
    """Its choice is `in_axes`."""

    _name = "vmap"

    def _body(self, count: int) -> str:
        mapped = [f"a{place}" for place, is_mapped in enumerate(self._are_mapped(count)) if is_mapped]
        operands = " ".join([f"(%batch {name})" for name in mapped])
        return f"(%vmap (lambda ({' '.join(mapped)}) (f {parameters(count)})) {operands})"

    def _are_mapped(self, count: int) -> list[bool]:
        axes = self._choice or (0,) * count
        if len(axes) != count or not count:
            raise VladError(f"{self.__name__} has in_axes={self._choice}, but got {_arguments(count)}")
        return [axis is not None for axis in axes]

    def _mapped_axes(self, count: int) -> list[int]:
        return list(map(add, self._inner._mapped_axes(count), self._are_mapped(count)))

    def _zero_result(self, arguments: tuple[Any, ...]) -> Value:
        lengths: list[int] = []
        each = zip(arguments, self._are_mapped(len(arguments)), strict=True)
        items = tuple([batches.item_of(given, lengths) if is_mapped else given for given, is_mapped in each])
        length, *others = dict.fromkeys(lengths)
        if others:
            raise VladError(f"vmap needs arrays of one length, but got the lengths {length} and {others[0]}")
        return batches.stacked(length, self._inner._zero_result(items))

    def _sample(self, arguments: tuple[Any, ...]) -> Sample:
        return self._inner._sample(arguments)


def _applied(f: Procedure, operator: type[_Derived], choice: Hashable) -> Procedure:
    """Each is made once, so that `grad(f)(x)` in a loop compiles once."""
    if not isinstance(f, Procedure):
        raise VladError(f"{operator._name} needs a procedure that is written in VLAD, but got a {type(f).__name__}")
    if (operator, choice) not in f._derived:
        f._derived.setdefault((operator, choice), operator(f, choice))
    return f._derived[operator, choice]


def _checked_argnums(argnums: Any) -> int | tuple[int, ...]:
    if _is_whole(argnums):
        return int(argnums)
    if isinstance(argnums, list | tuple | range) and argnums and all(map(_is_whole, argnums)):
        return tuple(map(int, argnums))
    raise VladError(f"argnums must be a whole number, or a tuple of them, but is {argnums!r}")


def _is_whole(number: Any) -> bool:
    return isinstance(number, Integral) and not isinstance(number, bool)


def _arguments(count: int) -> str:
    return f"{count} argument{'s' * (count != 1)}"
