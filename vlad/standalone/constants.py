"""`constants.h`: the numbers that the C host must agree on with the compiler."""

from __future__ import annotations

from enum import Enum, IntEnum, auto

from vlad.flow import kinds
from vlad.ir import heap_layout
from vlad.ir.actions import Action
from vlad.native import abi
from vlad.primitives.routines import ROUTINES


class Status(IntEnum):
    """What a function of a library returns. Callers rely on these numbers, so none may ever change."""

    OK = 0
    ERROR = 1
    BAD_ARGUMENT = 2
    WRONG_SIZE = 3
    OUT_OF_MEMORY = 4
    TOO_DEEP = 5


class Wording(Enum):
    """How `host/faults.h` words a failure: from the pieces of a template, or by its function of this name."""

    PIECES = auto()
    WRONG_TYPE = auto()
    WRONG_ARGUMENTS = auto()
    BAD_OPERANDS = auto()
    PARAMETER_MISMATCH = auto()
    PATTERN_MISMATCH = auto()
    NOT_A_PROCEDURE = auto()
    UNLIKE_SHAPES = auto()


def constants_header() -> str:
    enumerations = {"WORD": abi.Word, "TRAP": abi.Trap, "VLAD": Status}
    numbers = {f"{prefix}_{item.name}": item.value for prefix, items in enumerations.items() for item in items}
    numbers |= {f"FAMILY_{family.name}": number for number, family in enumerate(kinds.Family)}
    for name in "FALSE", "TRUE", "NIL", "VOID", "TAPE", "REAL", "PAIR", "LENGTH":
        numbers[f"TAG_{name}"] = getattr(kinds, f"{name}_KIND").tag.value
    for name in "ZERO_BYTES", "COUNT_BITS", "CACHE_LINE", "FIRST_CONTINUOUS_TAG", "FIRST_LENGTH_TAG":
        numbers[name] = getattr(heap_layout, name)
    numbers |= {name: getattr(abi, name) for name in ("HEAP_SLACK", "MOST_CHUNKS", "LEAST_BORROWED")}
    numbers["ARRAY_BIT"] = heap_layout.ARRAY
    numbers["ROUTINE_COUNT"] = len(ROUTINES)
    lines = [f"#define {name} {number}" for name, number in numbers.items()]
    lines.append(" ".join(["#define FOR_EACH_ROUTINE(DO)", *[f"DO({name}_)" for name in ROUTINES]]))
    # These are C's own enums, so that its compiler can find a `switch` that leaves one out.
    for enum in Action, Wording:
        names = ", ".join([f"{enum.__name__.upper()}_{item.name}" for item in enum])
        lines.append(f"typedef enum {{ {names} }} {enum.__name__};")
    return "\n".join(["#pragma once", *lines, ""])
