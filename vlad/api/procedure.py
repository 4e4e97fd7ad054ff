"""A VLAD procedure as a Python callable."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy

from vlad.api import batches, locking, mistakes, pickling, warm_calls
from vlad.api.arguments import to_value
from vlad.api.results import NUMERIC, Converter, Sample
from vlad.api.session import CONSOLE, Session
from vlad.api.signatures import Callee, CapturedLists, Lists, Signature
from vlad.flow.places import Refusal
from vlad.flow.short_axes import LONGEST_SHORT
from vlad.recursion import deeply
from vlad.syntax.core import Lambda
from vlad.syntax.source import Obstacle, Span, VladError
from vlad.values import messages, reflect
from vlad.values.environment import Definition
from vlad.values.replay import Replay
from vlad.values.representation import Value, name_of

if TYPE_CHECKING:
    from vlad.api.compiled import Compiled
    from vlad.native.host.fast_call import FastCall

# Past either of these, short lists are boxed as long ones are, so that one compilation serves every length.
_MOST_UNROLLED_STRUCTURES = 4
_MOST_UNROLLED_LEAVES = 100

_NO_CALL_YET: tuple[Callable[[Any], Any], Callable[[Any], Any] | None] = (lambda arguments: None), None


def parameters(count: int) -> str:
    return " ".join([f"a{index}" for index in range(count)])


class Procedure:
    """A VLAD procedure, which compiles once for each structure of arguments. It is thread-safe, and pickles."""

    __name__: str

    def __init__(self, session: Session, definition: Definition, name: str, varies: bool) -> None:
        self.__name__ = name
        self._session = session
        self._definition = definition
        self._varies = varies
        self._callees: dict[int, Callee] = {}
        self._derived: dict[tuple[type, Any], Procedure] = {}
        self._unrolled: set[Hashable] = set()
        self._captured_lists: CapturedLists = {}
        self._maps = False  # whether `vmap` is among its operators
        # The fast path into the code of the last call, and the conversion of its result if that needs one.
        self._latest = _NO_CALL_YET

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        if keywords:
            raise VladError(f"{self.__name__} takes its arguments by position, but got {', '.join(keywords)} by name")
        fast_path, convert = self._latest
        value = fast_path(arguments)
        if value is not None:
            return value if convert is None else convert(value)
        return self._with_clear_errors(self._call, arguments)

    def _with_clear_errors(self, work: Callable[[tuple[Any, ...]], Any], arguments: tuple[Any, ...]) -> Any:
        try:
            return work(arguments)
        except VladError as error:
            passed_on = self._passed_on(len(arguments))
            mistakes.advise(error, self._session.program, self.__name__, self._definition, arguments, passed_on)
            raise self._located(error) from None
        except RecursionError:
            raise self._located(VladError("an argument is nested too deeply, or holds itself")) from None
        except MemoryError:
            raise self._located(VladError("there is not enough memory for this call")) from None

    def __repr__(self) -> str:
        return f"<vlad procedure {self.__name__}>"

    def __reduce__(self) -> tuple[Any, ...]:
        session = self._session
        if session.environment.user.get(self.__name__) is self._definition:
            return _named_in, (pickling.dump_session(session), self.__name__)
        return _thawed_in, (
            pickling.dump_session(session),
            pickling.dump_definition(self._definition, session),
            self.__name__,
        )

    def _forget(self) -> None:
        self._latest = _NO_CALL_YET

    # What an operator overrides

    def _procedure_for(self, count: int) -> Value:
        """The procedure that a call with so many arguments goes to."""
        value, counts, listed = self._definition
        if counts and count not in counts:
            raise VladError(messages.wrong_written_count(self.__name__, counts, count))
        if listed is None:
            return value
        return self._session.closure(f"(lambda ({parameters(count)}) (f (list {parameters(count)})))", listed)

    def _as_argument(self) -> Value:
        return self._definition.value

    def _usual_count(self) -> int:
        code = self._code()
        return code.count if code else 1

    def _passed_on(self, count: int) -> int:
        """How many arguments the procedure under any operators gets, from a call with so many."""
        return count

    def _sample(self, arguments: tuple[Any, ...]) -> Sample:
        return NUMERIC

    def _mapped_axes(self, count: int) -> list[int]:
        """For each argument, how many of its axes `vmap` takes off."""
        return [0] * count

    def _zero_result(self, arguments: tuple[Any, ...]) -> Value:
        """Zeros in the shape of the result, for a `vmap` over no items."""
        return batches.zero_result(self._session, self._callee(len(arguments)).value, arguments, self._value_of)

    # A call that the fast path did not take

    def _callee(self, count: int) -> Callee:
        if count not in self._callees:
            self._callees.setdefault(count, Callee(self._procedure_for(count), self._varies, self._captured_lists))
        return self._callees[count]

    def _call(self, arguments: tuple[Any, ...]) -> Any:
        session, replay = self._session, Replay(CONSOLE)
        callee = self._callees.get(len(arguments)) or self._callee(len(arguments))
        mistakes.check_count(callee.value, arguments, self._value_of)
        has_odd_batch = self._maps and not all(map(batches.is_plain, arguments))
        if has_odd_batch and self._has_no_items(arguments := self._as_batches(arguments)):
            with locking.lock:
                zeros = deeply(lambda: self._zero_result(arguments))
            return converter(session, self._sample(arguments)).convert(zeros)
        obstacle = None
        if session.settings.engine != "eval":
            try:
                return self._call_compiled(callee, arguments, replay)
            except Obstacle as met:
                if session.settings.engine == "native":
                    raise
                obstacle = met
        # The evaluator's closures would go on sharing an array with the caller, who may change it.
        argument = to_value(arguments, self._value_of, copying=True)
        replay.restart()
        value = session.evaluate(callee.value, argument, replay, obstacle, self._place())
        return converter(session, self._sample(arguments)).convert(value)

    def _as_batches(self, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        each = zip(arguments, self._mapped_axes(len(arguments)), strict=True)
        return tuple([batches.as_batch(given, axes) if axes else given for given, axes in each])

    def _has_no_items(self, arguments: tuple[Any, ...]) -> bool:
        return any(map(batches.has_no_items, arguments, self._mapped_axes(len(arguments))))

    def _call_compiled(self, callee: Callee, arguments: tuple[Any, ...], replay: Replay) -> Any:
        """Raises `Obstacle` if the compiler does not take the call."""
        signature, compiled = self._compiled(callee, arguments)
        value = compiled.run(tuple(signature.leaves), replay)
        convert = converter(self._session, self._sample(arguments), fresh=True).convert
        result = convert(value)
        if signature.is_plain:
            fast_call = compiled.usual()
            needs_no_conversion = fast_call.gives_numbers and _are_same(result, value)
            self._remember(arguments, fast_call, signature, None if needs_no_conversion else convert)
        return result

    def _remember(
        self,
        arguments: tuple[Any, ...],
        fast_call: FastCall,
        signature: Signature,
        convert: Callable[[Any], Any] | None,
    ) -> None:
        leaves, given = tuple(signature.leaves), signature.argument_leaves
        fast_path = fast_call.fast_path_like(leaves[:given], leaves[given:], LONGEST_SHORT + 1)
        # With no items compiled code gives an empty vector, which is right only if every result is a vector.
        if self._maps and convert:
            fast_path = _unless_empty(fast_path)
        if opening := warm_calls.for_arguments_like(arguments, given, fast_path):
            self._session.dependents.add(self)
            self._latest = opening, convert

    def _explanation(self, arguments: tuple[Any, ...]) -> str:
        from vlad.driver.explanation import call_explanation

        callee = self._callee(len(arguments))
        mistakes.check_count(callee.value, arguments, self._value_of)
        given = self._as_batches(arguments) if self._maps else arguments
        with locking.lock:
            return call_explanation(
                self.__name__,
                self._place(),
                lambda: self._compiled(callee, given)[1].application,
                self._session.program,
            )

    def _compiled(self, callee: Callee, arguments: tuple[Any, ...]) -> tuple[Signature, Compiled]:
        """The compiler may refuse one way of passing lists, and take another."""
        signature = Signature(callee, arguments, self._unwrap, Lists.SHORT_UNROLLED)
        if signature.unrolls and signature.application not in self._unrolled:
            is_many = len(self._unrolled) >= _MOST_UNROLLED_STRUCTURES
            if is_many or len(signature.leaves) > _MOST_UNROLLED_LEAVES:
                with suppress(Refusal):
                    return self._ready(Signature(callee, arguments, self._unwrap, Lists.BOXED))
            self._unrolled.add(signature.application)
        try:
            return self._ready(signature)
        except Refusal:
            # With no boxed list, a refusal is not for want of more boxes.
            if signature.unrolls and tuple in map(type, signature.leaves):
                with suppress(Refusal):
                    return self._ready(Signature(callee, arguments, self._unwrap, Lists.BOXED))
            if not signature.boxes_captured:
                raise
        return self._ready(Signature(callee, arguments, self._unwrap, Lists.CAPTURED_CONSTANT))

    def _ready(self, signature: Signature) -> tuple[Signature, Compiled]:
        (compiled := self._session.compiled(signature)).usual()
        return signature, compiled

    def _unwrap(self, given: Any) -> Callee | None:
        if not isinstance(given, Procedure):
            return None
        self._session.admit(given._session)
        return Callee(given._as_argument(), given._varies, given._captured_lists)

    def _value_of(self, given: Any) -> Value:
        return (other := self._unwrap(given)) and other.value

    def _place(self) -> Span | None:
        return code.span if (code := self._code()) and not code.span.source.library else None

    def _code(self) -> Lambda | None:
        described = reflect.describe(self._definition.value)
        return described.code if isinstance(described, reflect.Plain) else None

    def _located(self, error: VladError) -> VladError:
        """An error with no place in the program's text is put at the procedure's definition."""
        error.span = error.span or self._place()
        return error.with_traceback(None)


def explain(f: Procedure, *args: Any) -> str:
    """What `vlad explain` says of the call `f(*args)`, which is compiled but not run."""
    if not isinstance(f, Procedure):
        raise VladError(f"explain needs a procedure that is written in VLAD, but got a {type(f).__name__}")
    text: str = f._with_clear_errors(f._explanation, args)
    return text


def _unless_empty(fast_path: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def guarded(arguments: tuple[Any, ...]) -> Any:
        for given in arguments:
            if type(given) is numpy.ndarray and not given.size:
                return None
        return fast_path(arguments)

    return guarded


def _are_same(result: Any, value: Value) -> bool:
    return result is value or (type(result) is type(value) is tuple and list(map(id, result)) == list(map(id, value)))


def converter(session: Session, sample: Sample = NUMERIC, fresh: bool = False) -> Converter:
    return Converter(lambda value: Procedure(session, Definition(value), name_of(value), varies=True), sample, fresh)


def named(session: Session, name: str) -> Procedure:
    """The one callable of a top-level procedure."""
    procedure: Procedure = session.memo.setdefault(
        ("named", name), Procedure(session, session.environment.user[name], name, varies=False)
    )
    return procedure


def _named_in(package: bytes, name: str) -> Procedure:
    return named(pickling.load_session(package), name)


def _thawed_in(package: bytes, definition: bytes, name: str) -> Procedure:
    session = pickling.load_session(package)
    return Procedure(session, pickling.load_definition(definition, session), name, varies=True)
