"""Vertical fusion, of a producer with its consumers: computes an array's elements where they are read.

    t = build i: a[i] * b[i];  s = sum i: t[i]      becomes      s = sum i: a[i] * b[i]

That is done where no element would be computed twice, or where an element costs about as much as reading it. The loop
that built the array is left for `simplify` to drop, all but its checks.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from vlad.ir import nodes as ir
from vlad.ir import ops
from vlad.ir.assumptions import unchecked
from vlad.ir.builder import Builder
from vlad.ir.passes.licm import licm
from vlad.ir.rewriter import Rewriter
from vlad.ir.traversal import free_variables, needed_for, use_counts, walk

_CHEAP = ops.having(ops.Trait.FUSED_FREELY)
_MOST_CHEAP_STEPS = 4


class _Build(NamedTuple):
    """A nest of parallel loops, outermost first, in which `update` writes each element of an array once."""

    loops: list[ir.Parallel]
    update: ir.Op

    def steps(self, depth: int | None = None) -> list[ir.Statement]:
        """What an element takes, in the outermost `depth` loops."""
        every = [s for loop in self.loops for s in loop.body.statements if s not in self.loops]
        wanted = needed_for(every, [self.update.args[3]])
        outer = {s for loop in self.loops[:depth] for s in loop.body.statements}
        return [statement for statement in wanted if statement in outer]


class _Reading(NamedTuple):
    load: ir.Op
    loops: tuple[ir.Loop, ...]  # those around the load but not around the array


def vertical_fusion(body: ir.Block) -> tuple[ir.Block, bool]:
    """Also gives whether any array was fused, which may let others be."""
    fuser = _Fuser(body)
    if not fuser.wanted and not fuser.added_to_zeros:
        return body, False
    return licm(fuser.copy(body), sizes_hold=False), bool(fuser.producers)


def _build_in(loop: ir.Parallel, place: int) -> _Build | None:
    """The nest that writes the array which the loop carries in this place, if one update does that."""
    loops = [loop]
    while True:
        carried, following = loop.outs[place], (loop.body.results or loop.outs)[place]
        maker = next((statement for statement in loop.body.statements if following in statement.outs), None)
        if type(maker) is ir.Op and maker.name in ("init", "scatter_add") and maker.args[0] is carried:
            return _Build(loops, maker)
        if type(maker) is not ir.Parallel or maker.args[place := maker.outs.index(following)] is not carried:
            return None
        loop = maker
        loops.append(loop)


def _reads_carried(build: _Build) -> bool:
    """Whether an element needs another array that the nest carries, as it may after horizontal fusion."""
    needed = free_variables(build.steps(), build.update.args[3:])
    return any(carried in needed for loop in build.loops for carried in loop.outs[1:])


def _is_cheap(steps: Sequence[ir.Statement]) -> bool:
    costly = [step for step in steps if type(step) is not ir.Op or step.outs[0].type != ir.INT]
    return len(costly) <= _MOST_CHEAP_STEPS and all(type(step) is ir.Op and step.name in _CHEAP for step in costly)


class _Fuser(Rewriter):
    def __init__(self, body: ir.Block) -> None:
        super().__init__(Builder())
        self.uses: Counter[ir.Operand] = use_counts(body)
        self.makers: dict[ir.Operand, ir.Op] = {}
        self.builds: dict[ir.Operand, int] = {}  # each array that a parallel loop gives, and the loops around that
        self.readings: defaultdict[ir.Operand, list[_Reading]] = defaultdict(list)
        self.survey(body, ())
        # Reading these later than the program does would keep them from being changed in place.
        self.updated = {
            array
            for s in walk(body.statements)
            if isinstance(s, ir.Loop) or (type(s) is ir.Op and s.name in ("update", "scatter_add", "deep_add"))
            for array in s.args
        }
        self.producers: dict[ir.Operand, _Build] = {}
        self.wanted: set[ir.Operand] = set()
        self.added_to_zeros: set[ir.Operand] = set()
        for loop in walk(body.statements):
            for place, (array, start) in enumerate(zip(loop.outs, loop.args, strict=False)):
                made = self.makers.get(start) if array in self.builds else None
                if (
                    made
                    and made.name in ("alloc", "zeros")
                    and type(loop) is ir.Parallel
                    and (build := _build_in(loop, place))
                ):
                    self.wanted.update([array] if self.is_wanted(array, build) else [])
                    self.added_to_zeros.update([array] if made.name == "zeros" else [])

    def survey(self, block: ir.Block, loops: tuple[ir.Loop, ...]) -> None:
        for s in block.statements:
            if type(s) is ir.Op:
                self.makers[s.outs[0]] = s
                if s.name == "load" and s.args[0] in self.builds:
                    self.readings[s.args[0]].append(_Reading(s, loops[self.builds[s.args[0]] :]))
            for inner in s.blocks:
                self.survey(inner, (*loops, s) if isinstance(s, ir.Loop) else loops)
            if type(s) is ir.Parallel:
                self.builds |= {out: len(loops) for out in s.outs if out.type == ir.REF}

    def is_wanted(self, array: ir.Operand, build: _Build) -> bool:
        # It must only be read. The one other use is the update that builds it.
        if self.uses[array] != len(self.readings[array]) + 1 or _reads_carried(build):
            return False
        reads = [s.args[0] for s in walk(build.steps()) if type(s) is ir.Op and s.name == "load"]
        return self.updated.isdisjoint(reads) and self.worth_fusing(build, self.readings[array])

    def loop(self, loop: ir.Loop) -> None:
        super().loop(loop)
        new = self.code.statements[-1]
        if type(new) is not ir.Parallel:
            return
        for place, array in enumerate(loop.outs):
            build = _build_in(new, place) if array in self.wanted or array in self.added_to_zeros else None
            filled = build and self.fills(build, new.args[place], self.uses[loop.args[place]] == 1)
            # Its elements may cost more by now, with others fused into them.
            if build and filled and array in self.wanted and self.worth_fusing(build, self.readings[array]):
                self.producers[new.outs[place]] = build

    def fills(self, build: _Build, start: ir.Operand, unshared: bool) -> bool:
        """Whether every element is written, into a new array. Adding to zeros then becomes `init`."""
        code = self.code
        made = code.made_by(start, "alloc") or code.made_by(start, "zeros")
        if not made or self.indices(build, build.update.args[1]) != [loop.index for loop in build.loops]:
            return False
        if Counter(self.lengths(*[loop.count for loop in build.loops])) != Counter(self.lengths(made.args[0])):
            return False
        if unshared:
            made.name, build.update.name = "alloc", "init"
        return True

    def lengths(self, *sizes: ir.Operand) -> list[ir.Operand]:
        """The factors of a size: a constant, and then each other by its canonical name.

        The size may have been worked out before two lengths were found equal, so two sizes are compared by these.
        """
        known, found = 1, list[ir.Operand]()
        pending = list(sizes)
        while pending:
            size = self.code.canonical(pending.pop())
            if type(size) is ir.Const:
                known *= size.value
            elif product := self.code.made_by(size, "size_mul"):
                pending += product.args
            else:
                found.append(size)
        return [ir.constant(ir.INT, known), *found]

    def indices(self, build: _Build, position: ir.Operand) -> list[ir.Operand] | None:
        """The index of each loop of the build, when it wrote the element at this position."""
        code, found = self.code, list[ir.Operand]()
        for loop in reversed(build.loops[1:]):
            length = code.canonical(loop.count)
            if type(position) is ir.Const and type(length) is ir.Const and length.value:
                position, item = list[ir.Operand](
                    ir.constant(ir.INT, part) for part in divmod(position.value, length.value)
                )
            elif (op := code.made_by(position, "index")) and code.canonical(op.args[1]) is length:
                position, _, item = op.args
            else:
                return None
            found.append(item)
        return [position, *reversed(found)]

    def worth_fusing(self, build: _Build, readings: list[_Reading]) -> bool:
        steps = build.steps()
        repeats = [self.repeats(reading) for reading in readings]
        if _is_cheap(steps):
            # An array that is swept again and again is quicker to read from a copy of its own.
            swept = any(extra and own for extra, own in repeats)
            return not swept or not any(type(step) is ir.Op and step.name == "load" for step in steps)
        alone = len(build.loops[0].outs) == 2
        return alone and len(readings) == 1 and not repeats[0][0] and _is_cheap(build.steps(len(build.loops) - 1))

    def repeats(self, reading: _Reading) -> tuple[bool, bool]:
        """Whether some loop around a load reads the same element again, and whether some loop moves it on."""
        indices, pending = set(), [reading.load.args[1]]
        while pending:
            indices.add(index := pending.pop())
            op = self.makers.get(index)
            if op and op.name in ("index", "iadd", "isub"):
                # A sum of two counters meets each element many times.
                counters = [arg for arg in op.args if any(arg is loop.outs[0] for loop in reading.loops)]
                pending += op.args if op.name == "index" else counters[:1]
        own = [type(loop) is ir.Parallel and loop.index in indices for loop in reading.loops]
        return not all(own), any(own)

    def op(self, op: ir.Op) -> None:
        if op.name == "load":
            array, position, _ = self.get(op.args)
            build = self.producers.get(array)
            if build and (indices := self.indices(build, position)):
                copy = Rewriter(self.code)
                copy.bind([loop.index for loop in build.loops], indices)
                self.bind(op.outs, copy.splice(ir.Block(unchecked(build.steps()), build.update.args[3:]), ()))
                return
        super().op(op)
