"""Writes docs/internals/operations.md from the table in vlad/ir/ops.py."""

import sys

from vlad.ir.ops import OPS
from vlad.primitives.scalar import SCALARS

COMMAND = "python -m tests.support.operations_page > docs/internals/operations.md"

_OPENING = f"""\
# IR operations

Each operation of the [IR](ir.md) is one row of `vlad/ir/ops.py`, which also says what each rule, kind of memory
access and trait means. `x`, `y` and `z` are the arguments, and `r` is the result. This page is made by
`{COMMAND}`.
"""


def _words(*members):
    return ", ".join(member.name.lower().replace("_", " ") for member in members)


def _table(heading, rows):
    return "".join(f"| {' | '.join(row)} |\n" for row in [heading, ["---"] * len(heading), *rows])


def _scalar(row):
    partials = ", ".join(f"`{text}`" for text in row.derivative.scalar.partials)
    return f"`{row.name}`", partials, _words(row.work), _words(*row.traits)


def _other(row):
    types = f"{' '.join(type or 'any' for type in row.arguments)} → {row.result or 'any'}"
    rule, _, scalar = row.derivative
    derivative = f"as `{scalar.name}`" if scalar else _words(rule)
    return f"`{row.name}`", types, row.meaning, derivative, _words(row.memory), _words(*row.traits)


def page():
    scalars = [_scalar(OPS[name]) for name in SCALARS]
    others = [_other(row) for name, row in OPS.items() if name not in SCALARS]
    parts = [
        _OPENING,
        "## Scalar primitives\n\nThese take reals, give a real, and touch no memory.\n",
        _table(["name", "partial derivatives", "work", "traits"], scalars),
        "## The others\n",
        _table(["name", "types", "result", "derivative", "memory", "traits"], others),
    ]
    return "\n".join(parts)


if __name__ == "__main__":
    sys.stdout.buffer.write(page().encode())
