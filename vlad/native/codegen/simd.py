"""The function of one parallel loop as SIMD code, in which each iteration does `width` of the loop's, one in each lane.

`ir.analysis.uniformity` has decided which values are vectors, and has the terms. What is uniform is written just as
`FunctionWriter` writes it. `vectors` has the arithmetic, `vector_accesses` the arrays, and this file the control.

A *mask*, a vector of i1, says which lanes are *active*: those whose index is below the loop's count and, in an arm of a
varying branch, only those that took it. Arithmetic runs in all lanes, since a value that is never used does no harm.
The mask matters only where a lane touches memory or adds to a total. With a width of 4, `sum a[i] for i < 6` runs as

    i = 0   no mask          totals += a[0] a[1] a[2] a[3]
    i = 4   mask = 1 1 0 0   totals += a[4] a[5]  -    -

and the four totals are added up after the loop. So the body is written twice: for the *whole* iterations, and for the
*remainder*. That is not scalar code, so an element has the same bits wherever it lies. Where masks would cost a body
next to nothing, its masked form serves for both.
"""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy

from vlad.ir import nodes as ir
from vlad.ir import ops
from vlad.ir.analysis.costs import masks_cost_little
from vlad.ir.analysis.overlaps import in_strides, overlaps, slides
from vlad.ir.analysis.uniformity import diverges
from vlad.ir.attributes import Tile
from vlad.ir.folding import MINUS_ZERO
from vlad.ir.parallel import reductions
from vlad.ir.traversal import walk
from vlad.native.abi import Word
from vlad.native.codegen.lowerings import TYPES
from vlad.native.codegen.vector_accesses import AccessWriter
from vlad.native.codegen.vectors import ALL
from vlad.native.codegen.writer import NOT_VECTORISED, phis

_INSTRUCTIONS = ops.having(ops.Work.INSTRUCTION) & ops.having(ops.Memory.NONE)
_LONGEST_UNTESTED_ARM = 12


