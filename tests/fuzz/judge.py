"""Runs a program in the evaluator and as native code, and compares both with its plain values' slope, or its twin's."""

from __future__ import annotations

import re
import traceback
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np

from vlad.driver.program import Program
from vlad.driver.tiering import Settings, TieredEngine
from vlad.flow.places import Refusal
from vlad.native.llvm import host_target
from vlad.syntax.source import Source, VladError
from vlad.values.consoles import MemoryConsole
from vlad.values.printer import show
from vlad.values.records import Record

from . import cases
from .cases import Case, Sample, Verdict
from .edges import may_give_nan
from .instruments import Instruments, counting_bytes, little_fuel, small_target

_SETTINGS = Settings(engine="eval", cache=False, max_depth=10_000, max_memory=1 << 28)
_NUMBER = re.compile(r"(?<![^\s(])(?:-?\d[\d.e+-]*|[+-]inf\.0|\+nan\.0)")
_TESTS = re.compile(r"\((?:[<>]=?|positive\?|nan\?|tame) (?!c\d|i\d|n )")

# Each tolerance is a fraction of the largest number that is compared, or of 1 if that is larger.
_ROUNDING = 1e-10
_SLOPE_ERRORS = 1e-7, 1e-4  # of the first and the second derivative
_STEP = 2.0**-13
_NUDGE = 2.0**-47
# Linear work takes 8 times the memory at the second length, a lazy array's taller tree a little more, and n² 64 times.
_LENGTHS, _MOST_GROWTH = (300, 2400), 16


class Result(NamedTuple):
    """`words` are what was printed and returned, without the `reals`. The `value` is None after an error."""

    value: Any
    printed: list[str]
    words: str
    reals: np.ndarray

    def __str__(self) -> str:
        return " ".join([*self.printed, "" if self.value is None else show(self.value)])


class Judge:
    def __init__(self) -> None:
        self.console = MemoryConsole()
        self.instruments = Instruments()
        self.program = Program(self.console, _SETTINGS)
        # They take `f` as an argument, so that the evaluator translates them only once.
        self.mains = {name: self._run(operator.procedure()) for name, operator in cases.OPERATORS.items()}
        self.plain = self._run("(lambda (f sizes at) ((f sizes) at))")

    def _run(self, text: str) -> Any:
        return [self.program.perform(form) for form in self.program.loader.load(Source("<program>", text))][-1]

    def verdict(self, case: Case) -> Verdict:
        self.instruments.reached.clear()
        return self._guarded(case)._replace(reached=frozenset(self.instruments.reached))

    def _guarded(self, case: Case) -> Verdict:
        try:
            with self.program.forgetting():
                return self._verdict(case)
        except Refusal as refusal:
            return Verdict(cases.REFUSED, refusal.message)
        except VladError as error:
            return Verdict(cases.UNEXPECTED_ERROR, error.message)
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            return Verdict(cases.EXCEPTION, f"{type(error).__name__} in {place.name}\n{traceback.format_exc(-6)}")

    def _verdict(self, case: Case) -> Verdict:
        main, twins = self.mains[case.operator], [None] * len(case.samples)
        if "edges" in case.features:
            f = self._run(f"{case.with_edges(twins=True)} f")
            twins = [_Calls(self, self.program.engine, main, f, sample).evaluated() for sample in case.samples]
        f = self._run(f"{case.with_edges()} f")
        target = host_target() if "large" in case.features else small_target(case.optimised, case.register_width)
        settings = _SETTINGS._replace(target=target, fast_math=case.fast_math)
        engine, outcome = self._engine(settings), cases.NO_SLOPE
        for sample, twin in zip(case.samples, twins, strict=True):
            found = self._compare(case, sample, _Calls(self, engine, main, f, sample), twin)
            if found.outcome not in (cases.COMPARED, cases.NO_SLOPE):
                return found
            outcome = found.outcome if found.outcome == cases.COMPARED else outcome
        if case.fuel and (fault := self._under_auto(case, f, settings)):
            return fault
        return ("growth" in case.features and self._growth(main, f)) or Verdict(outcome)

    def _engine(self, settings: Settings) -> TieredEngine:
        """A new one keeps no code of an earlier program."""
        return TieredEngine(self.program.environment, self.console, settings, self.instruments.hooks)

    def _under_auto(self, case: Case, f: Any, settings: Settings) -> Verdict | None:
        sample, engine = case.samples[0], self._engine(settings._replace(engine="auto"))
        calls = _Calls(self, engine, self.mains[case.operator], f, sample)
        call = f"({cases.OPERATORS[case.operator].procedure()} f (real {cases.written(sample)}))"
        # However short the program, the loop after it uses up the fuel.
        text = f"(let ((value {call})) (let spin ((i 0)) (if (< i {2 * case.fuel}) (spin (+ i 1)) value)))"
        (form,) = self.program.loader.load(Source("<program>", text))
        evaluated = calls.evaluated()
        with little_fuel(case.fuel):
            switched = calls.result_of(lambda: engine.run(form.value))
        if engine.timings.compiled:
            self.instruments.reached.add("auto: a switch, with output" if evaluated.printed else "auto: a switch")
        return _difference(cases.AUTO_DIFFERS, case, calls, evaluated, switched)

    def _growth(self, main: Any, f: Any) -> Verdict | None:
        """The function's work is in step with n, by the way that it was written."""
        engine = self._engine(_SETTINGS._replace(target=host_target()._replace(optimise=False), threads=1))
        allocated = []
        for n in _LENGTHS:
            point = 0.3, -0.7, list(np.sin(np.arange(n)))
            with counting_bytes() as sizes:
                result = _Calls(self, engine, main, f, Sample((n, 1, 2), point, point)).compiled()
            if result.value is None:
                return Verdict(cases.COST_GROWS, f"at {n}: {result}")
            allocated.append(sizes[-1])
        if allocated[1] > _MOST_GROWTH * allocated[0]:
            return Verdict(cases.COST_GROWS, f"at {_LENGTHS}: {allocated} bytes")
        return None

    def _compare(self, case: Case, sample: Sample, calls: _Calls, twin: Result | None) -> Verdict:
        evaluated = calls.evaluated()
        if cases.LET_THROUGH in evaluated.words:
            return Verdict(cases.MISCOUNT_PASSED, str(evaluated))
        if evaluated.value is None and not case.features & {"errors", "miscounts", "failures"}:
            return Verdict(cases.UNEXPECTED_ERROR, str(evaluated))
        compiled = calls.compiled(case.short_axes)
        if fault := _difference(cases.ENGINES_DIFFER, case, calls, evaluated, compiled):
            return fault

        # A value of the wrong type may suit the function, and not its derivative.
        if evaluated.value is None and "mistakes" in case.features:
            return Verdict(cases.NO_SLOPE)
        plain = calls.plain(0)
        if not _alike(plain, _result(evaluated.value and evaluated.value[0], evaluated.printed)):
            return Verdict(cases.VALUE_CHANGED, f"at {sample.sizes}\nplain:       {plain}\ntransformed: {evaluated}")
        if twin:
            return _against_twin(case, evaluated, twin)
        if plain.value is None or "stop-gradient" in case.features:
            return Verdict(cases.NO_SLOPE)
        found = _against_differences(_derivatives(case.operator, compiled.value[1], sample), plain, calls)
        # At an exact point there may be a kink, or a NaN that is allowed.
        return Verdict(cases.NO_SLOPE) if "unguarded" in case.features and found.outcome in cases.FAULTS else found


