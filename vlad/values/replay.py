"""Lets `auto` abandon an expression and start it again, with each effect still happening once.

A program is a function of what it reads. So while the evaluator has its try, output is held back and input
is remembered. If the try is abandoned, the output is dropped, and the next run is given the same input.
A read does let out what was written before it, which may be a prompt, and a long try holds nothing back.
The next run skips the lines that are out.
"""

from __future__ import annotations

from vlad.values.consoles import Console


class Rehearsal:
    def __init__(self, console: Console) -> None:
        self._console = console
        self.begin()

    def begin(self) -> None:
        """A new expression."""
        self._tokens: list[str | None] = []
        self._lines_out = 0
        self.restart()

    def restart(self, final: bool = True, holding: bool = False) -> None:
        """The same expression, from its start. Unless this run is `final`, it too may be abandoned."""
        self._final = final
        self._holding = holding
        self._held: list[str] = []
        self._read = 0
        self._to_skip = self._lines_out

    def release(self) -> None:
        held, self._held = self._held, []
        self._lines_out += len(held)
        for line in held:
            self._console.write_line(line)

    def write_line(self, line: str) -> None:
        if self._to_skip:
            self._to_skip -= 1
        elif self._holding:
            self._held.append(line)
        else:
            self._lines_out += 1
            self._console.write_line(line)

    def read_token(self) -> str | None:
        self._read += 1
        if self._read <= len(self._tokens):
            return self._tokens[self._read - 1]
        self.release()
        token = self._console.read_token()
        if not self._final:
            self._tokens.append(token)
        return token
