"""How an operation becomes LLVM instructions.

A lowering is a function of a `Builder` and the operands. It says neither how wide they are nor which fast-math flags
apply, so one lowering serves for every form. This one,

    lambda b, x, y: b.select(b.compare("oeq", x, y), 1.0, 0.0)

is written as `fcmp oeq double ...` by one builder, and as `fcmp oeq <4 x double> ...` by a builder of four lanes.
Instructions appear in the order in which Python evaluates the calls.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple, TypeAlias


class Register(NamedTuple):
    type: str  # of one lane, such as "double", "i64" or "i1"
    name: str


# A number is a constant in every lane: a float is a double, and an int is an i64.
Value: TypeAlias = Register | float
Lowering: TypeAlias = "Callable[..., Register] | Callee"

# Doubles near this are 1 apart: adding it rounds to an integer, and leaves that integer in the low bits.
ROUNDER = 1.5 * 2.0**52


class Origin(Enum):
    """Where a function is defined."""

    LIBM = auto()
    LIBM_INTRINSIC = auto()  # LLVM folds it where it can, and otherwise calls the C library
    RUNTIME = auto()  # in `native/runtime/*.ll`


class Callee(NamedTuple):
    """A function that compiled code calls. As a lowering, it is a call of that function on the operands.

    `Builder.call` fills in `arity` and `lanes`, from which `codegen.link_runtime` declares or defines it.
    """

    name: str
    origin: Origin
    arity: int = 0
    lanes: int = 0

    def __call__(self, b: Builder, *operands: Value) -> Register:
        return b.call("double", self, *operands)

    @property
    def is_ours(self) -> bool:
        """Whether vlad supplies its code. The C library has no functions of vectors."""
        return bool(self.lanes) or self.origin is Origin.RUNTIME

    def symbol(self, prefix: str = "") -> str:
        if self.is_ours:
            return f"{prefix}vlad.{self.name}" + (f".v{self.lanes}" if self.lanes else "")
        return self.name if self.origin is Origin.LIBM else f"llvm.{self.name}.f64"


def libm(name: str, as_intrinsic: bool = False) -> Callee:
    return Callee(name, Origin.LIBM_INTRINSIC if as_intrinsic else Origin.LIBM)


def runtime(name: str) -> Callee:
    return Callee(name, Origin.RUNTIME)


def arithmetic(opcode: str) -> Lowering:
    return lambda b, *operands: b.op(opcode, *operands)


def intrinsic(name: str) -> Lowering:
    return lambda b, *operands: b.intrinsic(name, *operands)


def to_int(b: Builder, x: Register) -> Register:
    """A real that is out of range converts to poison, which `freeze` turns into some int."""
    return b.op("freeze", b.convert("fptosi", x, "i64"))


def type_of(value: Value) -> str:
    return value.type if isinstance(value, Register) else "i64" if isinstance(value, int) else "double"


def wide(type: str, lanes: int) -> str:
    """The type of a vector or, for 0 lanes, of a scalar."""
    return f"<{lanes} x {type}>" if lanes else type


def bits_of(real: float) -> int:
    return int.from_bytes(struct.pack(">d", real), "big")


def literal(number: float, as_bits: bool = False) -> str:
    """LLVM needs the point in 1.0e+300, and takes an infinity or NaN only as bits."""
    if isinstance(number, int):
        return str(number)
    if as_bits or not math.isfinite(number):
        return f"0x{bits_of(number):016X}"
    return f"{number:.1f}" if number.is_integer() and abs(number) < 2**64 else f"{number:#}".replace(".e", ".0e")


class Builder:
    """Writes instructions on scalars, or on vectors of `lanes`. Each method gives the register of its result.

    The registers are named after `stem`. `fast_math` has the flags for all arithmetic on reals, and `prefix` starts
    the symbols of vlad's own routines.
    """

    reals_as_bits = False

    def __init__(self, stem: str, lanes: int = 0, fast_math: str = "", prefix: str = "") -> None:
        self.stem, self.lanes, self.fast_math, self.prefix = stem, lanes, fast_math, prefix
        self.lines: list[str] = []
        self.callees: list[Callee] = []

    def wide(self, type: str) -> str:
        return wide(type, self.lanes)

    def name(self, value: Value) -> str:
        if isinstance(value, Register):
            return value.name
        number = literal(value, self.reals_as_bits)
        return f"splat ({type_of(value)} {number})" if self.lanes else number

    def typed(self, *values: Value) -> str:
        return ", ".join([f"{self.wide(type_of(value))} {self.name(value)}" for value in values])

    def emit(self, type: str, instruction: str) -> Register:
        register = Register(type, f"{self.stem}.{len(self.lines)}" if self.lines else self.stem)
        self.lines.append(f"{register.name} = {instruction}")
        return register

    def op(self, opcode: str, first: Value, *others: Value, type: str = "") -> Register:
        """An instruction whose operands have one type. So has its result, unless `type` is given."""
        type = type or type_of(first)
        flags = self.fast_math if type == "double" else ""
        return self.emit(type, f"{opcode}{flags} {', '.join([self.typed(first), *map(self.name, others)])}")

    def compare(self, predicate: str, x: Value, y: Value) -> Register:
        return self.op(f"{'fcmp' if type_of(x) == 'double' else 'icmp'} {predicate}", x, y, type="i1")

    def select(self, test: Register, yes: Value, no: Value) -> Register:
        return self.emit(type_of(yes), f"select {self.typed(test, yes, no)}")

    def convert(self, opcode: str, value: Value, type: str) -> Register:
        return self.emit(type, f"{opcode} {self.typed(value)} to {self.wide(type)}")

    def intrinsic(self, name: str, *operands: Value) -> Register:
        """For one that LLVM has on vectors too, as an instruction or a few."""
        suffix = f"v{self.lanes}f64" if self.lanes else "f64"
        return self.emit("double", f"call {self.wide('double')} @llvm.{name}.{suffix}({self.typed(*operands)})")

    def call(self, type: str, callee: Callee, *operands: Value) -> Register:
        self.callees.append(callee := callee._replace(arity=len(operands), lanes=self.lanes))
        return self.emit(type, f"call {self.wide(type)} @{callee.symbol(self.prefix)}({self.typed(*operands)})")