def _difference(fault: str, case: Case, calls: _Calls, evaluated: Result, other: Result) -> Verdict | None:
    if _alike(other, evaluated):
        return None
    overflows = not np.isfinite(calls.plain(0).reals).all()
    if case.features & {"edges", "unguarded"}:
        # The compiler may see that what has overflowed does not move, where the evaluator's reverse mode cannot.
        if overflows and other.words == evaluated.words:
            known = ~(np.isnan(evaluated.reals) & np.isfinite(other.reals))
            if case.operator == "reverse" and _near(other.reals[known], evaluated.reals[known], _ROUNDING):
                return Verdict(cases.ILL_CONDITIONED)
    elif overflows or not all(_alike(calls.evaluated(nudge), evaluated) for nudge in (_NUDGE, -_NUDGE)):
        return Verdict(cases.ILL_CONDITIONED)
    return Verdict(fault, f"at {calls.sample.sizes}\nevaluated: {evaluated}\ncompiled:  {other}")


def _against_twin(case: Case, found: Result, twin: Result) -> Verdict:
    known = ~np.isnan(found.reals) if may_give_nan(case.definitions) else np.full(found.reals.shape, True)
    if found.words == twin.words and _near(found.reals[known], twin.reals[known], _ROUNDING):
        return Verdict(cases.COMPARED)
    if may_give_nan(case.definitions) and "levels: 1" not in case.features and _TESTS.search(case.definitions):
        # An inner derivative that is NaN may have sent the program another way.
        return Verdict(cases.NO_SLOPE)
    return Verdict(cases.WRONG_AT_EDGE, f"at an edge\nfound: {found}\ntwin:  {twin}")


