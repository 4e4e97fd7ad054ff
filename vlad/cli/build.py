"""`vlad build`."""

from __future__ import annotations

import argparse
import os
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from vlad.cli import options
from vlad.cli.errors import UsageError
from vlad.driver.loader import Form, Loader
from vlad.driver.program import Program
from vlad.driver.report import complain
from vlad.driver.tiering import Settings
from vlad.ir.actions import Action
from vlad.ir.target import Target
from vlad.native.processors import processors
from vlad.recursion import UNLIMITED, with_limit
from vlad.standalone import c_source, interface, toolchain
from vlad.standalone.exports import export
from vlad.standalone.forms import compile_forms
from vlad.standalone.units import Units
from vlad.syntax.core import Expr
from vlad.syntax.toplevel import Define, Expression, expression
from vlad.values.consoles import StreamConsole
from vlad.values.csv.reading import files_read


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_program_arguments(parser)
    options.add_include_option(parser)
    parser.add_argument("-o", dest="output", required=True, metavar="OUT", help="the file to make")
    parser.add_argument("--print-values", action="store_true", help="also print the value of each top-level expression")
    parser.add_argument(
        "--cpu", choices=processors(), default="native", help="the processor to build for (default: this machine's)"
    )
    parser.add_argument("--lapack", action="store_true", help="link the system's BLAS and LAPACK, for large matrices")
    options.add_limit_options(parser)
    library = parser.add_argument_group("C libraries")
    library.add_argument("--shared", action="store_true", help="make a C library, and its header beside it")
    library.add_argument("--export", action="append", default=[], metavar="NAME", help="a procedure to call from C")
    library.add_argument(
        "--example",
        action="append",
        default=[],
        metavar="NAME=EXPR",
        help="an argument with the structure that NAME gets, several as (cons* a b ...) (default: reals)",
    )
    library.add_argument("--prefix", help="what the C names start with (default: model, for libmodel.so)")


def execute(arguments: argparse.Namespace) -> int:
    if arguments.shared and (arguments.print_values or not arguments.export):
        raise UsageError("--shared needs at least one --export NAME, and takes no --print-values")
    if not arguments.shared and (arguments.export or arguments.example or arguments.prefix is not None):
        raise UsageError("--export, --example and --prefix are for a library, so they need --shared")
    settings = Settings(
        max_depth=arguments.max_depth,
        max_memory=arguments.max_memory,
        threads=arguments.threads,
        fast_math=arguments.fast_math,
    )
    with files_read() as tables:
        units = (_build_library if arguments.shared else _build_executable)(arguments, settings, tables)
    for warning in units.warnings:
        complain(f"vlad build: warning: {warning}")
    for path in tables:
        complain(f"vlad build: note: {path} was read when building; its numbers are now part of {arguments.output}")
    return 0


def _build_executable(arguments: argparse.Namespace, settings: Settings, tables: Iterable[str]) -> Units:
    loader = Loader(arguments.include_folders)
    forms = options.load_program(arguments, loader)
    output = _writable(arguments.output, forms)
    compiler = toolchain.find_compiler()
    units = compile_forms(forms, loader.defined, settings, _target(arguments), arguments.print_values)
    units.snapshots.refuse_written(tables)
    toolchain.link(compiler, units, settings, output)
    actions = {e.action for unit in units.linked for version in unit.versions for e in version.executable.effects}
    if not arguments.print_values and actions.isdisjoint({Action.WRITE, Action.PRINT, Action.WRITE_CSV}):
        units.warnings["the program writes nothing; --print-values would print its top-level values"] = None
    return units


def _build_library(arguments: argparse.Namespace, settings: Settings, tables: Iterable[str]) -> Units:
    # What a define reads when building could be mistaken for what the library will read, so there is no input.
    program = Program(StreamConsole(sys.stdout, None), settings, arguments.include_folders)
    forms = options.load_program(arguments, program.loader)
    output = _writable(arguments.output, forms)
    header = _header_beside(output, forms)
    names = list(dict.fromkeys(arguments.export))
    prefix = _prefix(arguments.prefix, output)
    _refuse_clashes(prefix, names)
    examples = dict([_example(text, names) for text in arguments.example])
    compiler = toolchain.find_compiler()

    for form in forms:
        if not isinstance(form, Expression):
            program.perform(form)
    places = {form.name: form.span for form in forms if isinstance(form, Define)}
    units = Units(program.environment, _target(arguments), settings.fast_math, program.adviser())
    exports = with_limit(
        UNLIMITED, lambda: [export(program, units, name, places.get(name), examples.get(name)) for name in names]
    )
    units.snapshots.refuse_written(tables)
    toolchain.link(compiler, units, settings, output, interface.functions(prefix, exports))
    with toolchain.replacing(header) as partial:
        partial.write_text(interface.header(prefix, exports), encoding="utf-8")
    return units


def _target(arguments: argparse.Namespace) -> Target:
    return processors()[arguments.cpu]._replace(library=arguments.lapack)


def _writable(name: str, forms: Sequence[Form]) -> Path:
    path = Path(name)
    if name.endswith(os.sep) or (path.exists() and not path.is_file()):
        raise UsageError(f"cannot write {name}: it is a folder or a device, and not a plain file")
    if not path.parent.is_dir():
        raise UsageError(f"cannot write {name}: there is no folder {path.parent}")
    sources = {os.path.realpath(form.span.source.name) for form in forms}
    if path.suffix == ".vlad" or os.path.realpath(path) in sources:
        raise UsageError(f"cannot write {name}: that is the name of source text")
    return path


def _header_beside(library: Path, forms: Sequence[Form]) -> Path:
    name = re.sub(r"\.so(\.[0-9]+)*$", "", library.name) + ".h"
    header = _writable(str(library.with_name(name)), forms)
    if header.exists() and not header.read_bytes().startswith(interface.BANNER.encode()):
        raise UsageError(f"cannot write {header}: it is there already, and vlad build did not write it")
    return header


def _prefix(given: str | None, library: Path) -> str:
    stem = library.name.partition(".")[0]
    prefix = c_source.identifier(stem.removeprefix("lib") or stem) if given is None else given
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", prefix):
        raise UsageError(f"C names cannot start with {prefix!r}; give --prefix a letter, then letters, digits or _")
    return prefix


def _refuse_clashes(prefix: str, names: Sequence[str]) -> None:
    """Fortran does not tell capitals from small letters."""
    owners = {interface.function_name(prefix, own).lower(): "the library's own" for own in interface.OWN_FUNCTIONS}
    for name in names:
        function = interface.function_name(prefix, name)
        if function.endswith("_"):
            raise UsageError(f"cannot export {name}: C needs a letter or digit in a name; define another name for it")
        if (owner := owners.get(function.lower())) is not None:
            raise UsageError(f"cannot export {name}: the C name {function} is {owner}; define another name for it")
        owners[function.lower()] = f"that of {name}"


def _example(text: str, names: Sequence[str]) -> tuple[str, Expr]:
    """A name may have = in it."""
    name = max([name for name in names if text.startswith(f"{name}=")], key=len, default=None)
    if name is None:
        raise UsageError(f"--example needs NAME=EXPR, with the name of an --export, but got {text!r}")
    return name, expression(text[len(name) + 1 :], "--example")
