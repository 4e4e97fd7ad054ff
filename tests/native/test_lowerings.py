"""Each operation of the IR can be written as LLVM, in scalar and in SIMD form."""

import llvmlite.binding as llvm
import pytest

from vlad.ir import nodes as ir
from vlad.ir import ops
from vlad.ir.target import Target
from vlad.native.codegen.link_runtime import Linker
from vlad.native.codegen.lowerings import FAST_MATH, LOWERINGS, TYPES, template
from vlad.native.codegen.module import ModuleWriter
from vlad.primitives.lowering import wide

TARGET = Target(None, 4)
# The passes `in_place`, `strip_ad_markers` and `guard_finite` remove these, and the checker holds them to it.
REMOVED = ops.UPDATES | {"mark_sparse", "assume_finite", "assume_all_finite", "assume_ordinary"}
# A ref is the same in all lanes, and so is all that is found from refs alone. `opaque` is a copy in lanes.
IN_LANES = [name for name in LOWERINGS if ops.OPS[name].memory is ops.Memory.NONE and name != "opaque"]


def writer_of(name, **options):
    """Of a function that does this one operation on its parameters."""
    row = ops.OPS[name]
    parameters, outs = ir.fresh([type or ir.INT for type in row.arguments]), ir.fresh([row.result or ir.INT])
    results = () if row.memory is ops.Memory.STORE else outs
    function = ir.Function("f", parameters, ir.types_of(results))
    function.finish(ir.Block([ir.Op(outs, parameters, name)], results))
    return ModuleWriter(function, TARGET, **{"fast_math": False} | options)


@pytest.mark.parametrize("name", sorted(ops.OPS.keys() - REMOVED))
def test_an_operation_that_reaches_code_generation_is_written_as_valid_llvm(name):
    (module,) = writer_of(name).modules()
    llvm.parse_assembly(module.text).verify()


def test_there_is_no_lowering_of_what_never_reaches_code_generation():
    assert LOWERINGS.keys() <= ops.OPS.keys() - REMOVED


@pytest.mark.parametrize("name", IN_LANES)
def test_the_same_lowering_is_valid_on_vectors(name):
    types, linker = ops.OPS[name].arguments, Linker(TARGET, "p_")
    text, result, callees = template(LOWERINGS[name], types, 4, FAST_MATH, linker.prefix)
    linker.called += callees
    names = [f"%a{index}" for index in range(len(types))]
    parameters = ", ".join(f"{wide(TYPES[type or ir.INT], 4)} {a}" for type, a in zip(types, names, strict=True))
    returned = wide(result.type, 4)
    body = f"{text}\nret {returned} {result.name}".format("%r", *names)
    llvm.parse_assembly(linker.link([f"define {returned} @f({parameters}) {{\n{body}\n}}"])).verify()


def test_the_writer_records_the_routines_that_it_links_directly_or_not():
    writer = writer_of("foreign")
    list(writer.modules())
    assert {"foreign.chunk", "fork"} <= writer.linker.routines
    assert "compact" not in writer.linker.routines


def test_every_symbol_that_a_module_defines_has_its_prefix():
    (module,) = writer_of("deep_add", prefix="unit_").modules()
    defined = [f.name for f in llvm.parse_assembly(module.text).functions if not f.is_declaration]
    assert len(defined) > 3
    assert [name for name in defined if not name.startswith("unit_")] == []


@pytest.mark.parametrize("fast_math", [False, True])
def test_only_fast_math_lets_llvm_reassociate(fast_math):
    (module,) = writer_of("store_add", fast_math=fast_math).modules()
    assert ("fadd reassoc" in module.text) == fast_math
