"""The two limits on packing, which turn a miscounted call into an error where it would have given a number.

    (* w h)                     by name, arithmetic takes each operand as written, so h may not be (3 . 4)
    (weighted 2 (list 1 2 3))   with too few arguments, a last one that is a proper list is not spread

Both are rules of a call as it is written. What a primitive passes to a procedure is packed freely. So is what the
library passes to its own procedures, since a miscount there is not the user's to make.
"""

from __future__ import annotations

from vlad.primitives.procedures import takes_as_written
from vlad.syntax.core import Call, Global, Lambda
from vlad.syntax.data import list_length
from vlad.values import messages
from vlad.values.environment import Definition
from vlad.values.messages import Fault
from vlad.values.representation import FILLED, FORWARD, REVERSE, SourceCode, Value, primitive


def is_taken_as_written(call: Call, definition: Definition | None) -> bool:
    """`definition` is that of the callee's name, if it is a top-level one."""
    if definition is None or definition.listed is not None or not isinstance(call.callee, Global):
        return False
    return takes_as_written(call.callee.name, len(call.arguments)) and definition.value is primitive(call.callee.name)


def parameters_of(procedure: Value) -> Lambda | None:
    """The lambda whose parameters get the arguments: that of `f`, for `(j* f)` and `(gradient f)` too."""
    while type(procedure) is list:
        code = procedure[0]
        if code in (FORWARD, REVERSE, FILLED):
            procedure = procedure[1]
        elif not isinstance(code, SourceCode):
            break
        elif code.source.passes_to is None:
            return code.source
        else:
            procedure = procedure[1 + code.source.captured.index(code.source.passes_to)]
    return None


def must_not_spread(code: Lambda, written: int, in_library: bool) -> bool:
    """Whether a list in last place is an error, in a call that writes so many arguments, two or more."""
    return code.count > written and not (in_library and code.span.source.library)


def refuse_spread_list(procedure: Value, written: int, last: Value, in_library: bool = False) -> None:
    code = parameters_of(procedure)
    if code and must_not_spread(code, written, in_library) and list_length(last):
        raise Fault(messages.list_not_spread(code.name, float(code.count), written, last))
