"""Faults to plant in a copy of vlad, to show that the fuzzer can find such things."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from .worker import Worker

ROOT = Path(__file__).parents[2]


class Planted(NamedTuple):
    """`right` occurs once in the file."""

    what: str
    file: str
    right: str
    wrong: str


PLANTED = (
    Planted(
        "the table that both engines share: cosh has the derivative cosh",
        "vlad/primitives/scalar.py",
        'ieee.cosh, ("(sinh x)",)',
        'ieee.cosh, ("(cosh x)",)',
    ),
    Planted(
        "the evaluator's forward mode: a sum of sensitivities loses a tangent",
        "vlad/evaluator/forward.py",
        "[builder.add(given[0], given[1])]",
        "[given[0]]",
    ),
    Planted(
        "the evaluator's reverse mode: an item that array-set replaces keeps its sensitivity",
        "vlad/evaluator/arrays/partials.py",
        "Rule(_erase, _erase)",
        "Rule(_erase, lambda builder, step, shadow: shadow)",
    ),
    Planted(
        "compiled forward mode: a choice takes the tangent of its other arm",
        "vlad/ir/ad/forward.py",
        'code.op("select", args[0], *tangents[1:])',
        'code.op("select", args[0], tangents[2], tangents[1])',
    ),
    Planted(
        "compiled reverse mode: a second read of an array forgets the first",
        "vlad/ir/ad/reverse.py",
        'code.op("instantiate", self.total(array), size)',
        'code.op("instantiate", ir.NULL, size)',
    ),
    Planted(
        "congruence: variables of a loop that start equal stay equal",
        "vlad/ir/analysis/congruence.py",
        "if refined == leaders:",
        "if True:",
    ),
    Planted(
        "vertical_fusion: a fused item is always the first",
        "vlad/ir/passes/vertical_fusion.py",
        "copy.bind([loop.index for loop in build.loops], indices)",
        "copy.bind([loop.index for loop in build.loops], [*indices[:-1], ir.FALSE])",
    ),
    Planted(
        "in_place: an array that is still wanted is updated in place",
        "vlad/ir/passes/in_place.py",
        " and array not in live",
        "",
    ),
    Planted(
        "guard_finite: a run that meets 0 × ∞ is not done again",
        "vlad/ir/passes/guard_finite.py",
        'code.op("-", total, total)',
        "ir.ZERO",
    ),
    Planted(
        "regions: compaction forgets a root",
        "vlad/native/codegen/function.py",
        "in enumerate(types) if type == ir.REF]",
        "in enumerate(types) if type == ir.REF][1:]",
    ),
    Planted(
        "both engines: a call with too few arguments spreads a list",
        "vlad/values/arguments.py",
        "return code.count > written and",
        "return code.count > written + 1 and",
    ),
    Planted(
        "both engines: a computed zero wipes out a pole or a branch point",
        "vlad/primitives/chain_rule.py",
        "parse_term(singular) if singular else ",
        "",
    ),
    Planted(
        "both engines: the first operand of max takes all of a tie",
        "vlad/primitives/scalar.py",
        '"(- (%wins x r) (* 0.5 (%tie x y)))", "(- (%wins y r) (* 0.5 (%tie x y)))"',
        '"(%wins x r)", "(- (%wins y r) (%tie x y))"',
    ),
    Planted(
        "a lazy array: a page that is opened again comes from the base, without its updates",
        "vlad/native/runtime/lazy_array.ll",
        "[%root, %search], [%child, %descend]",
        "[0, %search], [%child, %descend]",
    ),
    Planted(
        "lazy_arrays: no array is left lazy, so a gradient copies one for each update",
        "vlad/ir/passes/lazy_arrays.py",
        "if not self.unpaid:",
        "if True:",
    ),
    Planted(
        "auto: the lines that the evaluator wrote are written again",
        "vlad/values/replay.py",
        "self._to_skip = 0, self._lines_out\n",
        "self._to_skip = 0, 0\n",
    ),
    Planted(
        "BLAS: each thread multiplies the first rows",
        "vlad/native/runtime/foreign.ll",
        "%skipped = mul i64 %step, %first",
        "%skipped = mul i64 %step, 0",
    ),
)


@contextmanager
def worker_with(fault: Planted) -> Iterator[Worker]:
    with tempfile.TemporaryDirectory() as folder:
        for part in "vlad", "prelude":
            shutil.copytree(ROOT / part, Path(folder, part))
        path = Path(folder, fault.file)
        before, after = path.read_text(encoding="utf-8").split(fault.right)
        path.write_text(before + fault.wrong + after, encoding="utf-8")
        with Worker(folder) as worker:
            yield worker