class _Calls:
    def __init__(self, judge: Judge, engine: TieredEngine, main: Any, f: Any, sample: Sample) -> None:
        self.judge, self.console, self.engine, self.main, self.f = judge, judge.console, engine, main, f
        self.sample = sample
        self.sizes = _packed([float(size) for size in sample.sizes])
        self.point, self.direction = (
            [np.array(part) if isinstance(part, list) else part for part in parts]
            for parts in (sample.point, sample.direction)
        )

    def at(self, step: float) -> Any:
        return _packed([x + step * dx for x, dx in zip(self.point, self.direction, strict=True)])

    def plain(self, step: float) -> Result:
        return self._call(self.engine.evaluate_call, self.judge.plain, [self.at(step)])

    def evaluated(self, step: float = 0) -> Result:
        return self._call(self.engine.evaluate_call, self.main, [self.at(step), _packed(self.direction)])

    def compiled(self, short_axes: bool = False) -> Result:
        call = partial(self.engine.call, short_axes=short_axes)
        return self._call(call, self.main, [self.at(0), _packed(self.direction)])

    def _call(self, call: Callable[[Any, Any], Any], procedure: Any, arguments: list[Any]) -> Result:
        return self.result_of(lambda: call(procedure, _packed([self.f, self.sizes, *arguments])))

    def result_of(self, run: Callable[[], Any]) -> Result:
        self.console.reset(cycle(cases.INPUT.split()))
        try:
            return _result(run(), self.console.lines)
        except Refusal:
            raise
        except VladError as error:
            return _result(None, [*self.console.lines, f"error: {error.message}"])


def _packed(parts: list[Any]) -> Any:
    return parts[0] if len(parts) == 1 else (parts[0], _packed(parts[1:]))


def _result(value: Any, printed: list[str]) -> Result:
    lines = "\n".join(printed)
    reals = [float(word.removesuffix(".0") if word[1:2].isalpha() else word) for word in _NUMBER.findall(lines)]
    words = _NUMBER.sub("_", lines) + " ".join(_spelling(value, reals))
    return Result(value, printed, words, np.array(reals))


def _spelling(value: Any, reals: list[float]) -> Iterator[str]:
    pending = [value]
    while pending:
        if isinstance(part := pending.pop(), tuple):
            pending += reversed(part)
            yield "pair"
        elif isinstance(part, Record):
            pending.append(part.values)
            yield str(part.names)
        elif isinstance(part, float | np.ndarray):
            reals += np.ravel(part).tolist()
            yield str(np.shape(part))
        else:
            yield "none" if part is None else show(part)


def _alike(a: Result, b: Result) -> bool:
    return a.words == b.words and _near(a.reals, b.reals, _ROUNDING)


def _near(a: np.ndarray, b: np.ndarray, share: float, scale: float = 1) -> bool:
    with np.errstate(invalid="ignore"):
        allowed = share * np.abs(b[np.isfinite(b)]).max(initial=scale)
        return a.shape == b.shape and bool(np.all((np.abs(a - b) <= allowed) | (a == b) | (a != a) & (b != b)))


def _derivatives(operator: str, result: Any, sample: Sample) -> list[np.ndarray]:
    """The derivatives along the sample's direction, from the first order on."""
    if operator == "taylor":
        first, (second, _) = result
        return [_result(first, []).reals, 2 * _result(second, []).reals]
    reals = _result(result, []).reals
    if operator == "reverse":
        with np.errstate(invalid="ignore"):
            return [np.array([reals @ np.concatenate([np.ravel(part) for part in sample.direction])])]
    return [reals]


def _against_differences(derivatives: list[np.ndarray], centre: Result, calls: _Calls) -> Verdict:
    """A slope is wrong only if steps of three sizes agree on another, so that no kink or jump can be the cause."""
    middle = _result(centre.value, [])
    scale = max(np.abs(reals).max(initial=1) for reals in (middle.reals, *derivatives))

    def differences(step: float) -> list[np.ndarray] | None:
        left, right = (_result(calls.plain(each).value, []) for each in (-step, step))
        if not left.words == middle.words == right.words or not np.isfinite([left.reals, right.reals]).all():
            return None
        return [(right.reals - left.reals) / (2 * step), (right.reals - 2 * middle.reals + left.reals) / step**2]

    def agree(found: list[np.ndarray] | None, wanted: list[np.ndarray], slack: float = 1) -> bool:
        orders = zip(found or (), wanted, _SLOPE_ERRORS, strict=False)
        return found is not None and all(_near(a, b, slack * error, scale) for a, b, error in orders)

    if not np.isfinite(middle.reals).all():
        return Verdict(cases.NO_SLOPE)
    if agree(usual := differences(_STEP), derivatives) or agree(narrow := differences(_STEP / 8), derivatives):
        return Verdict(cases.COMPARED)
    if not (usual and agree(narrow, usual, 0.5) and agree(differences(2 * _STEP), usual, 5)):
        return Verdict(cases.NO_SLOPE)
    found = f"derivatives: {[list(map(float, reals)) for reals in derivatives]}"
    return Verdict(cases.WRONG_SLOPE, f"{found}\ndifferences: {[list(map(float, reals)) for reals in usual]}")
