"""A sequential loop whose body has packs (see `ir.analysis.packs`), in vectors of two lanes.

A pack's operations have a lane each. The loop's other arithmetic is done in both lanes alike, and so is all that it
carries. So a real that both operations read is at hand with no shuffle, and the sum of their results needs only one:
(a, b) + (b, a). No bit changes.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from vlad.ir import nodes as ir
from vlad.ir import ops
from vlad.ir.analysis.packs import ARITHMETIC, SUMS, Pack, Pair
from vlad.native.codegen.lowerings import LOWERINGS, template

if TYPE_CHECKING:
    from vlad.native.codegen.function import FunctionWriter

_VECTOR = "<2 x double>"


class PackWriter:
    """Each real gets its scalar name as well, which LLVM drops if nothing reads it."""

    def __init__(self, writer: FunctionWriter) -> None:
        self.writer = writer
        self.vectors: dict[Pair, str] = {}

    def loop(self, loop: ir.While, body: Sequence[ir.Statement | Pack]) -> None:
        writer = self.writer
        carried = {writer.unique("%both") if x.type == ir.REAL else writer.name(x): x for x in loop.outs}

        def passed(operands: Sequence[ir.Operand]) -> list[str]:
            pairs = zip(loop.outs, operands, strict=True)
            return [self.vector((x, x)) if out.type == ir.REAL else writer.name(x) for out, x in pairs]

        def header() -> str:
            for name, x in carried.items():
                if x.type == ir.REAL:
                    self.bind((x, x), name)
            self.run(loop.header.statements)
            return writer.flag((loop.header.results or ())[0])

        def iteration() -> list[str]:
            self.run(body)
            following = passed(loop.body.results or ())
            writer.poll_in(loop)
            return following

        types = {name: _VECTOR if x.type == ir.REAL else writer.type_of(x) for name, x in carried.items()}
        writer.write_loop(types, passed(loop.starts), header, iteration)

    def run(self, steps: Sequence[ir.Statement | Pack]) -> None:
        for step in steps:
            if isinstance(step, Pack):
                self.lower(step.name, step.outs, step.args)
            elif type(step) is ir.Op and step.name in ARITHMETIC:
                a, b, alike = step.args[0], step.args[-1], [(x, x) for x in step.args]
                is_across = step.name in SUMS and ((a, b) in self.vectors or (b, a) in self.vectors)
                self.lower(step.name, (step.outs[0], step.outs[0]), [(a, b), (b, a)] if is_across else alike)
            else:
                self.writer.statement(step)

    def lower(self, name: str, outs: Pair, args: Sequence[Pair]) -> None:
        """Never with fast math, by which the lanes of one real might come to differ."""
        writer, stem = self.writer, self.writer.unique("%v")
        text, result, callees = template(LOWERINGS[name], ops.OPS[name].arguments, 2, "", writer.linker.prefix)
        writer.add(text.format(stem, *map(self.vector, args)))
        writer.linker.called += callees
        self.bind(outs, result.name.format(stem))

    def bind(self, pair: Pair, vector: str) -> None:
        self.vectors[pair] = vector
        for lane, x in enumerate(dict.fromkeys(pair)):
            self.writer.names[x] = self.writer.value(f"extractelement {_VECTOR} {vector}, i64 {lane}")

    def vector(self, pair: Pair) -> str:
        writer, (a, b) = self.writer, pair
        if pair in self.vectors:
            return self.vectors[pair]
        if swapped := self.vectors.get((b, a)):
            return writer.value(f"shufflevector {_VECTOR} {swapped}, {_VECTOR} poison, <2 x i32> <i32 1, i32 0>")
        first = writer.value(f"insertelement {_VECTOR} poison, double {writer.name(a)}, i64 0")
        return writer.value(f"insertelement {_VECTOR} {first}, double {writer.name(b)}, i64 1")
