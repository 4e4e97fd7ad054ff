"""The C interface of a library: its header, and the functions that hand each call to the host."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from vlad.standalone import c_source as c
from vlad.standalone.constants import Status
from vlad.standalone.exports import Export
from vlad.standalone.signatures import Part

BANNER = "/* Written by vlad build."
OWN_FUNCTIONS = ("last_error", "copy_error", "set_threads", "release")

# The words of C and C++, and the macros of their standard headers, that a parameter might well be called.
_RESERVED = frozenset(
    re.findall(
        r"\w+",
        """alignas alignof and and_eq asm assert auto bitand bitor bool break case catch char char8_t char16_t char32_t
        class co_await co_return co_yield compl complex concept const const_cast consteval constexpr constinit continue
        decltype default delete do double dynamic_cast else enum errno explicit export extern false float for friend
        goto i386 if imaginary inline int linux long mutable namespace new noexcept noreturn not not_eq nullptr operator
        or or_eq private protected public register reinterpret_cast requires restrict return short signed size_t sizeof
        static static_assert static_cast stderr stdin stdout struct switch template this thread_local throw true try
        typedef typeid typename typeof union unix unsigned using virtual void volatile wchar_t while xor xor_eq""",
    )
)
_MEANINGS = {
    Status.OK: "The results are written.",
    Status.ERROR: "The program met an error.",
    Status.BAD_ARGUMENT: "A pointer is null, or a length negative.",
    Status.WRONG_SIZE: "A result does not fit its capacity. Shapes are written.",
    Status.OUT_OF_MEMORY: "It needs more than --max-memory, or than there is.",
    Status.TOO_DEEP: "Calls nested deeper than --max-depth.",
}
_RULES = (
    "Each function of the program returns one of the statuses below, and any number of threads may call at once.",
    "Arrays are in row-major order and belong to the caller. A result may be written over an argument.",
    "",
    "A result that is an array or a list has a capacity, which is the number of doubles that there is room for, and",
    "a shape, which is set to the length of each axis. With NULL for the shape, the result must fill its capacity.",
)
_AXES = {1: ("length",), 2: ("rows", "columns")}


def function_name(prefix: str, name: str) -> str:
    return f"{prefix}_{c.identifier(name)}"


class _Parameter(NamedTuple):
    type: str
    name: str
    suffix: str = ""


def header(prefix: str, exports: Sequence[Export]) -> str:
    guard = f"VLAD_LIBRARY_{prefix}_H"
    statuses = [f"#define {f'VLAD_{s.name}':<18} {s.value} {c.comment(_MEANINGS[s])}" for s in Status]
    parts = [
        f"{BANNER} Do not edit. */\n#ifndef {guard}\n#define {guard}",
        "#include <stddef.h>",
        c.comment(*_RULES),
        "\n".join(statuses),
        '#ifdef __cplusplus\nextern "C" {\n#endif',
        *[_declaration(prefix, export) for export in exports],
        c.comment('Why the latest failed call on this thread failed, in UTF-8; "" if none has. Do not free it.')
        + f"\nconst char *{prefix}_last_error(void);",
        c.comment("Copies as much of that as fits, and a NUL. Returns the length of the copy, less the NUL.")
        + f"\nsize_t {prefix}_copy_error(char *text, size_t capacity);",
        c.comment("The most threads that one call may use from now on. 0 goes back to the default.")
        + f"\nvoid {prefix}_set_threads(int count);",
        c.comment("Gives back the memory that is kept between calls. It is never needed, and is safe at any time.")
        + f"\nvoid {prefix}_release(void);",
        "#ifdef __cplusplus\n}\n#endif\n#endif\n",
    ]
    return "\n\n".join(parts)


def functions(prefix: str, exports: Sequence[Export]) -> str:
    """The C of the library's functions, which follows that of `description.describe`."""
    lines = [
        *[_definition(prefix, export) for export in exports],
        f"const char *{prefix}_last_error(void) {{ return vlad_host_last_error(); }}",
        f"size_t {prefix}_copy_error(char *text, size_t capacity) {{ return vlad_host_copy_error(text, capacity); }}",
        f"void {prefix}_set_threads(int count) {{ vlad_host_set_threads(count); }}",
        f"void {prefix}_release(void) {{ vlad_host_release(); }}",
    ]
    return "\n".join([*lines, ""])


def _parameters(export: Export) -> list[list[_Parameter]]:
    """The parameters of each input, and then those of each output."""
    taken: set[str] = set()

    def named(parameter: _Parameter) -> _Parameter:
        name = parameter.name
        # Capitals are the likeliest to be a macro of the caller's.
        while name in taken or name in _RESERVED or (name.isupper() and not name.endswith("_")):
            name += "_"
        taken.add(name)
        return parameter._replace(name=name)

    groups = [*map(_for_input, export.inputs), *map(_for_output, export.outputs)]
    return [[named(parameter) for parameter in group] for group in groups]


def _for_input(part: Part) -> list[_Parameter]:
    name = c.identifier(part.name)
    name = name if name[:1].isalpha() else f"x{name}"
    if part.form == "array":
        axes = _AXES.get(part.size) or [f"length_{axis}" for axis in range(1, part.size + 1)]
        return [_Parameter("const double *", name), *[_Parameter("size_t ", f"{name}_{axis}") for axis in axes]]
    return [_Parameter("double ", name) if part.form == "real" else _Parameter("const double ", name, f"[{part.size}]")]


def _for_output(part: Part) -> list[_Parameter]:
    name = c.identifier(part.name)
    if part.form in ("real", "truth"):
        return [_Parameter("double *" if part.form == "real" else "int *", name)]
    shape = _Parameter("size_t ", f"{name}_shape", f"[{_rank(part)}]")
    return [_Parameter("double *", name), _Parameter("size_t ", f"{name}_capacity"), shape]


def _rank(output: Part) -> int:
    return output.size if output.form == "array" else 1


def _declaration(prefix: str, export: Export) -> str:
    head = f"int {function_name(prefix, export.name)}("
    groups = [", ".join(map("".join, group)) for group in _parameters(export)] or ["void"]
    between = ", " if len(head + ", ".join(groups)) < 118 else ",\n" + " " * len(head)
    return f"{c.comment(f'{export.name}, for an argument like {export.example}')}\n{head}{between.join(groups)});"


def _definition(prefix: str, export: Export) -> str:
    """Parameters are numbered here, so that none can hide a name of the host's."""
    declared: list[str] = []
    inputs, outputs = [], []
    for index, (part, group) in enumerate(zip([*export.inputs, *export.outputs], _parameters(export), strict=True)):
        first, *others = names = [f"p{len(declared) + place}" for place in range(len(group))]
        declared += [f"{p.type}{name}{p.suffix}" for p, name in zip(group, names, strict=True)]
        label = c.string(group[0].name)
        if index >= len(export.inputs):
            room = others or ["1", "NULL"]
            outputs.append(c.braced([label, c.string(part.path), part.form.upper(), _rank(part), first, *room]))
        elif part.form == "array":
            inputs.append(c.braced([label, first, 0, part.size, f"(const size_t[]){c.braced(others)}"]))
        else:
            inputs.append(c.braced([label, f"&{first}" if part.form == "real" else first, part.size, 0, "NULL"]))
    lists = f"(const Input[]){c.braced([*inputs, '{0}'])}, (const Output[]){c.braced([*outputs, '{0}'])}"
    head = f"int {function_name(prefix, export.name)}({', '.join(declared) or 'void'})"
    return f"{head} {{ return vlad_host_call({export.unit}, {lists}); }}"
