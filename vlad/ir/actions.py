"""What compiled code may ask of its host, which is Python or, in a built program, C."""

from __future__ import annotations

from enum import Enum
from typing import Any, NamedTuple

from vlad.values.messages import RAISED, is_numerical


class Action(Enum):
    """The value is the word in printed IR. Each comment gives the arguments of such an effect."""

    DEOPTIMISE = "deoptimise"  # the assumption that does not hold
    WRITE = "write"  # a value
    PRINT = "print"  # a list of values
    READ = "read"  # none
    SEEK = "seek"  # none. It takes a place in the input to go back to, or -1 to stay, and gives the place before
    TABLE = "table"  # the path of a CSV file, and a column
    FIELDS = "fields"  # a path, and the schemas that the code takes. It gives a row for each column, and which it found
    WRITE_CSV = "write_csv"  # a path, and a table as `%write-csv` takes it
    ERROR = "error"  # a key of `messages.RAISED`, and the list of values that make up the message
    FAIL = "fail"  # a function of `values.messages`, and its arguments


class Site(NamedTuple):
    """One effect in the code. Among `arguments`, a shape stands for a value that run time supplies."""

    action: Action
    arguments: tuple[Any, ...]

    @property
    def fatal(self) -> bool:
        """Whether the run ends here."""
        return self.action in (Action.DEOPTIMISE, Action.ERROR, Action.FAIL)

    @property
    def numerical(self) -> bool:
        """Whether it is a numerical failure, which ends the run only if no attempt is pending."""
        if self.action is Action.ERROR:
            return is_numerical(RAISED[self.arguments[0]])
        return self.action is Action.FAIL and is_numerical(self.arguments[0])
