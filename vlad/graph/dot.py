"""A graph as DOT text. Nodes are numbered, so a name appears only inside a quoted label."""

from __future__ import annotations

from vlad.graph.nodes import MathConstant, Node

# Graphviz reads entities such as &lt; in any label, and escapes such as \N.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;", "\n": "\\n"})


def drawing(inputs: list[Node], others: list[Node], output: Node) -> str:
    """An edge runs from each node to each of its operands, which are drawn in their order."""
    numbers = {node: number for number, node in enumerate([*inputs, *others])}
    lines = ["digraph {", "  ordering=out;"]
    for node, number in numbers.items():
        is_input = number < len(inputs)
        if is_input:
            label, shape = f"input {number}" if node.name is None else node.name, "box"
        else:
            is_constant = isinstance(node, MathConstant)
            meaning = _numeral(node.value) if isinstance(node, MathConstant) else node._operation
            label = meaning if node.name is None else f"{node.name}\n{meaning}"
            shape = "diamond" if is_constant else "ellipse"
        lines.append(f"  n{number} [label={_quoted(str(label))}, shape={shape}{', peripheries=2' * (node is output)}];")
        for place, operand in enumerate(() if is_input else node._operands):
            if isinstance(operand, Node):
                lines.append(f"  n{number} -> n{numbers[operand]};")
            else:
                lines.append(f"  n{number}_{place} [label={_quoted(_numeral(operand))}, shape=plain];")
                lines.append(f"  n{number} -> n{number}_{place};")
    return "\n".join([*lines, "}\n"])


def _numeral(value: float) -> str:
    return repr(value).removesuffix(".0")


def _quoted(text: str) -> str:
    printable = "".join([c if c.isprintable() or c == "\n" else c.encode("unicode_escape").decode() for c in text])
    return f'"{printable.translate(_ESCAPES)}"'
