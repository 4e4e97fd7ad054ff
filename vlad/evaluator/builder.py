"""Writes steps, and leaves out those whose outcome it already knows.

It remembers what each tuple and closure was made of, and which tests have passed. So arguments that are
packed only to be unpacked never exist, a value is checked once, and a zero that is known costs nothing.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Final

from vlad.evaluator import steps as st
from vlad.evaluator.arrays import Kernel
from vlad.evaluator.steps import CALLER, ZERO, Atom, Block, Const, Place, Return, Site, Step, Var, fresh
from vlad.syntax.data import NIL
from vlad.syntax.failures import Failure
from vlad.values.representation import Code
from vlad.values.tangents import write_out

# Known shadows may share their parts, so adding them part by part must stop somewhere.
_DEEPEST_KNOWN_SUM: Final = 4
_IS_NUMERIC: Final = st.Test(
    lambda x: st.IS_REAL.holds(x) or st.IS_ARRAY.holds(x), f"{st.IS_REAL.text} or {st.IS_ARRAY.text}"
)


class Builder:
    def __init__(self) -> None:
        self.steps: list[Step] = []
        # The site of the primitive that is being written.
        self.origin: Site = ()
        # Facts and earlier results, in the order learnt, so that leaving an arm forgets those that held only there.
        self._known: dict[Any, Any] = {}

    def arm(self, write: Callable[[], Sequence[Atom]]) -> Block:
        """The steps that `write` adds, as a block apart that returns what `write` does."""
        outer, self.steps, learnt = self.steps, [], len(self._known)
        end = Return(tuple(write()))
        block, self.steps = Block(tuple(self.steps), end), outer
        while len(self._known) > learnt:
            self._known.popitem()
        return block

    def join(self, test: Atom, yes: Block, no: Block) -> tuple[Var, ...]:
        results = tuple([Var(a.real and b.real) for a, b in zip(yes.end.operands, no.end.operands, strict=True)])
        self.steps.append(st.If(results, (test,), yes, no))
        return results

    def arithmetic(self, row: str, *operands: Atom | float) -> Atom:
        key = (row, *operands)
        if key not in self._known:
            self._known[key] = Var(real=True)
            atoms = tuple([Const(operand) if isinstance(operand, float) else operand for operand in operands])
            self.steps.append(st.Arithmetic((self._known[key],), atoms, row, self.origin))
        result: Var = self._known[key]
        return result

    def apply(
        self, function: Callable[..., Any] | str, *operands: Atom, carries: int | None = None, site: Site | None = None
    ) -> Var:
        result = Var()
        self.steps.append(st.Apply((result,), operands, function, carries, site))
        return result

    def decide(self, text: str, *operands: Atom) -> Var:
        """Apply Python text that gives a bool."""
        result = Var()
        self.steps.append(st.Apply((result,), operands, text, boolean=True))
        return result

    def call(self, operands: Sequence[Atom], code: Code | None, caller: Place | None, site: Site) -> Var:
        result = Var()
        self.steps.append(st.Call((result,), tuple(operands), code, "", caller, site))
        return result

    def call_for(self, count: int, operands: Sequence[Atom], path: str, code: Code | None = None) -> tuple[Var, ...]:
        """The `count` results of a variant, called on behalf of this routine's own caller."""
        results = fresh(count)
        self.steps.append(st.Call(results, tuple(operands), code, path, CALLER))
        return results

    def check_shadow(self, step: st.NanCheck, shadow: Atom, transform: str) -> Atom:
        """The derivative of a NaN check is a check of the shadow. Reversing swaps entering a step with leaving it."""
        if shadow is ZERO:
            return ZERO
        result, leaving = Var(shadow.real), step.leaving != (transform == "R")
        self.steps.append(st.NanCheck((result,), (shadow, step.operands[1]), leaving, step.path + transform))
        return result

    # Arrays

    def elementwise(self, row: str, *operands: Atom | float, site: Site | None = None) -> Atom:
        atoms = tuple([Const(operand) if isinstance(operand, float) else operand for operand in operands])
        if all(self.outcome(st.IS_REAL, atom) for atom in atoms):
            return self.arithmetic(row, *operands)
        key = ("elementwise", row, *operands)
        if key not in self._known:
            self._known[key] = Var()
            self._known["numeric", self._known[key]] = True
            self.steps.append(st.Elementwise((self._known[key],), atoms, row, site, self.origin))
        result: Var = self._known[key]
        return result

    def operate(self, kernel: Kernel, *operands: Atom, site: Site | None = None) -> Var:
        key = (kernel, *operands)
        if key not in self._known:
            self._known[key] = Var()
            self.steps.append(st.Operation((self._known[key],), operands, kernel, site, self.origin))
        result: Var = self._known[key]
        return result

    def conform(self, x: Atom, like: Atom) -> Atom:
        """`x` summed or stretched to the shape of `like`."""
        if x is ZERO or (x.real and like.real):
            return x
        result = self.operate(Kernel.CONFORM, x, like)
        result.real = like.real
        return result

    def is_numeric(self, atom: Atom) -> bool:
        """Whether it is known to be a real or an array."""
        return bool(
            ("numeric", atom) in self._known or self.outcome(st.IS_REAL, atom) or self.outcome(st.IS_ARRAY, atom)
        )

    def require_numeric(
        self, atom: Atom, complain: Callable[..., Failure], evidence: Sequence[Atom], site: Site
    ) -> None:
        if not self.is_numeric(atom):
            self.steps.append(st.Check((), (atom, *evidence), _IS_NUMERIC, complain, site))
            self._known["numeric", atom] = True

    # Tests

    def outcome(self, test: st.Test, atom: Atom) -> bool | None:
        """Whether the test holds, if that is known."""
        if isinstance(atom, Const):
            return test.holds(atom.value)
        passed = st.IS_REAL if atom.real else self._known.get(("passed", atom))
        return None if passed is None else passed is test

    def test(self, test: st.Test, atom: Atom) -> Atom:
        if (outcome := self.outcome(test, atom)) is not None:
            return Const(outcome)
        result = self.decide(test.text, atom)
        self._known["tests", result] = test, atom
        return result

    def assume(self, truth: Atom) -> None:
        """From here to the end of the arm, `truth` is not #f."""
        if ("tests", truth) in self._known:
            test, atom = self._known["tests", truth]
            self._known.setdefault(("passed", atom), test)

    def require(
        self, test: st.Test, atom: Atom, complain: Callable[..., Failure], evidence: Sequence[Atom], site: Site
    ) -> None:
        outcome = self.outcome(test, atom)
        if outcome is None:
            self.steps.append(st.Check((), (atom, *evidence), test, complain, site))
            self._known["passed", atom] = test
        elif not outcome:
            self.fail(complain, evidence, site)

    def fail(self, complain: Callable[..., Failure], evidence: Sequence[Atom], site: Site) -> Atom:
        """Write a step that always fails. The result is only a placeholder."""
        self.steps.append(st.Check((), tuple(evidence), None, complain, site))
        return ZERO

    # Pairs and procedures

    def cons(self, car: Atom, cdr: Atom) -> Atom:
        if isinstance(car, Const) and isinstance(cdr, Const):
            return Const((car.value, cdr.value))
        pair = self._make((car, cdr))
        self._known["passed", pair] = st.IS_PAIR
        return pair

    def pack(self, run: Sequence[Atom]) -> Atom:
        packed = run[-1] if run else Const(NIL)
        for atom in reversed(run[:-1]):
            packed = self.cons(atom, packed)
        return packed

    def halves(self, pair: Atom) -> tuple[Atom, ...]:
        """`pair` has passed its check, or else this is never reached."""
        if isinstance(pair, Const):
            return (Const(pair.value[0]), Const(pair.value[1])) if type(pair.value) is tuple else (ZERO, ZERO)
        return self._unpack(pair, 2, "tuple")

    def closure(self, code: Code, captured: Sequence[Atom]) -> Atom:
        values = [atom.value for atom in captured if isinstance(atom, Const)]
        if len(values) == len(captured):
            return Const([code, *values])
        closure = self._make(tuple(captured), code)
        self._known["passed", closure] = st.IS_PROCEDURE
        self._known["code", closure] = code
        return closure

    def code_of(self, atom: Atom) -> Code | None:
        """The code of a procedure, if it is known."""
        if isinstance(atom, Const):
            return write_out(atom.value)[0] if type(atom.value) is list else None
        return self._known.get(("code", atom))

    def captured(self, procedure: Atom, count: int) -> tuple[Atom, ...]:
        if isinstance(procedure, Const):
            return tuple([Const(value) for value in procedure.value[1:]])
        return self._unpack(procedure, count, "procedure")

    def _make(self, parts: tuple[Atom, ...], code: Code | None = None) -> Var:
        whole = Var()
        self.steps.append(st.Make((whole,), parts, code))
        self._known[whole] = parts
        return whole

    def _unpack(self, whole: Atom, count: int, layout: Any) -> tuple[Atom, ...]:
        if whole not in self._known:
            self._known[whole] = fresh(count)
            self.steps.append(st.Unpack(self._known[whole], (whole,), layout))
        parts: tuple[Atom, ...] = self._known[whole]
        # Any other count comes after a check that must fail, so this is never reached.
        return parts if len(parts) == count else (ZERO,) * count

    # Shadows

    def shadow(self, parts: Sequence[Atom]) -> Atom:
        return ZERO if all(part is ZERO for part in parts) else self._make(tuple(parts))

    def split(self, shadow: Atom, count: int) -> tuple[Atom, ...]:
        return (ZERO,) * count if shadow is ZERO else self._unpack(shadow, count, "shadow")

    def add(self, a: Atom, b: Atom, real: bool = False, depth: int = 0) -> Atom:
        """The sum of two shadows. With `real`, the caller knows that they are shadows of a real."""
        if a is ZERO or b is ZERO:
            return b if a is ZERO else a
        if real or a.real or b.real:
            return self.arithmetic("+", a, b)
        parts = self._known.get(a) or self._known.get(b)
        if parts and depth < _DEEPEST_KNOWN_SUM:
            pairs = zip(self.split(a, len(parts)), self.split(b, len(parts)), strict=True)
            return self.shadow([self.add(x, y, depth=depth + 1) for x, y in pairs])
        total = Var()
        self.steps.append(st.Add((total,), (a, b), self.origin))
        return total
