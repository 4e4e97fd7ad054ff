"""The LLVM text of each operation of the IR.

As in `primitives.scalar`, `{x}` and `{y}` are the first and last arguments; `{m}` is the middle one of three,
and `{all}` all of them with their types. A text that ends in `{r}.t` gives a truth value.
"""

from __future__ import annotations

from vlad.ir.indices import LONGEST
from vlad.primitives.scalar import SCALARS, TESTS

TYPES = {"real": "double", "ref": "i64", "int": "i64"}


def _lines(*lines: str) -> str:
    return "\n".join(lines)


LOWERINGS = {
    **{name: row.lowering for name, row in SCALARS.items()},
    **{name: f"{{r}}.t = fcmp {row.predicate} double {{x}}, {{y}}" for name, row in TESTS.items()},
    # These fuse only with a product by a power of two, which is exact, so no bit changes.
    "d+": "{r} = fadd contract double {x}, {y}",
    "d-": "{r} = fsub contract double {x}, {y}",
    "square_bound": "@vlad.square_bound",
    "d*": SCALARS["*"].lowering,
    "d/": SCALARS["/"].lowering,
    "mul_or_zero": _lines(
        "{r}.a = fcmp une double {y}, 0.0",
        "{r}.b = fmul double {x}, {y}",
        "{r} = select i1 {r}.a, double {r}.b, double 0.0",
    ),
    "ieq": "{r}.t = icmp eq i64 {x}, {y}",
    "ine": "{r}.t = icmp ne i64 {x}, {y}",
    "or": "{r} = or i64 {x}, {y}",
    "iadd": "{r} = add i64 {x}, {y}",
    "to_real": "{r} = sitofp i64 {x} to double",
    "signed_to_real": "{r} = sitofp i64 {x} to double",
    "slt": "{r}.t = icmp slt i64 {x}, {y}",
    "to_int": "{r}.a = fptosi double {x} to i64\n{r} = freeze i64 {r}.a",
    "isub": "{r} = sub i64 {x}, {y}",
    "imul": "{r} = mul i64 {x}, {y}",
    "ult": "{r}.t = icmp ult i64 {x}, {y}",
    "index": "{r}.a = mul i64 {x}, {m}\n{r} = add i64 {r}.a, {y}",
    "size_mul": _lines(
        "{r}.a = sitofp i64 {x} to double",
        "{r}.b = sitofp i64 {y} to double",
        "{r}.c = fmul double {r}.a, {r}.b",
        f"{{r}}.d = fcmp olt double {{r}}.c, {LONGEST}.0",
        "{r}.e = mul i64 {x}, {y}",
        f"{{r}} = select i1 {{r}}.d, i64 {{r}}.e, i64 {LONGEST}",
    ),
    "to_length": _lines(
        "{r}.a = fcmp ogt double {x}, 0.0",
        "{r}.b = select i1 {r}.a, double {x}, double 0.0",
        f"{{r}}.c = fcmp olt double {{r}}.b, {LONGEST}.0",
        f"{{r}}.d = select i1 {{r}}.c, double {{r}}.b, double {LONGEST}.0",
        "{r} = fptosi double {r}.d to i64",
    ),
    "is_whole": _lines(
        "{r}.a = fptosi double {x} to i64",
        "{r}.b = freeze i64 {r}.a",
        "{r}.c = sitofp i64 {r}.b to double",
        "{r}.t = fcmp oeq double {r}.c, {x}",
    ),
    "reduce_add": SCALARS["+"].lowering,
    "reduce_max": SCALARS["max"].lowering,
    **{
        name: f"{{r}} = call i64 @vlad.array.{name}(ptr %context, ptr %heap, {{all}})"
        for name in ("alloc", "zeros", "instantiate", "clone", "trim", "record_add_in_place", "size", "gemm")
    },
    "one_hot": (
        "{r} = call i64 @vlad.lazy_sum.new(ptr %context, ptr %heap, double {y}, i64 0, i64 0, i64 {m}, i64 {x}, i64 1)"
    ),
    "has_blas": "{r} = call i64 @vlad.array.has_blas(ptr %context)",
    "opaque": '{r} = call double asm "", "=r,0"(double {x}) memory(none) nounwind willreturn',
    "record_add": "{r} = call i64 @vlad.record_add(ptr %context, ptr %heap, i64 {x}, i64 {y}, i1 false)",
    "densify": "{r} = call i64 @vlad.record_add(ptr %context, ptr %heap, i64 {x}, i64 {y}, i1 true)",
}
