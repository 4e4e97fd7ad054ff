"""The lowering of each operation of the IR, as `primitives.lowering` explains, and its LLVM text.

Copies, `select` and the accesses to an array's elements have none: `function` and `simd` write those themselves.
"""

from __future__ import annotations

from functools import cache

from vlad.ir import nodes as ir
from vlad.ir.indices import LONGEST
from vlad.ir.ops import TINY, VAST
from vlad.primitives import draws
from vlad.primitives.lowering import Builder, Callee, Lowering, Register, arithmetic, bits_of, runtime, to_int
from vlad.primitives.scalar import SCALARS, TESTS

TYPES = {"real": "double", "ref": "i64", "int": "i64"}
# Infinities and NaN keep their meaning, since derivatives are tested for them.
FAST_MATH = " reassoc contract nsz"
PURE = "memory(none) nounwind willreturn"

_CONTEXT, _HEAP = Register("ptr", "%context"), Register("ptr", "%heap")
_NO, _YES = Register("i1", "false"), Register("i1", "true")
_NO_MARK = Register("double", "0.0")
_ROUNDER = 1.5 * 2.0**52
_ARRAY_ROUTINES = "alloc", "zeros", "instantiate", "clone", "trim", "size"


def _is_extreme(b: Builder, x: Register) -> Register:
    """One comparison of bits, which leaves the floating-point units to the loop around it."""
    # An unused value is undef, and LLVM must not branch on that.
    bits = b.op("freeze", b.convert("bitcast", x, "i64"))
    return b.compare("ugt", b.op("sub", bits, bits_of(TINY)), bits_of(VAST) - bits_of(TINY))


def _comparison(predicate: str) -> Lowering:
    return lambda b, x, y: b.compare(predicate, x, y)


def _on_heap(routine: str, *last: Register) -> Lowering:
    return lambda b, *operands: b.call("i64", runtime(routine), _CONTEXT, _HEAP, *operands, *last)


def _to_real(b: Builder, x: Register) -> Register:
    return b.convert("sitofp", x, "double")


def _size_mul(b: Builder, x: Register, y: Register) -> Register:
    fits = b.compare("olt", b.op("fmul", _to_real(b, x), _to_real(b, y)), float(LONGEST))
    return b.select(fits, b.op("mul", x, y), LONGEST)


def _to_length(b: Builder, x: Register) -> Register:
    x = b.select(b.compare("ogt", x, 0.0), x, 0.0)
    return b.convert("fptosi", b.select(b.compare("olt", x, float(LONGEST)), x, float(LONGEST)), "i64")


LOWERINGS: dict[str, Lowering] = {
    **{name: row.lowering for name, row in SCALARS.items()},
    **{name: _comparison(row.predicate) for name, row in TESTS.items()},
    "d+": SCALARS["+"].lowering,
    "d-": SCALARS["-"].lowering,
    "d*": SCALARS["*"].lowering,
    "d/": SCALARS["/"].lowering,
    "small_power": SCALARS["expt"].lowering,  # `function` has a better one for each constant
    "square_bound": runtime("square_bound"),
    "add_term": SCALARS["+"].lowering,
    "reduce_add": SCALARS["+"].lowering,
    "reduce_max": SCALARS["max"].lowering,
    "ieq": _comparison("eq"),
    "ine": _comparison("ne"),
    "slt": _comparison("slt"),
    "ult": _comparison("ult"),
    "or": arithmetic("or"),
    "iadd": arithmetic("add"),
    "isub": arithmetic("sub"),
    "imul": arithmetic("mul"),
    "index": lambda b, row, length, column: b.op("add", b.op("mul", row, length), column),
    "size_mul": _size_mul,
    "to_real": _to_real,
    "signed_to_real": _to_real,
    "to_int": to_int,
    **draws.STEPS,
    "to_length": _to_length,
    "is_extreme": _is_extreme,
    "is_whole": lambda b, x: b.compare("oeq", _to_real(b, to_int(b, x)), x),
    **{name: _on_heap(f"array.{name}") for name in _ARRAY_ROUTINES},
    "deep_add_in_place": _on_heap("sum.in_place"),
    "one_hot": _on_heap("lazy.one_hot"),
    "is_lazy": _on_heap("lazy.test"),
    "write_out": _on_heap("lazy.write_out"),
    "lazy_clone": _on_heap("lazy.clone"),
    "lazy_instantiate": _on_heap("lazy.instantiate"),
    "lazy_load": lambda b, *operands: b.call("double", runtime("lazy.load"), _CONTEXT, _HEAP, *operands),
    "lazy_store": _on_heap("lazy.update", _NO),
    "lazy_store_add": _on_heap("lazy.update", _YES),
    "product_add": _on_heap("product"),
    "matvec_add": _on_heap("matvec"),
    "foreign": _on_heap("foreign"),
    "deep_add": _on_heap("deep_add", _NO_MARK, _NO, _NO, _NO),
    "densify": _on_heap("deep_add", _NO_MARK, _YES, _NO, _NO),
    "densify_marked": _on_heap("deep_add", _YES, _NO, _YES),
    "lazy_densify": _on_heap("deep_add", _NO_MARK, _YES, _YES, _NO),
    "all_finite": _on_heap("all_finite"),
    "conforms": _on_heap("conforms"),
    "opaque": lambda b, x: b.emit("double", f'call double asm "", "=r,0"(double {x.name}) {PURE}'),
}


def _to_index(b: Builder, x: Register) -> Register:
    """Adding the rounder leaves a whole real in the low bits. One beyond 2^51 gives an int that no array reaches."""
    rounded = b.emit("double", f"fadd {b.typed(x)}, {b.name(_ROUNDER)}")
    return b.op("sub", b.convert("bitcast", rounded, "i64"), bits_of(_ROUNDER))


def _is_index(b: Builder, x: Register) -> Register:
    is_small = b.compare("olt", b.intrinsic("fabs", x), 2.0**51)
    return b.op("and", is_small, b.compare("oeq", b.intrinsic("floor", x), x))


# For vectors, on a processor that converts between reals and 64-bit ints one at a time.
THROUGH_REALS: dict[str, Lowering] = {"to_int": _to_index, "is_whole": _is_index}


@cache
def template(
    lowering: Lowering, types: tuple[ir.Type | None, ...], lanes: int, fast_math: str, prefix: str
) -> tuple[str, Register, list[Callee]]:
    """The text of one form of a lowering, its result and what it calls. It is made once, and used for many operations.

    In the text and the result's name, `{0}` stands for a fresh name, and `{1}` and so on for the operands.
    """
    b = Builder("{0}", lanes, fast_math, prefix)
    result = lowering(b, *[Register(TYPES[type or ir.INT], f"{{{n}}}") for n, type in enumerate(types, 1)])
    return "\n  ".join(b.lines), result, b.callees
