"""Every kind of run-time error, with its fields and its words. Both engines use them, so an error reads the same.

A message depends only on static facts about the failing site, and on values as the untransformed program
sees them. Arguments are packed, so a wrong count often shows only later, as an improper pair (too many) or
as () (too few) where something else was wanted. Such a message says so, and names the `owner`.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Final

from vlad.primitives.procedures import COMPARISONS, NUMERICS
from vlad.recursion import UNLIMITED, with_limit
from vlad.syntax.core import Call, Global, Lambda, LiteralPattern, PairPattern, Pattern, RecordPattern
from vlad.syntax.data import MOST_AXES, NIL, fits_literal, is_array, list_length, spread
from vlad.syntax.failures import Failure, FailureKind, Fields
from vlad.syntax.source import NumericalError, Span, VladError
from vlad.values.printer import show, show_briefly, show_name
from vlad.values.records import Record
from vlad.values.representation import Value

_USER_VALUE_WIDTH: Final = 400
_MOST_SPANS: Final = 10_000
_MOST_NAMES: Final = 60

# What `wrong_type` calls the name of a field.
FIELD_NAME: Final = "symbol or a string"


class Fault(Exception):
    """A failure on its way out of an engine, which will find its position."""

    def __init__(self, failure: Failure) -> None:
        self.failure = failure


class _AboutArguments(FailureKind[Fields]):
    """A kind that is `about_arguments` whatever its fields."""


class _Numerical(FailureKind[Fields]):
    """A kind of numerical failure."""


def is_numerical(kind: object) -> bool:
    """Whether `attempt` catches a failure of this kind."""
    return isinstance(kind, _Numerical)


def located(message: str | Failure, places: Iterable[Span]) -> VladError:
    """The error at the first of the places, which the others led to."""
    spans = tuple(islice(places, _MOST_SPANS))
    numerical = isinstance(message, Failure) and is_numerical(message.kind)
    return (NumericalError if numerical else VladError)(message, spans[0] if spans else None, spans[1:])


def owner_of(call: Call) -> str:
    """The owner for a primitive's message: only a call by name, in the user's text, has one."""
    return call.owner if isinstance(call.callee, Global) and not call.span.source.library else ""


def about_arguments(failure: Failure) -> bool:
    """Whether a pending call with the wrong number of arguments may be to blame. `host/faults.h` decides likewise."""
    kind, fields = failure
    if kind in (pattern_mismatch, not_a_procedure):
        return _may_be_miscounted(fields["value"])
    if kind is unlike_shapes:
        return fields["who"] in ("bundle", "plus", "backpropagator")
    return isinstance(kind, _AboutArguments)


def bad_operands(name: str, argument: Value, owner: str = "") -> Failure | None:
    """What is wrong with the packed argument of a numeric primitive or a comparison, if anything is."""
    primitive = NUMERICS.get(name) or COMPARISONS[name]
    operands = spread(argument)
    if len(operands) < primitive.fewest or len(operands) > (primitive.most or len(operands)):
        return wrong_arguments(name, primitive.fewest, primitive.most, argument, owner)
    for position, operand in enumerate(operands, 1):
        if operand is NIL and position == len(operands):
            return operands_end_in_nil(name, argument, owner)
        if type(operand) is not float and not (name in NUMERICS and is_array(operand)):
            return wrong_type(name, "real", operand, owner)
    return None


@_AboutArguments
def operands_end_in_nil(name: str, argument: Value, owner: str) -> str:
    # (+ 1 2 '()) and (+ (list 1 2)) pack alike.
    given = f"() as the last, or the list {show_briefly(argument)}"
    return f"{name} needs reals as its arguments, but got {given}{_hint(NIL, owner)}"


@_AboutArguments
def wrong_type(who: str, wanted: str, value: Value, owner: str = "") -> str:
    return f"{who} needs a {wanted} as an argument, but got {show_briefly(value)}{_hint(value, owner)}"


@_AboutArguments
def wrong_arguments(who: str, fewest: int, most: int | None, argument: Value, owner: str = "") -> str:
    """For a primitive, whose packed `argument` is a run of the wrong length."""
    if most == 1 and list_length(argument):
        return f"{who} takes 1 argument, a real, but got the list {show_briefly(argument)}"
    where = f" (in {owner})" if owner else ""
    return f"{who} takes {arguments_wanted(who, fewest, most)}, but got {_given(argument)}{where}"


def arguments_wanted(who: str, fewest: int, most: int | None) -> str:
    noun = "real argument" if who in NUMERICS or who in COMPARISONS else "argument"
    if most is None:
        return f"at least {_arguments(fewest, noun)}"
    return _arguments(most, noun) if fewest == most else f"{fewest} or {_arguments(most, noun)}"


@_AboutArguments
def wrong_written_count(name: str, counts: Sequence[int], given: int) -> str:
    wanted = " or ".join([*map(str, counts[:-1]), _arguments(counts[-1])])
    return f"{name} takes {wanted}, but got {given}"


@_AboutArguments
def list_not_spread(name: str, count: float, given: int, last: Value) -> str:
    return f"{name} takes {show(count)} arguments, but got {given}; the list {show_briefly(last)} counts as one"


@_AboutArguments
def parameter_mismatch(code: Lambda, argument: Value) -> str:
    pattern, value = code.parameter, argument
    for position in range(1, code.count + 1):
        parameter, given = pattern, value
        if position < code.count:
            if type(value) is not tuple:
                break
            assert isinstance(pattern, PairPattern)
            parameter, pattern, (given, value) = pattern.car, pattern.cdr, value
        if (misfit := _misfit(parameter, given)) is not None:
            wanted, part = misfit
            place = "its argument" if code.count == 1 else f"argument {position}"
            if part is given:
                return f"{code.name} needs {wanted} as {place}, but got {show_briefly(given)}"
            return f"{code.name} needs {wanted} where {place}, {show_briefly(given)}, has {show_briefly(part)}"
    return f"{code.name} takes {_arguments(code.count)}, but got {_given(argument)}"


@FailureKind
def pattern_mismatch(pattern: Pattern, value: Value) -> str:
    wanted, part = _misfit(pattern, value) or ("another value", value)
    if part is value:
        return f"this pattern needs {wanted}, but got {show_briefly(value)}{_hint(value, '')}"
    return f"this pattern needs {wanted} where {show_briefly(value)} has {show_briefly(part)}{_hint(value, '')}"


@FailureKind
def no_field(who: str, name: str, names: Sequence[str]) -> str:
    return f"{who} needs a record with the field {show_name(name)}, but this one has {_names(names)}"


@FailureKind
def not_a_procedure(value: Value) -> str:
    return f"only a procedure can be called, but this is {show_briefly(value)}{_hint(value, '')}"


@FailureKind
def unbound(name: str) -> str:
    return f"{name} is not defined"


@FailureKind
def unlike_shapes(who: str, x: Value, y: Value) -> str:
    """`who` is "bundle", "plus", an operator that takes a point and a direction or, with the result and the
    sensitivity offered for it, "backpropagator"."""
    where = _where_they_differ(x, y)
    if who in ("bundle", "plus"):
        return f"{who} needs two arguments of one shape, but got {show_briefly(x)} and {show_briefly(y)}{where}"
    if who != "backpropagator":
        return f"{who} needs a direction in the shape of the point {show_briefly(x)}, but got {show_briefly(y)}{where}"
    return f"a {who} needs an argument in the shape of the result {show_briefly(x)}, but got {show_briefly(y)}{where}"


@_AboutArguments
def not_a_bundle(who: str, value: Value) -> str:
    """`who` is "primal", "tangent" or the name of a forward-transformed procedure; `value` its whole argument."""
    subject = who if who in ("primal", "tangent") else f"the forward transform of {who}"
    return f"{subject} needs a bundle as its argument, but got {show_briefly(value)}"


@_AboutArguments
def not_reversed(who: str, value: Value) -> str:
    """`who` is "*j-inverse" or the name of a reverse-transformed procedure; `value` its whole argument."""
    subject = who if who == "*j-inverse" else f"the reverse transform of {who}"
    return f"{subject} needs each procedure in its argument transformed by *j, but got {show_briefly(value)}"


@FailureKind
def foreign_call() -> str:
    return "this backpropagator was made by compiled code, so the evaluator cannot call it; use --engine eval"


@FailureKind
def user_error(values: Sequence[Value]) -> str:
    return " ".join([value if type(value) is str else show_briefly(value, _USER_VALUE_WIDTH) for value in values])


@FailureKind
def unlike_structures(values: Sequence[Value]) -> str:
    """The values are two structures, and then the words, as for `user_error`."""
    return user_error.wording(values[2:]) + _where_they_differ(*values[:2])


bad_argument: Final = _AboutArguments(user_error.wording)
not_a_list: Final = _AboutArguments(user_error.wording)  # its values are the procedure's name, words, and what it found
numerical: Final = _Numerical(user_error.wording)

# The kinds whose words are given by the code that raises them, as the prelude does with (%raise 'kind x ...).
RAISED: Final[dict[str, FailureKind[[Sequence[Value]]]]] = {
    "error": user_error,
    "bad-argument": bad_argument,
    "not-a-list": not_a_list,
    "numerical": numerical,
    "unlike-shapes": unlike_structures,
}


@FailureKind
def too_deep(max_depth: int) -> str:
    return f"the depth of pending calls passed {max_depth}; if this recursion does end, raise --max-depth"


@FailureKind
def out_of_memory(limit: int) -> str:
    scale = min(max(limit.bit_length() - 1, 0) // 10, 4)
    return memory_exceeded(f"{limit / 1024**scale:.4g}{('', 'K', 'M', 'G', 'T')[scale]}")


def memory_exceeded(size: str) -> str:
    return f"arrays and saved values need more memory than the limit of {size}; if there is more, raise --max-memory"


@FailureKind
def bad_index(name: str, index: Value, bound: float) -> str:
    return f"{name} needs a whole index from 0 to below {show(bound)}, but got {show_briefly(index)}"


@FailureKind
def bad_item(name: str, item: Value) -> str:
    return f"{name} needs each item to be a real or an array, but got {show_briefly(item)}"


@FailureKind
def unlike_items(name: str, first_shape: Value, other_shape: Value) -> str:
    return f"{name} needs items of one shape, but got the shapes {show(first_shape)} and {show(other_shape)}"


@FailureKind
def no_broadcast(shape_a: Value, shape_b: Value) -> str:
    return f"arithmetic needs arrays whose shapes broadcast, but got the shapes {show(shape_a)} and {show(shape_b)}"


@FailureKind
def too_many_axes(count: int) -> str:
    return f"an array has at most {MOST_AXES} axes, but this shape has {count}"


@FailureKind
def bad_real(token: str) -> str:
    return f"read-real needs a real, but the input has {show_briefly(token)}"


@FailureKind
def read_in_a_rule() -> str:
    return "read-real cannot be called by a derivative rule, nor by a procedure that one runs again"


@FailureKind
def changed_file_in_a_rule(path: str) -> str:
    return f"{path} has changed, so it cannot be read by a derivative rule, nor by a procedure that is run again"


@FailureKind
def rule_needs_itself() -> str:
    return "a derivative rule needs itself, as when it passes a tangent to its own procedure"


@FailureKind
def end_of_input() -> str:
    return "read-real needs a real, but reached the end of input"


@FailureKind
def verbatim(text: str) -> str:
    """For what has its words before it is met, such as a `cond` that takes no clause."""
    return text


def _arguments(count: int, noun: str = "argument") -> str:
    return f"{count or 'no'} {noun}{'s' * (count != 1)}"


def _names(names: Sequence[str]) -> str:
    shown = " ".join(map(show_name, names[:_MOST_NAMES])) + " ..." * (len(names) > _MOST_NAMES)
    return f"the field{'s' * (len(names) > 1)} {shown}" if names else "no fields"


def _where_they_differ(x: Value, y: Value) -> str:
    from vlad.values.shape_diff import first_difference

    difference = with_limit(UNLIMITED, lambda: first_difference(x, y))
    return f"; {difference}" if difference else ""


def _given(argument: Value) -> str:
    return "none" if argument is NIL else f"{len(spread(argument))}: {show_briefly(argument)}"


def _may_be_miscounted(value: Value) -> bool:
    return value is NIL or (type(value) is tuple and not list_length(value))


def _hint(value: Value, owner: str) -> str:
    if not _may_be_miscounted(value):
        return ""
    return f"; was {owner or 'a procedure'} given too {'few' if value is NIL else 'many'} arguments?"


def _misfit(pattern: Pattern, value: Value) -> tuple[str, Value] | None:
    """The first part of `value` that does not fit, after what was wanted there."""
    pending = [(pattern, value)]
    while pending:
        pattern, value = pending.pop()
        if isinstance(pattern, PairPattern):
            if type(value) is not tuple:
                return "a pair", value
            pending += ((pattern.cdr, value[1]), (pattern.car, value[0]))
        elif isinstance(pattern, RecordPattern):
            if type(value) is not Record:
                return "a record", value
            fields = value.as_dict()
            if missing := [name for name in pattern.names if name not in fields]:
                return f"a record with the field {show_name(missing[0])}", value
            pending += reversed(list(zip(pattern.patterns, [fields[name] for name in pattern.names], strict=True)))
        elif isinstance(pattern, LiteralPattern) and not fits_literal(pattern.value, value):
            return "the end of a list" if pattern.value is NIL else show(pattern.value), value
    return None
