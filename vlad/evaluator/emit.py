"""A routine as a Python function.

    def entry(run, first, rest, caller):     # `rest` is the second operand, or a tuple of all but the first
        for _ in run.ticks:                  # one unit of fuel; a tail call of itself is `continue`
            ...
            run.tail = callee, first, rest, caller; return     # any other tail call
        raise OutOfFuel

No value is None, so a caller that gets None makes the call in `run.tail` itself, in the same frame. A pending
call is thus exactly one Python frame. The text holds only generated names and finite reals: every other
constant is passed in the function's globals, along with a map from each line to its `Site`.
"""

from __future__ import annotations

import math
import operator
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, Final, assert_never

from vlad.evaluator import steps as st
from vlad.evaluator.arrays import MODULES, Kernel
from vlad.evaluator.liveness import everything_in
from vlad.evaluator.run import OutOfFuel
from vlad.evaluator.steps import CALLER, RUN, Atom, Block, Const, Return, Routine, Site, Step
from vlad.primitives import ieee
from vlad.primitives.scalar import SCALARS
from vlad.syntax.data import NIL, Symbol
from vlad.values.messages import Fault
from vlad.values.records import Record
from vlad.values.representation import Code, Entry
from vlad.values.tangents import add

SITES: Final = "__sites__"

_COMPARISONS: Final[dict[Callable[..., Any] | str, str]] = {
    operator.eq: "{0} == {1}",
    operator.lt: "{0} < {1}",
    operator.gt: "{0} > {1}",
    operator.le: "{0} <= {1}",
    operator.ge: "{0} >= {1}",
}
# The usual case of each, without the cost of a call.
_IN_LINE: Final[dict[Callable[..., Any] | str, str]] = {
    **_COMPARISONS,
    operator.add: "{0} + {1}",
    operator.sub: "{0} - {1}",
    operator.mul: "{0} * {1}",
    operator.neg: "-{0}",
    ieee.scale: "{0} * {1} if {0} and {1} else 0.0",
    ieee.push: "w if (w := {0} * {2}) and -1e308 < w < 1e308 else {2} if {1} and not {2} else push({0}, {1}, {2})",
    ieee.pull: "w if (w := {0} * {2}) and -1e308 < w < 1e308 else {2} if {1} and not {2} else pull({0}, {1}, {2})",
    ieee.unless_wiped: "{0} if {1} else unless_wiped({0}, {1})",
    ieee.with_zero: "{0} or {1}",
    ieee.sign: "1.0 if {0} > 0.0 else sign({0})",
    ieee.divide: "{0} / {1} if {1} else divide({0}, {1})",
    ieee.reciprocal: "1.0 / {0} if {0} else divide(1.0, {0})",
}
_GLOBALS: Final = {
    "Fault": Fault,
    "OutOfFuel": OutOfFuel,
    "NIL": NIL,
    "Record": Record,
    "Symbol": Symbol,
    "add": add,
    **{f.__name__: f for f in (ieee.divide, ieee.push, ieee.pull, ieee.sign, ieee.unless_wiped)},
    **MODULES,
}

# A call is one unit of fuel, and so are about this many steps of a long block.
_STEPS_PER_TICK: Final = 8


def emit(routine: Routine, code: Code, path: str) -> Entry:
    """`routine` is `code` as transformed by `path`."""
    writer = _Writer(routine, code, path)
    exec(compile(writer.text(), "<vlad>", "exec"), writer.globals)
    entry: Entry = writer.globals["entry"]
    return entry