class LaneWriter(AccessWriter):
    def branch(self, branch: ir.If) -> None:
        """If the test varies, both arms run, each under its own mask, and each lane then selects its own results."""
        if self.lanes.uniform(*branch.args):
            super().branch(branch)
            return
        outer_mask, taken = self.mask, self.flag(branch.args[0], self.width)
        others = self.value(f"xor {self.truths} {taken}, {ALL}")
        yeses = self.masked_arm(branch.yes, branch.outs, self.both(outer_mask, taken))
        noes = self.masked_arm(branch.no, branch.outs, self.both(outer_mask, others))
        self.mask, self.heap_checked = outer_mask, False
        for out, yes, no in zip(branch.outs, yeses, noes, strict=True):
            self.names[out] = self.chosen(taken, self.type_of(out), yes, no)

    def masked_arm(self, arm: ir.Block, outs: tuple[ir.Var, ...], mask: str) -> list[str]:
        """Its results. It is skipped if no lane is active, since it may be long, fail, or load at a uniform index."""
        self.mask = mask
        if _is_brief(arm):
            return [self.vector(result) for result in self.block(arm) or ()]
        label, zeros = self.unique("lanes"), ["zeroinitializer"] * len(outs)
        incoming = {self.label: zeros}
        self.add(f"br i1 {self.any_of(mask)}, label %{label}, label %{label}.end")
        self.start(label)
        if (results := self.block(arm)) is not None:
            incoming[self.label] = [self.vector(result) for result in results]
            self.add(f"br label %{label}.end")
        self.start(f"{label}.end")
        return zeros if results is None else [*map(self.value, phis(map(self.type_of, outs), incoming))]

    def loop(self, loop: ir.Loop) -> None:
        if type(loop) is ir.Parallel and loop.index in self.lanes.linear:
            self.in_lanes(loop)
        elif type(loop) is ir.Parallel and (tile := self.lanes.tiles.get(loop.index)):
            self.tiled(loop, tile)
        elif diverges(loop, self.lanes):
            self.divergent(loop)
        elif (
            type(loop) is ir.Parallel
            and loop.starts[0] is ir.FALSE
            and slides(loop, self.lanes)
            and not self.regions.allocates(loop)
        ):
            super().loop(in_strides(loop, self.lanes.width))
        else:
            super().loop(loop)

    def divergent(self, loop: ir.Loop) -> None:
        """It also carries the mask of the lanes that have not finished."""
        outer_mask, going, mark = self.mask, self.unique("%going"), self.load(Word.TOP)
        active = ""

        def header() -> str:
            nonlocal active
            if isinstance(loop, ir.Parallel):
                test = self.value(f"icmp ult {self.ints} {self.vector(loop.index)}, {self.vector(loop.count)}")
            else:
                test = self.flag((self.block(loop.header) or ())[0], self.width)
            active = self.both(going, test)
            return self.any_of(active)

        def body() -> list[str]:
            self.mask, following = active, []
            for out, result in zip(loop.outs, self.block(loop.body) or (), strict=True):
                new, mask = self.name_for(result, out), active if out in self.varying else ALL
                following.append(self.chosen(mask, self.type_of(out), new, self.name(out)))
            if self.regions.allocates(loop):
                self.store(Word.TOP, mark)
            self.poll_in(loop)
            return [*following, active]

        carried = {self.name(out): self.type_of(out) for out in loop.outs} | {going: self.truths}
        self.write_loop(carried, [*map(self.name_for, loop.starts, loop.outs), outer_mask], header, body)
        self.mask, self.heap_checked = outer_mask, False

    def tiled(self, loop: ir.Parallel, tile: Tile) -> None:
        """The first lane is always active, and a row whose lane is not takes the first one's inputs."""
        firsts = {variable: self.in_lane(variable, 0) for variable in tile.inputs[0]}
        for lane, (inputs, active) in enumerate(zip(tile.inputs, tile.active, strict=True)):
            flag = self.flags[active] = self.value(f"extractelement {self.truths} {self.mask}, i64 {lane}")
            self.names[active] = self.value(f"zext i1 {flag} to i64")
            for variable, own in inputs.items():
                choices = [f"{TYPES[own.type]} {name}" for name in (self.in_lane(variable, lane), firsts[variable])]
                self.names[own] = self.value(f"select i1 {flag}, {', '.join(choices)}")
        inner = copy(self)
        inner.merging, inner.sums = {}, {}
        inner.take_up(tile.lanes, [tile.loop])
        inner.in_lanes(tile.loop)
        self.count, self.label, self.block_start = inner.count, inner.label, inner.block_start
        for place, out in enumerate(loop.outs[1:]):
            totals, vector = tile.loop.outs[1 + place :: len(loop.outs) - 1], "poison"
            for lane, total in enumerate(totals):
                vector = self.value(f"insertelement {self.reals} {vector}, double {self.name(total)}, i64 {lane}")
            self.names[out] = vector if out in self.varying else self.name(totals[0])

    def in_lanes(self, loop: ir.Parallel) -> None:
        self.reductions = reductions(loop) or []
        self.begin_sums()
        totals = self.all_iterations(loop)
        self.end_sums()
        for out, start, total, op in zip(loop.outs[1:], loop.starts[1:], totals, self.reductions, strict=True):
            if op.name == "reduce_max":
                reduced = f"call double @llvm.vector.reduce.fmaximum.v{self.width}f64({self.reals} {total})"
            else:
                added = self.sum_of_lanes(total, self.width)
                reduced = f"fadd{self.module.fast_math(out)} double {self.name(start)}, {added}"
            self.names[out] = self.value(reduced)

    def all_iterations(self, loop: ir.Parallel) -> list[str]:
        """It gives a vector for each total, in which each lane has reduced its own terms."""
        index, count, groups = self.name(loop.starts[0]), loop.count, overlaps(loop, self.lanes)
        totals = [
            self.vector(start if op.name == "reduce_max" else MINUS_ZERO)
            for op, start in zip(self.reductions, loop.starts[1:], strict=True)
        ]
        is_even = loop.starts[0] is ir.FALSE and type(count) is ir.Const and count.value % self.width == 0
        is_never_whole = type(count) is ir.Const and count.value < self.width
        is_once = self.lanes.tiles or (not groups and masks_cost_little(loop, self.lanes, self.module.target))
        if is_even or not (is_never_whole or is_once):
            self.begin_merging(groups)
            index, *totals = self.iterations(loop, [index, *totals], masked=False)
            self.end_merging()
            if is_even:
                return totals
            self.is_often_whole = False
            # An inner loop would wait for each result if it had only one register.
            has_loops = any(isinstance(s, ir.Loop) for s in walk(loop.body.statements))
            totals = self.narrowed(totals, min(self.width, self.register * (2 if has_loops else 1)))
        return self.iterations(loop, [index, *totals], masked=True)[1:]

    def narrowed(self, totals: Sequence[str], width: int) -> list[str]:
        """Go on in fewer lanes."""
        each, folded = [self.parts(total, width) for total in totals], []
        self.use_width(width)
        for op, (total, *others) in zip(self.reductions, each, strict=True):
            for other in others:
                greater = f"call {self.reals} @llvm.maximum.v{width}f64({self.reals} {total}, {self.reals} {other})"
                total = self.value(greater if op.name == "reduce_max" else f"fadd {self.reals} {total}, {other}")
            folded.append(total)
        return folded

    def iterations(self, loop: ir.Parallel, starts: list[str], masked: bool) -> list[str]:
        """It gives the index and the totals. Without a mask, it stops before an iteration that would need one."""
        outer_names, outer_flags = self.names, self.flags
        self.names, self.flags = dict(outer_names), dict(outer_flags)
        (index, *totals), end = map(self.name, loop.outs), self.name(loop.count)
        mark = self.load(Word.TOP) if self.regions.allocates(loop) else ""
        # A count is far below 2^63, so this cannot wrap.
        limit = end if masked else self.value(f"sub nsw i64 {end}, {self.width - 1}")

        def active() -> str:
            left = self.value(f"sub i64 {end}, {index}")
            return self.value(f"icmp slt {self.ints} {self.steps('i64')}, {self.splat('i64', left)}")

        def body() -> list[str]:
            self.mask = self.iteration_mask = active() if masked else ALL
            results = self.block(loop.body) or ()
            if mark:
                self.store(Word.TOP, mark)
            self.poll_in(loop)
            return [self.value(f"add nuw nsw i64 {index}, {self.width}"), *map(self.name, results[1:])]

        carried = {index: "i64"} | dict.fromkeys(totals, self.reals)
        self.write_loop(carried, starts, lambda: self.value(f"icmp slt i64 {index}, {limit}"), body, NOT_VECTORISED)
        self.names, self.flags = outer_names, outer_flags
        return [index, *totals]


def _is_brief(arm: ir.Block) -> bool:
    """Whether it is a little arithmetic, which costs less than the test for an active lane."""
    is_arithmetic = all(type(s) is ir.Op and s.name in _INSTRUCTIONS for s in arm.statements)
    return arm.results is not None and is_arithmetic and len(arm.statements) <= _LONGEST_UNTESTED_ARM
