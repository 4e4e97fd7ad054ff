"""Whether the text so far is a whole entry.

The reader cannot say: it stops at the first bad token, which may be lines before the end of its form, and it
would read a long form again for each line. This follows only the brackets, a line at a time.
"""

from __future__ import annotations

import re

from vlad.syntax.toplevel import ARROW

_TOKEN = re.compile(r"""#\||#;|#\(|[()\[\]"']|;.*|[^\s()\[\]";]+""")
_REST_OF_STRING = re.compile(r'(?:[^"\\]|\\.)*+"')
_COMMENT_MARK = re.compile(r"#\||\|#")
_WANTING_A_DATUM = ("'", "#;", ARROW)


class Balance:
    def __init__(self, text: str = "") -> None:
        self._open_columns: list[int] = []
        self._in_string = False
        self._comment_depth = 0
        self._wants_datum = False
        self._overclosed = False
        for line in text.split("\n"):
            self.add_line(line)

    @property
    def is_whole(self) -> bool:
        """Also after a bracket that closes nothing, since no more text could mend that."""
        unfinished = self._open_columns or self._in_string or self._comment_depth or self._wants_datum
        return self._overclosed or not unfinished

    @property
    def indentation(self) -> int:
        """For the next line."""
        return self._open_columns[-1] + 2 if self._open_columns and not self._in_string else 0

    def add_line(self, line: str) -> None:
        position = 0
        while found := self._next_mark(line, position):
            position = found.end()
            if self._in_string:
                self._in_string = False
            elif self._comment_depth or found[0] == "#|":
                self._comment_depth += 1 if found[0] == "#|" else -1
            elif found[0][0] != ";":
                self._take(found[0], found.start())

    def _next_mark(self, line: str, position: int) -> re.Match[str] | None:
        if self._in_string:
            return _REST_OF_STRING.match(line, position)
        return (_COMMENT_MARK if self._comment_depth else _TOKEN).search(line, position)

    def _take(self, token: str, column: int) -> None:
        self._wants_datum = token in _WANTING_A_DATUM
        self._in_string = token == '"'
        if token in ("(", "[", "#("):
            self._open_columns.append(column)
        elif token in (")", "]") and self._open_columns:
            self._open_columns.pop()
        elif token in (")", "]"):
            self._overclosed = True