class _Writer:
    def __init__(self, routine: Routine, code: Code, path: str) -> None:
        self._routine, self._code, self._path = routine, code, path
        self._lines: list[str] = []
        self._sites: dict[int, Site] = {}
        self._variables: dict[Atom, str] = {RUN: "run"}
        self._constants: dict[int, str] = {}
        self._uses = Counter([atom for step in everything_in(routine.body) for atom in step.operands])
        self._depth = 0
        self.globals: dict[str, Any] = {**_GLOBALS, SITES: self._sites}

    def text(self) -> str:
        first, *rest = self._names(self._routine.parameters) or ["first"]
        self._line(f"def entry(run, {first}, {rest[0] if len(rest) == 1 else 'rest'}, caller):")
        self._depth = 1
        if len(rest) > 1:
            self._line(f"{', '.join(rest)} = rest")
        self._line("for _ in run.ticks:")
        self._depth = 2
        self._final_block(self._routine.body)
        self._depth = 1
        self._line("raise OutOfFuel")
        return "\n".join(self._lines)

    def _line(self, text: str, site: Site | None = None) -> None:
        self._lines.append(" " * self._depth + text)
        if site:
            self._sites[len(self._lines)] = site

    # Names

    def _constant(self, value: Any) -> str:
        name = self._constants.setdefault(id(value), f"k{len(self._constants)}")
        self.globals[name] = value
        return name

    def _name(self, atom: Atom, literal: bool = True) -> str:
        if isinstance(atom, Const) and atom is not RUN:
            value = atom.value
            spelled = type(value) is bool or (type(value) is float and math.isfinite(value))
            return repr(value) if literal and spelled else self._constant(value)
        return self._variables.setdefault(atom, f"v{len(self._variables)}")

    def _names(self, atoms: Sequence[Atom]) -> list[str]:
        return [self._name(atom) for atom in atoms]

    def _listed(self, atoms: Sequence[Atom]) -> str:
        return ", ".join(self._names(atoms))

    def _applied(self, function: Callable[..., Any] | str, operands: Sequence[Atom]) -> str:
        text = function if isinstance(function, str) else _IN_LINE.get(function)
        if text is None:
            return f"{self._constant(function)}({self._listed(operands)})"
        # Only the texts of `_IN_LINE` are known to have no `is`, which Python warns of beside a literal.
        return text.format(*[self._name(atom, literal=text is not function) for atom in operands])

    def _are_reals(self, atoms: Sequence[Atom]) -> str:
        return " and ".join([f"type({self._name(atom)}) is float" for atom in atoms if not atom.real]) or "True"

    # Blocks

    def _final_block(self, block: Block) -> None:
        condition = self._steps(block)
        match end := block.end:
            case Return():
                self._line(f"return {self._listed(end.operands)}")
            case st.Call():
                self._tail_call(end)
            case st.If():
                self._line(f"if {condition}:")
                self._depth += 1
                self._final_block(end.yes)
                self._depth -= 1
                self._final_block(end.no)
            case _:
                assert_never(end)

    def _steps(self, block: Block) -> str:
        """Write the steps. If the block ends in a branch, gives its condition."""
        if len(block.steps) >= 3 * _STEPS_PER_TICK:
            self._line(f"if run.metered: run.spend({len(block.steps) // _STEPS_PER_TICK})")
        condition = ""
        for step, following in zip(block.steps, (*block.steps[1:], block.end), strict=False):
            if isinstance(step, st.If):
                self._branch(step, condition or self._condition(step))
            elif isinstance(step, st.Apply) and isinstance(following, st.If) and self._only_decides(step, following):
                condition = self._applied(step.function, step.operands)
                continue
            else:
                self._step(step)
            condition = ""
        return condition or (self._condition(block.end) if isinstance(block.end, st.If) else "")

    def _only_decides(self, step: st.Apply, branch: st.If) -> bool:
        """Whether the step is a test that only the branch uses, so that it can be written in the `if` itself."""
        is_test = step.boolean or step.function in _COMPARISONS
        return is_test and step.results == branch.operands and self._uses[step.results[0]] == 1

    def _condition(self, branch: st.If) -> str:
        return self._applied("{0} is not False", branch.operands)

    def _branch(self, step: st.If, condition: str) -> None:
        if not step.results and not step.yes.steps:
            self._arm(f"if not ({condition}):", step, step.no)
        else:
            self._arm(f"if {condition}:", step, step.yes)
            self._arm("else:", step, step.no)

    def _arm(self, heading: str, step: st.If, arm: Block) -> None:
        self._line(heading)
        self._depth += 1
        self._steps(arm)
        assignments = zip(self._names(step.results), self._names(arm.end.operands), strict=True)
        self._line("; ".join([f"{result} = {value}" for result, value in assignments]) or "pass")
        self._depth -= 1

    def _step(self, step: Step) -> None:
        assert not isinstance(step, st.If)
        results, operands = self._listed(step.results), step.operands
        match step:
            case st.Arithmetic():
                self._line(f"{results} = {self._applied(SCALARS[step.row].evaluate, operands)}")
            case st.Elementwise():
                on_reals = self._applied(SCALARS[step.row].evaluate, operands)
                on_arrays = f"elementwise.apply(run, {step.row!r}, {self._listed(operands)})"
                self._line(f"{results} = ({on_reals}) if {self._are_reals(operands)} else {on_arrays}", step.site)
            case st.Operation():
                call = f"{step.kernel.function}(run, {self._listed(operands)})"
                if step.kernel is Kernel.CONFORM:
                    call = f"{self._name(operands[0])} if {self._are_reals(operands)} else {call}"
                self._line(f"{results} = {call}", step.site)
            case st.Apply() | st.Unzip():
                self._line(f"{results} = {self._applied(step.function, operands)}", step.site)
            case st.Zip():
                self._line(f"{results} = {self._applied(step.function, operands)}")
            case st.Add():
                text = "{0} + {1} if type({0}) is float is type({1}) else add({0}, {1})"
                self._line(f"{results} = {self._applied(text, operands)}")
            case st.Check(test=None):
                self._line(f"raise Fault({self._applied(step.complain, operands)})", step.site)
            case st.Check():
                assert step.test is not None
                holds = self._applied(step.test.text, operands[:1])
                self._line(f"if not ({holds}): raise Fault({self._applied(step.complain, operands[1:])})", step.site)
            case st.Make(code=None):
                self._line(f"{results} = {self._listed(operands)},")
            case st.Make():
                self._line(f"{results} = [{self._constant(step.code)}, {self._listed(operands)}]")
            case st.Unpack():
                code = "_, " if step.layout == "procedure" else ""
                zero = f" or {(ieee.ABSENT,) * len(step.results)}" if step.layout == "shadow" else ""
                self._line(f"{code}{results}, = {self._name(operands[0])}{zero}")
            case st.Call():
                self._call(step)
            case st.NanCheck():
                look = f"run.check_nan({{0}}, {{1}}, {step.leaving}, {step.path!r})"
                text = f"{{0}} if type({{0}}) is float and {{0}} - {{0}} == 0.0 else {look}"
                self._line(f"{results} = {self._applied(text if step.leaving or step.path else '{0}', operands)}")
            case _:
                assert_never(step)

    # Calls

    def _is_itself(self, call: st.Call) -> bool:
        return call.code is self._code and call.path == self._path

    def _callee(self, call: st.Call) -> str:
        if self._is_itself(call):
            return "entry"
        code = f"{self._name(call.operands[0])}[0]" if call.code is None else self._constant(call.code)
        return f"{code}[{call.path!r}]"

    def _passed(self, call: st.Call) -> str:
        first, *rest = self._names(call.operands) or ["None"]
        caller = "caller" if call.caller is CALLER else "None" if call.caller is None else self._constant(call.caller)
        return f"{first}, ({', '.join(rest)}), {caller}"

    def _call(self, call: st.Call) -> None:
        result = self._name(call.results[0]) if len(call.results) == 1 else "results"
        self._line(f"{result} = {self._callee(call)}(run, {self._passed(call)})", call.site)
        self._line(f"while {result} is None: e, a, b, c = run.tail; {result} = e(run, a, b, c)", call.site)
        if len(call.results) > 1:
            self._line(f"{self._listed(call.results)} = results")

    def _tail_call(self, call: st.Call) -> None:
        if self._is_itself(call):
            changes = [pair for pair in zip(self._routine.parameters, call.operands, strict=True) if pair[0] != pair[1]]
            if changes:
                parameters, values = zip(*changes, strict=True)
                self._line(f"{self._listed(parameters)} = {self._listed(values)}")
            self._line("continue")
            return
        if call.likely is not None and "R" not in call.path:
            # Each forward transform has doubled the operands, the callee among them.
            stride = len(call.operands) >> len(call.path)
            returned = self._listed([atom for index, atom in enumerate(call.operands) if index % stride])
            self._line(f"if {self._name(call.operands[0])} is {self._constant(call.likely)}: return {returned}")
        self._line(f"run.tail = {self._callee(call)}, {self._passed(call)}; return")
