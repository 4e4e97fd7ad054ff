"""A function is the part of a graph that lies between some nodes and another, laid out for `machine`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from vlad.graph.dot import drawing
from vlad.graph.machine import CODES, machine
from vlad.graph.nodes import GraphError, MathConstant, Node, real
from vlad.syntax.data import Array

_MOST_NAMED = 20


class MathFunction:
    """`output` as a function of `inputs`, which may be any nodes: what an input is made from plays no part."""

    def __init__(self, inputs: Iterable[Node], output: Node) -> None:
        self._inputs = _checked_inputs(inputs)
        if not isinstance(output, Node):
            raise GraphError(f"a function's output must be a node of a graph, but is a {type(output).__name__}")
        self._output = output
        reached = _operands_first(output, set(self._inputs))
        self._constants = [node for node in reached if isinstance(node, MathConstant)]
        self._derived = [node for node in reached if node._operands]
        if missing := [node for node in reached if not node._operands and not isinstance(node, MathConstant)]:
            raise GraphError(f"the inputs do not determine the output, which also needs {_listed(missing)}")

        self._numbers = np.array([x for node in self._derived for x in node._operands if not isinstance(x, Node)])
        slots = {node: slot for slot, node in enumerate([*self._inputs, *self._constants])}
        number_slots = iter(range(len(slots), len(slots) + len(self._numbers)))
        steps = []
        for slot, node in enumerate(self._derived, len(slots) + len(self._numbers)):
            operands = [slots[x] if isinstance(x, Node) else next(number_slots) for x in node._operands]
            steps.append((CODES[node._operation], operands[0], operands[-1]))
            slots[node] = slot
        self._steps = np.array(steps, dtype=float).reshape(-1, 3)
        self._result = float(slots[output])

    def eval(self, values: Sequence[float] | Array) -> float:
        """The output, from one value for each input."""
        result: float = machine().value(*self._arguments(values))
        return result

    def grad(self, values: Sequence[float] | Array) -> list[float]:
        """The output's partial derivative by each input, from one backward pass."""
        result: list[float] = machine().slopes(*self._arguments(values)).tolist()
        return result

    def to_dot(self) -> str:
        """The function's part of the graph, in Graphviz's DOT language."""
        return drawing(self._inputs, [*self._constants, *self._derived], self._output)

    def __repr__(self) -> str:
        return f"<MathFunction of {len(self._inputs)} inputs, with {len(self._derived)} operations>"

    def _arguments(self, values: Sequence[float] | Array) -> tuple[Any, ...]:
        if isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype == float:
            inputs = values
        else:
            inputs = np.array([real(x, "each value") for x in _items(values, "a function's values")])
        if len(inputs) != len(self._inputs):
            raise GraphError(f"the function needs a value for each input: {len(self._inputs)}, but got {len(inputs)}")
        constants = np.concatenate(([constant.value for constant in self._constants], self._numbers))
        return inputs, constants, self._steps, self._result


def _items(items: Any, role: str) -> list[Any]:
    # A set has no order to match by, and bytes would pass for numbers.
    if not np.iterable(items) or isinstance(items, str | bytes | set | frozenset | dict):
        raise GraphError(f"{role} must be a list, but got a {type(items).__name__}")
    return list(items)


def _checked_inputs(inputs: Iterable[Node]) -> list[Node]:
    nodes = _items(inputs, "a function's inputs")
    seen: set[Node] = set()
    for node in nodes:
        if not isinstance(node, Node):
            raise GraphError(f"each input must be a node of a graph, but one is a {type(node).__name__}")
        if node in seen:
            raise GraphError(f"the inputs have {_listed([node])} twice")
        seen.add(node)
    return nodes


def _operands_first(output: Node, seen: set[Node]) -> list[Node]:
    """What `output` reaches without passing a node of `seen`, which grows. No recursion: a chain may be long."""
    order = []
    pending = [(output, False)]
    while pending:
        node, ready = pending.pop()
        if ready:
            order.append(node)
        elif node not in seen:
            seen.add(node)
            pending.append((node, True))
            pending += [(x, False) for x in reversed(node._operands) if isinstance(x, Node)]
    return order


def _listed(nodes: list[Node]) -> str:
    names = ["an unnamed variable" if node.name is None else f"'{node.name}'" for node in nodes[:_MOST_NAMED]]
    return ", ".join(names) + (f" and {len(nodes) - len(names)} more" if len(nodes) > len(names) else "")
