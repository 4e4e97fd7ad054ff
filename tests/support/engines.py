"""Runs VLAD text in this process, under one engine."""

import pytest

from vlad.driver.program import Program
from vlad.driver.tiering import Settings
from vlad.syntax.data import NIL, VOID
from vlad.syntax.source import Source, VladError
from vlad.values.consoles import MemoryConsole
from vlad.values.printer import show

ENGINES = ["eval", "native"]


def run_text(text, engine="eval", inputs="", console=None, **options):
    """The value of the last form of `text`, run as a program of its own."""
    program = Program(console or MemoryConsole(inputs.split()), Settings(engine=engine, **options))
    value = VOID
    for form in program.loader.load(Source("<text>", text)):
        value = program.perform(form)
    return value


def to_python(value):
    """A proper list becomes a Python list, all the way down; any other pair stays a tuple."""
    items = []
    while isinstance(value, tuple):
        items.append(to_python(value[0]))
        value = value[1]
    if value is NIL:
        return items
    return (*items, value) if items else value


class InProcess:
    """Runs text under one engine. Calling it gives the last value, as `to_python` makes it."""

    def __init__(self, engine):
        self.engine = engine

    def __call__(self, text, **options):
        return to_python(run_text(text, self.engine, **options))

    def shown(self, text, **options):
        return show(run_text(text, self.engine, **options))

    def printed(self, text, inputs=""):
        console = MemoryConsole(inputs.split())
        run_text(text, self.engine, console=console)
        return console.lines

    def error(self, text, **options):
        with pytest.raises(VladError) as caught:
            run_text(text, self.engine, **options)
        return caught.value
