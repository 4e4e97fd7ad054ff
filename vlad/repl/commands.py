"""An entry is forms to run, or else a command, which starts with a comma."""

from __future__ import annotations

import os
import re
import shutil
import textwrap
import time
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from vlad.driver.library import LIBRARIES
from vlad.driver.spelling import nearest
from vlad.manual.entries import comment_above, entries
from vlad.repl.session import Session
from vlad.syntax.reader import Syntax, read
from vlad.syntax.source import Source, Span, VladError
from vlad.syntax.toplevel import Define, Expression

_COMMAND = re.compile(r"\s*(,[^\s(\[\"';]*)")
_WIDEST_HELP = 100
_MOST_LINES_OF_A_DEFINE = 12


class Quit(Exception):
    pass


class Request(NamedTuple):
    """One use of a command. `word` is where its name is written."""

    session: Session
    name: str
    word: Span

    def text(self) -> str:
        return self.word.source.text[self.word.end :].strip()

    def forms(self) -> list[Syntax]:
        return read(self.word.source, self.word.end)

    def say(self, line: str) -> None:
        self.session.console.write_line(line)

    def misuse(self) -> VladError:
        return VladError(f"{self.name} is written {self.name} {COMMANDS[self.name].operands}".rstrip(), self.word)


class Command(NamedTuple):
    """One that does not take `code` ends with its line, whatever brackets are in it."""

    operands: str
    summary: str
    perform: Callable[[Request], None]
    code: bool = False


def obey(session: Session, entry: Source) -> None:
    found = _COMMAND.match(entry.text)
    if found is None:
        session.run(read(entry), entry)
        return
    name, word = found[1], Span(entry, *found.span(1))
    if name not in COMMANDS:
        starting = [other for other in COMMANDS if len(name) > 1 and other.startswith(name)]
        if len(starting) != 1:
            near = nearest(name, COMMANDS)
            advice = f"did you mean {near}?" if near else f"there are {' '.join(COMMANDS)}"
            raise VladError(f"{name} is not a command; {advice}", word)
        (name,) = starting
    COMMANDS[name].perform(Request(session, name, word))


def ends_with_its_line(text: str) -> bool:
    found = _COMMAND.match(text)
    return found is not None and not any(name.startswith(found[1]) and it.code for name, it in COMMANDS.items())


def _help(request: Request) -> None:
    name = request.text()
    if not name:
        for name in COMMANDS:
            request.say(_help_on_command(name))
        request.say("Tab completes a name. Alt-Enter starts a new line. Ctrl-C stops what is running.")
    elif define := request.session.defines.get(name):
        request.say(_wrapped(comment_above(define)) or _start_of(define))
        request.say(f"[defined at {define}]")
    elif entry := entries().get(name):
        request.say(_wrapped(entry.text))
        request.say(f"[{entry.kind}: {entry.topic}]")
    elif (command := "," + name.removeprefix(",")) in COMMANDS:
        request.say(_help_on_command(command))
    elif name in LIBRARIES:
        topic = f'(include "{name}")'
        names = [entry.name for entry in entries().values() if entry.topic == topic]
        request.say(_wrapped(f"{topic} defines {', '.join(names)}."))
    else:
        near = nearest(name, request.session.defines, entries())
        raise VladError(f"{name} is not defined" + (f"; did you mean {near}?" if near else ""), request.word)


def _help_on_command(name: str) -> str:
    return f"{name + ' ' + COMMANDS[name].operands:30}{COMMANDS[name].summary}"


def _wrapped(text: str) -> str:
    return textwrap.fill(text, min(shutil.get_terminal_size().columns, _WIDEST_HELP), break_on_hyphens=False)


def _start_of(define: Span) -> str:
    lines = define.source.text[define.start : define.end].split("\n")
    return "\n".join(lines if len(lines) <= _MOST_LINES_OF_A_DEFINE else [*lines[:_MOST_LINES_OF_A_DEFINE], "  ..."])


def _time(request: Request) -> None:
    if not (forms := request.forms()):
        raise request.misuse()
    now = request.session.program.engine.timings
    before, start = replace(now), time.perf_counter()
    request.session.run(forms, request.word.source)
    report = f"; {_duration(time.perf_counter() - start)} in all: {_duration(now.run_s - before.run_s)} to "
    if now.compile_s == before.compile_s:
        request.say(report + "evaluate")
    else:
        work = "load from the cache" if now.cache_hits > before.cache_hits else "compile"
        run = "evaluate" if now.evaluated > before.evaluated and now.compiled == before.compiled else "run"
        request.say(f"{report}{run}, {_duration(now.compile_s - before.compile_s)} to {work}")


def _duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.999 else f"{seconds:.2f} s"


def _explain(request: Request) -> None:
    from vlad.driver.explanation import STAGES, explanation

    program, written, stage = request.session.program, request.forms(), None
    if written and written[0].name == "--emit":
        if len(written) < 2 or (stage := written[1].name) not in STAGES:
            raise VladError(f"--emit needs one of {', '.join(STAGES)}", written[0].span)
        written = written[2:]
    if not written:
        raise request.misuse()
    for form in program.loader.copy().expand(written, request.word.source):
        if isinstance(form, Define | Expression):
            for text in explanation(form, program, stage) or [f"{form.span}: nothing is compiled until it is called"]:
                request.say(text)


def _load(request: Request) -> None:
    if not (written := request.text()):
        raise request.misuse()
    path = _path(written)
    if not os.path.isfile(path) and os.path.isfile(path + ".vlad"):
        path += ".vlad"
    try:
        request.session.load(path)
    except OSError as error:
        if error.filename != path:
            raise
        raise VladError(f"cannot read {path}: {error.strerror}", request.word) from None


def _plot(request: Request) -> None:
    from vlad.repl import braille, figure
    from vlad.repl.sampling import sample

    written = request.forms()
    if len(written) not in (3, 4):
        raise request.misuse()
    function, start, end, *file = written
    title = " ".join(_as_written(function).split())
    if file:
        path = _path(_as_written(file[0]))
        figure.require_drawable(path, file[0].span)
        curves = sample(request.session.program, function, start, end, figure.SAMPLES)
        figure.save(curves, title, path, file[0].span)
    else:
        columns, rows = shutil.get_terminal_size()
        curves = sample(request.session.program, function, start, end, braille.samples_for(columns))
        request.say("\n".join(braille.draw(curves, title, rows)))


def _quit(request: Request) -> None:
    raise Quit


def _as_written(syntax: Syntax) -> str:
    return syntax.source.text[syntax.start : syntax.end]


def _path(written: str) -> str:
    return os.path.expanduser(written[1:-1] if len(written) > 1 and written[0] == written[-1] == '"' else written)


COMMANDS = {
    ",help": Command("[NAME]", "say what a name means", _help),
    ",time": Command("EXPR", "run it, and say how long that took", _time, code=True),
    ",explain": Command("[--emit STAGE] EXPR", "say how it compiles, without running it", _explain, code=True),
    ",load": Command("FILE", "run a file, afresh each time", _load),
    ",plot": Command("F FROM TO [FILE]", "draw F and its derivative", _plot, code=True),
    ",quit": Command("", "leave, as Ctrl-D does", _quit),
}
