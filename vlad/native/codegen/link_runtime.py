"""Completes a module: adds the run-time routines that it calls, and declares the rest of what it calls.

Whatever writes a call tells the `Linker`, so generated text is never searched. Only the hand-written files of
`runtime/` are, once, to find where each routine starts and which others it names.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path
from string import Template
from typing import NamedTuple

from vlad.ir import heap_layout as heap
from vlad.ir import nodes as ir
from vlad.ir.target import Target
from vlad.native import abi
from vlad.native.codegen import vector_math
from vlad.native.codegen.lowerings import PURE
from vlad.primitives.lowering import Builder, Callee, Origin, Register, runtime, wide
from vlad.primitives.routines import MOST_ARGUMENTS, Role

_PREFIXES = {
    abi.Word: "",
    abi.Trap: "TRAP_",
    abi.WorkspaceHeader: "WORKSPACE_",
    abi.CallDescriptor: "DESCRIPTOR_",
    abi.CallStatus: "STATUS_",
    Role: "ROLE_",
}
_PAGE: tuple[ir.Type, ...] = (ir.REAL,) * 8
_LAZY_FIELDS: dict[str, ir.Type] = {
    "BASE": ir.REF,
    "ROOT": ir.REF,
    "MARK": ir.INT,
    "SIZE": ir.INT,
    "OPEN": ir.INT,
    "CREDIT": ir.INT,
}
# What `$NAME` stands for in `runtime/*.ll`, besides these options of the target.
_OPTIONS = "least_chunk_work", "longest_eager", "elements_per_update", "negative_zeros", "tile_width", "register_width"
_NUMBERS = {
    **{name: value for module in (abi, heap) for name, value in vars(module).items() if type(value) is int},
    **{prefix + item.name: item.value for items, prefix in _PREFIXES.items() for item in items},
    "WORD_SHIFT": heap.WORD.bit_length() - 1,
    "LAST_WORD_OF_LINE": heap.CACHE_LINE - heap.WORD,
    "COUNT_MASK": (1 << heap.COUNT_BITS) - 1,
    "INTS_SHIFT": 2 * heap.COUNT_BITS,
    "DIFFERENTIABLE_MASK": heap.ARRAY | (1 << 2 * heap.COUNT_BITS) - 1,  # all of a header but its count of ints
    "LAST_TRACE": abi.MOST_TRACES - 1,
    "MEMO_SHIFT": 64 - abi.MEMO_BITS,
    **{f"LAZY_{name}": word for word, name in enumerate(_LAZY_FIELDS, 1 + len(_PAGE))},
    "LAZY_HEADER": heap.header((*_PAGE, *_LAZY_FIELDS.values())),
    "LAZY_BYTES": heap.WORD * (1 + len(_PAGE) + len(_LAZY_FIELDS)),
    "MARK_OF_LAZY": 0x5EA1_ED50_3D0F_CE11,  # no tag, length or count has this value
    "PAGE_HEADER": heap.header(_PAGE),
    "NODE_HEADER": heap.header([ir.REF] * len(_PAGE)),
    "PAGE_BYTES": heap.WORD * (1 + len(_PAGE)),
    "MOST_ARGUMENTS": MOST_ARGUMENTS,
    "BEFORE_TOTALS": abi.FIRST_TOTAL - 1,
    "WORKER_STACK_BYTES": 16 << 20,
    "WORKER_STACK_ROOM": 12 << 20,  # what recursion may use of it
}
# A file that has these names defines its routines once for each.
_FORMS = {"FORM": "wide", "WIDTH": "${TILE_WIDTH}"}, {"FORM": "narrow", "WIDTH": "${REGISTER_WIDTH}"}
# These index the hand-written files, once. A definition is of a function or of a constant array.
_DECLARATION = re.compile(r"^declare .*", re.M)
_DEFINITION = re.compile(r"^(define internal|define|@\S+ = internal) (.*) ([{\[]\n(?:.*\n)*?[}\]])$", re.M)
_MENTION = re.compile(r"@(?:\$\{PREFIX\})?vlad\.([\w.]+)")
# What `writer.RARELY` and `writer.NOT_VECTORISED` refer to.
_METADATA = """!0 = !{!"branch_weights", i32 1, i32 100000}
!1 = distinct !{!1, !{!"llvm.loop.isvectorized", i32 1}, !{!"llvm.loop.unroll.runtime.disable"}}
"""


class _Routine(NamedTuple):
    """Its text is its first three fields. The symbols in them start with `${PREFIX}`."""

    linkage: str
    signature: str
    body: str
    callees: Sequence[Callee]
    declarations: Sequence[str]
    never_inlined: bool


@cache
def _hand_written() -> dict[str, _Routine]:
    routines = {}
    folder = Path(__file__).parents[1] / "runtime"
    files = [Template(path.read_text(encoding="utf-8")) for path in folder.glob("*.ll")]
    for form in dict.fromkeys(file.safe_substitute(each) for file in files for each in _FORMS):
        text = _MENTION.sub(r"@${PREFIX}vlad.\1", form)
        declarations = _DECLARATION.findall(text)
        for linkage, signature, body in _DEFINITION.findall(text):
            name, *callees = _MENTION.findall(linkage + signature + body)
            never_inlined = "noinline" in signature.split()
            routines[name] = _Routine(linkage, signature, body, [*map(runtime, callees)], declarations, never_inlined)
    return routines


@cache
def _in_lanes(callee: Callee) -> _Routine:
    """A function of reals on vectors: that of `vector_math`, or else a loop that calls the scalar one on each lane."""
    vector, names = wide("double", callee.lanes), "xyz"[: callee.arity]
    signature = f"{vector} @{callee.symbol('${PREFIX}')}({', '.join(f'{vector} %{x}' for x in names)})"
    if callee.name in vector_math.ROUTINES:
        body, callees, declarations = vector_math.body_of(callee.name, callee.lanes, names, "${PREFIX}")
        return _Routine("define internal", f"{signature} alwaysinline nounwind", body, callees, declarations, False)
    one_lane = Builder("%one", prefix="${PREFIX}")
    callee(one_lane, *[Register("double", f"%{x}.one") for x in names])
    lines = [
        "{\nstart:\n  br label %each\neach:",
        "%lane = phi i64 [0, %start], [%next, %each]",
        f"%so.far = phi {vector} [zeroinitializer, %start], [%all, %each]",
        *[f"%{x}.one = extractelement {vector} %{x}, i64 %lane" for x in names],
        *one_lane.lines,
        f"%all = insertelement {vector} %so.far, double %one, i64 %lane",
        "%next = add i64 %lane, 1",
        f"%more = icmp ult i64 %next, {callee.lanes}",
        f"br i1 %more, label %each, label %done\ndone:\n  ret {vector} %all\n}}",
    ]
    return _Routine("define internal", f"{signature} noinline nounwind", "\n  ".join(lines), one_lane.callees, (), True)


@lru_cache(maxsize=256)
def _filled(template: str, prefix: str, target: Target) -> str:
    options = {name.upper(): int(getattr(target, name)) for name in _OPTIONS}
    return Template(template).substitute(_NUMBERS, PREFIX=prefix, **options)


class Linker:
    """For the modules of one program, in turn. Every symbol that it defines starts with `prefix`."""

    def __init__(self, target: Target, prefix: str = "") -> None:
        self.target, self.prefix = target, prefix
        self.called: list[Callee] = []  # by the module that is being written
        self.routines: set[str] = set()  # the names of those that any module has been given
        self._shared: set[str] = set()

    def routine(self, name: str) -> str:
        """The symbol of a routine of `runtime/`, for a call from the module that is being written."""
        self.called.append(callee := runtime(name))
        return callee.symbol(self.prefix)

    def link(self, functions: Sequence[str] = (), imports: Sequence[str] = (), share: bool = False) -> str:
        """The text of a module that defines these functions. `imports` declare those that it calls in other modules.

        Modules that `share` have between them one copy of each routine that is never inlined, so that LLVM compiles
        it only once. The first that calls it defines it.
        """
        texts, declarations, seen = [*functions], [*imports], set()
        called, pending, self.called = [*self.called], self.called, []
        while pending:
            callee = pending.pop()
            if not callee.is_ours or (symbol := callee.symbol()) in seen:
                continue
            seen.add(symbol)
            self.routines.add(callee.name)
            routine = _in_lanes(callee) if callee.lanes else _hand_written()[callee.name]
            if share and symbol in self._shared:
                declarations.append(_filled(f"declare hidden {routine.signature}", self.prefix, self.target))
                continue
            if share and routine.never_inlined:
                self._shared.add(symbol)
                routine = routine._replace(linkage="define hidden")
            texts.append(_filled(" ".join(routine[:3]), self.prefix, self.target))
            declarations += routine.declarations
            called += routine.callees
            pending += routine.callees
        # Nothing reads errno, so the C library's functions are as good as pure. LLVM's intrinsics need no declaration.
        declarations += [
            f"declare double @{callee.name}({', '.join(['double'] * callee.arity)}) {PURE}"
            for callee in called
            if callee.origin is Origin.LIBM and not callee.is_ours
        ]
        return "\n\n".join([*texts, "\n".join([*dict.fromkeys(declarations), _METADATA])])
