"""The options that fit vlad's compiler to small programs, and hooks that note which parts of it each one reaches."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from unittest.mock import patch

from vlad.compiler.pipeline import SIMPLIFIER, Hooks
from vlad.driver import tiering
from vlad.ir import nodes as ir
from vlad.ir import ops
from vlad.ir.attributes import Lanes
from vlad.ir.target import Target
from vlad.ir.traversal import walk
from vlad.native.abi import Word
from vlad.native.codegen.module import ModuleWriter
from vlad.native.codegen.regions import Regions
from vlad.native.host.workspace import Workspace
from vlad.native.llvm import host_target

# The label of a program that calls each of these run-time routines.
_ROUTINES = {
    "fork": "threads",
    "foreign": "a product that may call BLAS",
    "product": "loops as products",
    "matvec": "loops as products with a vector",
    "compact": "compaction",
    "array.clone": "in_place: a copy",
    "array.trim": "append_in_place",
    "lazy.clone": "lazy_arrays: a copy",
    "lazy.one_hot": "sparse sensitivities",
    "square_bound": "sqrt_compare",
}


def small_target(optimise: bool, register_width: int) -> Target:
    """Even a short loop is cut into chunks for threads, a short array is left lazy, and a small heap is compacted."""
    target = host_target()._replace(optimise=optimise, register_width=register_width)
    target = target._replace(least_product_side=1, rows_in_block=2)
    return target._replace(least_chunk_work=200, smallest_collection=0, longest_eager=1, elements_per_update=1)


@contextmanager
def little_fuel(fuel: int) -> Iterator[None]:
    """`auto` leaves the evaluator twice: while it holds its output back, and again once some of that is out."""
    with patch.multiple(tiering, FUEL_PER_MILLISECOND=1, _ROUNDS=((fuel, 1), (2 * fuel, None))):
        yield


@contextmanager
def counting_bytes() -> Iterator[list[int]]:
    """Code that is compiled inside frees nothing. The list gets the size of the heap after each run of it."""
    sizes, run = [], Workspace.run

    def counted(space: Workspace, *arguments: object) -> None:
        run(space, *arguments)
        sizes.append(space.context[Word.TOP])

    with patch.object(Regions, "_scan", lambda *_: False), patch.object(Workspace, "run", counted):
        yield sizes


class Instruments:
    def __init__(self) -> None:
        self.reached: set[str] = set()
        self.hooks = Hooks(SIMPLIFIER._replace(while_it_helps=self._fuse), self._on_written)

    def _fuse(self, body: ir.Block) -> tuple[ir.Block, bool]:
        body, has_fused = SIMPLIFIER.while_it_helps(body)
        self._note({"vertical_fusion": has_fused})
        return body, has_fused

    def _on_written(self, writer: ModuleWriter) -> None:
        functions = list(writer.surveys)
        statements = [statement for function in functions for statement in walk(function.body.statements)]
        self._note({label: routine in writer.linker.routines for routine, label in _ROUTINES.items()})
        seen = {
            "loops": any(isinstance(s, ir.Loop) for s in statements),
            "boxes": any(type(s) is ir.Box for s in statements),
            "recursive functions": any(function.recursive for function in functions),
            "in_place": any(type(s) is ir.Op and s.name in ops.STORES for s in statements),
            "careful derivatives": writer.target.negative_zeros,
            "--fast-math": any(writer.fast_math(out) for s in statements for out in s.outs),
            "SIMD lanes": any(isinstance(function.attributes.schedule, Lanes) for function in functions),
            "LLVM's optimiser": writer.target.optimise and any(partition.level for partition in writer.partitions),
        }
        self._note(seen)

    def _note(self, seen: dict[str, bool]) -> None:
        self.reached.update(label for label, is_seen in seen.items() if is_seen)
