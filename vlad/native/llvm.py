"""The one module that talks to llvmlite: text to object code, and object code to an address."""

from __future__ import annotations

import ctypes
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import Any

import llvmlite.binding as llvm
from llvmlite.binding import ffi

from vlad.ir import nodes as ir
from vlad.ir.target import Target
from vlad.native.abi import OptLevel

_library_numbers = itertools.count()
# A JIT keeps some kilobytes of each library that it ever had. It goes, with them, when its last library does.
_LIBRARIES_PER_JIT = 256
_idle_machines: defaultdict[tuple[bool, str | None], list[Any]] = defaultdict(list)


@cache
def _native_target() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.initialize_native_asmparser()
    return llvm.Target.from_default_triple()


@contextmanager
def _machine(level: OptLevel, cpu: str | None) -> Iterator[Any]:
    """One that no other thread is using."""
    idle = _idle_machines[bool(level), cpu]
    try:
        machine = idle.pop()
    except IndexError:
        machine = _native_target().create_target_machine(
            cpu=cpu or llvm.get_host_cpu_name(),
            features="" if cpu else llvm.get_host_cpu_features().flatten(),
            opt=2 if level else 0,
            reloc="pic",
            codemodel="small",
        )
    yield machine
    idle.append(machine)


def _unlocked(function: Any) -> Any:
    """llvmlite lets one thread at a time into LLVM, which needs only that each has its own context and machine."""
    return getattr(function, "_cfn", function)


@lru_cache(maxsize=1)
def _jit(generation: int) -> Any:
    _native_target()
    # The default linker maps each section apart, and aborts when code lands 2 GB from its constants.
    return llvm.create_lljit_compiler(use_jit_link=True)


def host_cpu() -> str:
    return str(llvm.get_host_cpu_name())


def target() -> str:
    """All that object code depends on, besides the program."""
    features = llvm.get_host_cpu_features().flatten()
    return f"{llvm.llvm_version_info} {llvm.get_process_triple()} {llvm.get_host_cpu_name()} {features}"


def host_features() -> set[str]:
    return {name for name, present in llvm.get_host_cpu_features().items() if present}


def host_target() -> Target:
    features = host_features()
    return Target(None, 8 if "avx512f" in features else 4 if "avx" in features else 2)


def _optimised(text: str, level: OptLevel, machine: Any) -> Any:
    try:
        module = llvm.parse_assembly(text, llvm.create_context())
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        module.verify()
    except RuntimeError as error:
        raise ir.CompilerBug(f"after emission: {error}") from None
    if not level:
        return module
    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    tuning.slp_vectorization = True
    builder = llvm.create_pass_builder(machine, tuning)
    passes = builder.getModulePassManager() if level == OptLevel.FULL else _light_passes()
    _unlocked(ffi.lib.LLVMPY_RunNewModulePassManager)(passes, module, builder)
    # llvmlite's own finaliser frees nothing here, since the wrong base class comes first.
    llvm.NewPassManager._dispose(passes)
    passes.detach()
    return module


def _light_passes() -> Any:
    passes = llvm.create_new_module_pass_manager()
    passes.add_always_inliner_pass()
    passes.add_simplify_cfg_pass()
    passes.add_instruction_combine_pass()
    passes.add_loop_rotate_pass()
    passes.add_simplify_cfg_pass()
    return passes


def object_code(text: str, level: OptLevel, cpu: str | None = None) -> bytes:
    """For this machine, unless `cpu` is LLVM's name for another of its architecture. Threads may call it at once."""
    with _machine(level, cpu) as machine, ffi.OutputString() as complaint:
        module = _optimised(text, level, machine)
        code = _unlocked(ffi.lib.LLVMPY_TargetMachineEmitToMemory)(machine, module, True, complaint)
        if not code:
            raise ir.CompilerBug(f"in LLVM: {complaint}")
    try:
        return ctypes.string_at(ffi.lib.LLVMPY_GetBufferStart(code), ffi.lib.LLVMPY_GetBufferSize(code))
    finally:
        ffi.lib.LLVMPY_DisposeMemoryBuffer(code)


def assembly(text: str, level: OptLevel, cpu: str | None = None) -> str:
    with _machine(level, cpu) as machine:
        return str(machine.emit_assembly(_optimised(text, level, machine)))


class Library:
    """Loaded object code. `address` is good for as long as this lives."""

    def __init__(self, objects: Sequence[bytes], entry: str) -> None:
        builder = llvm.JITLibraryBuilder().add_current_process().export_symbol(entry)
        for code in objects:
            builder.add_object_img(code)
        number = next(_library_numbers)
        self._tracker = builder.link(_jit(number // _LIBRARIES_PER_JIT), f"vlad{number}")
        self.address: int = self._tracker[entry]
