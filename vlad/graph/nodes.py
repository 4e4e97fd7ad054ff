"""The nodes of a graph. Each holds its operands and never changes them, so there is no cycle."""

from __future__ import annotations

from collections.abc import Callable
from numbers import Real
from typing import TypeAlias

from vlad.syntax.source import VladError

Operand: TypeAlias = "Node | float"
# The abstract class is slow to ask, so it comes last.
_REAL_TYPES = (float, int, Real)


class GraphError(VladError, ValueError):
    pass


def real(value: object, role: str) -> float:
    if not isinstance(value, _REAL_TYPES):
        raise GraphError(f"{role} must be a real number, but is a {type(value).__name__}")
    try:
        return float(value)
    except OverflowError:
        raise GraphError(f"{role} is too large for a real") from None


def _derived(operation: str, *operands: object) -> MathVariable:
    node = MathVariable()
    node._operation = operation
    node._operands = tuple([x if isinstance(x, Node) else real(x, f"an operand of {operation}") for x in operands])
    return node


def unary(operation: str) -> Callable[[Operand], MathVariable]:
    def function(x: Operand) -> MathVariable:
        return _derived(operation, x)

    function.__name__ = function.__qualname__ = operation
    function.__doc__ = f"The node for {operation}(x)."
    return function


def binary(operation: str) -> Callable[[Operand, Operand], MathVariable]:
    def function(x: Operand, y: Operand) -> MathVariable:
        return _derived(operation, x, y)

    function.__name__ = function.__qualname__ = operation
    function.__doc__ = f"The node for {operation}(x, y)."
    return function


def _operator(operation: str, reflected: bool = False) -> Callable[[Node, Operand], MathVariable]:
    def method(self: Node, other: Operand) -> MathVariable:
        if not isinstance(other, _OPERAND_TYPES):
            return NotImplemented
        return _derived(operation, other, self) if reflected else _derived(operation, self, other)

    return method


class Node:
    """Nodes compare by identity. A `name` is only a label, for errors and drawings."""

    __slots__ = ("_operands", "_operation", "name")
    # Makes a NumPy scalar on the left leave the operator to this class.
    __array_ufunc__ = None

    def __init__(self, name: str | None) -> None:
        if name is not None and not isinstance(name, str):
            raise GraphError(f"a node's name must be a str, but is a {type(name).__name__}")
        self.name = name
        self._operation = ""
        self._operands: tuple[Operand, ...] = ()

    __add__, __radd__ = _operator("+"), _operator("+", reflected=True)
    __sub__, __rsub__ = _operator("-"), _operator("-", reflected=True)
    __mul__, __rmul__ = _operator("*"), _operator("*", reflected=True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", reflected=True)
    __pow__, __rpow__ = _operator("**"), _operator("**", reflected=True)
    __mod__, __rmod__ = _operator("%"), _operator("%", reflected=True)

    def __neg__(self) -> MathVariable:
        return _derived("negative", self)

    def __pos__(self) -> Node:
        return self

    def __abs__(self) -> MathVariable:
        return _derived("abs", self)


_OPERAND_TYPES = (Node, *_REAL_TYPES)


class MathVariable(Node):
    """A real that holds no value: a free one, or the result of an operation on other nodes."""

    __slots__ = ()

    def __init__(self, name: str | None = None) -> None:
        super().__init__(name)

    def __repr__(self) -> str:
        name = "" if self.name is None else repr(self.name)
        return f"<MathVariable({name}) from {self._operation}>" if self._operands else f"MathVariable({name})"


class MathConstant(Node):
    """A real that holds its `value`. Every function sees a new value at once."""

    __slots__ = ("_value",)

    def __init__(self, value: float, name: str | None = None) -> None:
        super().__init__(name)
        self.value = value

    @property
    def value(self) -> float:
        return self._value

    @value.setter
    def value(self, value: float) -> None:
        self._value = real(value, "a constant's value")

    def __repr__(self) -> str:
        return f"MathConstant({self._value!r}{'' if self.name is None else f', {self.name!r}'})"
