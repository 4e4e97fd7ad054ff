"""The constant data that tells the C host about a compiled program. `host/program.h` has its types."""

from __future__ import annotations

from vlad.driver.advice import Blame
from vlad.driver.report import called_from, framing
from vlad.driver.tiering import Settings
from vlad.flow.derivatives import name_of
from vlad.flow.kinds import Family, Kind
from vlad.flow.shapes import leaf_types
from vlad.ir import nodes as ir
from vlad.native.host.unmarshal import Form, Layout
from vlad.standalone import c_source as c
from vlad.standalone.effects import Effects, around
from vlad.standalone.units import Unit, Units, Version
from vlad.syntax.data import Symbol
from vlad.syntax.source import Span
from vlad.values import messages
from vlad.values.csv.writing import text_cell
from vlad.values.printer import show, show_name

POOL_FILE = "pool.bin"

_TRANSFORMS = {Family.BUNDLE: "the forward transform of", Family.REVERSED: "the reverse transform of"}
# The assembler takes in a data set far faster than the compiler would.
_POOL = f"""__asm__(".pushsection .rodata\\nvlad_host_pool: .incbin \\"{POOL_FILE}\\"\\n.popsection");
extern const char vlad_host_pool[] __attribute__((visibility("hidden")));"""


def describe(units: Units, settings: Settings) -> str:
    """C that defines `vlad_host_program`. It recurses as deep as a shape nests."""
    return _Description(units).source(settings)


class _Description:
    def __init__(self, units: Units) -> None:
        self._units = units
        self._constants = c.Constants()
        self._effects = Effects(self._constants, units.kinds, self._layout)
        self._layouts: dict[int, str] = {}  # by id, since a layout may be vast as a tree
        self._places: dict[tuple[Span, str, Blame], str] = {}

    def source(self, settings: Settings) -> str:
        units, array = self._units, self._constants.array
        executables = {version.entry: version.executable for unit in units.linked for version in unit.versions}
        kinds = sorted(units.kinds.made.values(), key=lambda kind: kind.tag.value)
        program = c.fields(
            discrete=array("Kind", [self._kind(kind) for kind in kinds if kind.family is Family.DISCRETE]),
            continuous=array("Kind", [self._kind(kind) for kind in kinds if kind.family is not Family.DISCRETE]),
            units=array("Unit", map(self._unit, units.linked)),
            unit_count=len(units.linked),
            tables=array("Table", self._tables()),
            pool="vlad_host_pool",
            pool_bytes=len(units.pool.data),
            exchange_words=max([executable.exchange_words for executable in executables.values()], default=0),
            limits=c.braced([settings.max_depth, settings.max_memory or 0, settings.threads or 0]),
            suits_processor="suitable",
            too_deep=c.braced(map(c.text, around(messages.too_deep))),
            out_of_memory=c.braced(map(c.text, around(messages.memory_exceeded))),
            bad_real=c.braced(map(c.text, around(messages.bad_real))),
            end_of_input=c.text(str(messages.end_of_input())),
        )
        entries = [entry for entry, executable in executables.items() if executable.objects]
        checks = [f"__builtin_cpu_supports({c.string(feature)})" for feature in units.target.features]
        suitable = f"__builtin_cpu_init(), {' && '.join(checks)}" if checks else "true"
        lines = [
            '#include "program.h"',
            _POOL,
            *[f'Entry {entry} __attribute__((visibility("hidden")));' for entry in entries],
            f"static bool suitable(void) {{ return {suitable}; }}",
            *self._constants.definitions(),
            f"const Program vlad_host_program = {program};",
        ]
        return "\n".join([*lines, ""])

    def _kind(self, kind: Kind) -> str:
        facts: dict[str, object] = {"family": f"FAMILY_{kind.family.name}"}
        if kind.family is Family.ARRAY:
            facts["rank"] = kind.payload
        elif kind.family is Family.DISCRETE:
            facts["shown"] = c.text(show(kind.payload))
            if isinstance(kind.payload, str):
                facts["bare"] = c.text(kind.payload)
            if self._units.snapshots.written and isinstance(kind.payload, str | Symbol):
                facts["cell"] = c.text(text_cell(kind.payload if isinstance(kind.payload, str) else kind.payload.name))
        elif kind.is_procedure:
            facts["shown"] = c.text(f"#<procedure {name_of(kind)}>")
            facts["described"] = c.text(f"{_TRANSFORMS.get(kind.family, 'the procedure')} {name_of(kind)}")
        if kind.family is Family.CLOSURE:
            names = [c.text(f"the captured {variable.name}") for variable in kind.payload.captured]
            facts["steps"] = self._constants.array("Text", [*names, "{0}"])
        elif kind.family is Family.RECORD:
            names = [show_name(name) for name in kind.payload]
            facts["fields"] = self._constants.array("Text", [*map(c.text, names), "{0}"])
            facts["steps"] = self._constants.array("Text", [*[c.text(f"the field {n}") for n in names], "{0}"])
        return c.fields(**facts)

    def _tables(self) -> list[str]:
        return [
            c.braced([path.tag.value, column.tag.value, ref, len(lengths), c.braced(lengths), _text_if(problem)])
            for (path, column), (ref, lengths, problem) in self._units.snapshots.taken.items()
        ]

    def _unit(self, unit: Unit) -> str:
        versions = c.braced([*map(self._version, unit.versions), "NULL"])
        return c.braced([self._place(unit.span), versions, c.text(unit.stuck), int(unit.printed)])

    def _version(self, version: Version) -> str:
        executable, array = version.executable, self._constants.array
        traces = [
            array("const Place *", [*[self._place(span, version) for span in trace], "NULL"])
            for trace in executable.traces
        ]
        made = c.fields(
            entry=version.entry if executable.objects else "NULL",
            effects=array("Effect", [self._effects.initialiser(effect, version) for effect in executable.effects]),
            traces=array("const Place *const *", traces),
            result=self._layout(executable.result) if executable.result else "NULL",
            homes=array("int64_t", version.homes),
            flag=version.flag,
            keeps_heap=int(bool(version.homes and version.result and ir.REF in leaf_types(version.result))),
        )
        return self._constants.one("Version", made)

    def _place(self, span: Span, version: Version | None = None) -> str:
        advice, blame = (version.advice.get(span, ""), version.blames[span]) if version else ("", Blame())
        if (span, advice, blame) not in self._places:
            call = "" if span.source.library else f"\n{called_from(span)}"
            texts = map(c.text, [*framing(span), call, advice, blame.itself, blame.behind])
            self._places[span, advice, blame] = self._constants.one("Place", c.braced([*texts, blame.suspects]))
        return self._places[span, advice, blame]

    def _layout(self, layout: Layout) -> str:
        if id(layout) not in self._layouts:
            facts: dict[str, object] = {"form": layout.form.name, "width": layout.width}
            if layout.form is Form.CONSTANT:
                real = type(layout.content) is float
                facts["tag"] = "TAG_REAL" if real else "TAG_LENGTH"
                facts["constant"] = c.bits(layout.content) if real else layout.content
            elif layout.form is Form.NODE:
                facts["tag"] = layout.content
            elif layout.form in (Form.REAL, Form.LENGTH, Form.TAPE):
                facts |= {"form": "LEAF", "tag": f"TAG_{layout.form.name}"}
            facts["parts"] = self._constants.array("const Layout *", [self._layout(part) for part in layout.parts])
            self._layouts[id(layout)] = self._constants.one("Layout", c.fields(**facts))
        return self._layouts[id(layout)]


def _text_if(words: str | None) -> str:
    return "{0}" if words is None else c.text(words)
