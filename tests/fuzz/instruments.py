"""Adapts vlad's compiler to small programs, and notes which parts of it each one reaches.

It changes vlad's modules for good, so it belongs in a process of its own.
"""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from typing import Any

# So that a short loop is cut into chunks for threads, and a small heap is compacted. Later modules copy the first.
_THRESHOLDS = (
    ("vlad.ir.target", "LEAST_CHUNK_WORK", 200),
    ("vlad.native.codegen.function", "SMALLEST_COLLECTION", 0),
)

_IN_LLVM_TEXT = {
    ".careful": "speculation",
    ".lanes": "SIMD lanes",
    "@vlad.fork(": "threads",
    "@vlad.compact(": "compaction",
    "@vlad.array.clone(": "ownership: a copy",
    "@vlad.array.trim(": "appending in place",
    "@vlad.lazy_sum.add(": "lazy sums",
    "@vlad.square_bound(": "a bound on a square",
}


class Instruments:
    def __init__(self) -> None:
        self.optimised = True
        self.reached: set[str] = set()
        for module, name, value in _THRESHOLDS:
            _replace(import_module(module), name, lambda _, value=value: value)
        _replace(import_module("vlad.compiler.pipeline").Lowered, "executable", self._assembling)
        pipeline = import_module("vlad.compiler.pipeline")
        pipeline.SIMPLIFIER = pipeline.SIMPLIFIER._replace(while_it_helps=self._fusing(pipeline.vertical_fusion))

    def _fusing(self, fused: Any) -> Any:
        def noted(*arguments: Any) -> Any:
            body, has_fused = fused(*arguments)
            self._note({"fusion": has_fused})
            return body, has_fused

        return noted

    def _assembling(self, executable: Any) -> Any:
        from vlad.ir.nodes import Box, Loop, Op
        from vlad.ir.traversal import reachable, walk
        from vlad.native.llvm import object_code

        def assemble(text: str, effort: Any) -> bytes:
            """All of vlad's own passes have run, whether or not LLVM's do."""
            effort = effort if self.optimised else type(effort).LEAST
            self._note({label: mark in text for mark, label in _IN_LLVM_TEXT.items()} | {"LLVM's optimiser": effort})
            return object_code(text, effort)

        def noted(lowered: Any, **options: Any) -> Any:
            functions = reachable(lowered.function)
            statements = [statement for function in functions for statement in walk(function.body.statements)]
            seen = {
                "loops": any(isinstance(s, Loop) for s in statements),
                "records": any(type(s) is Box for s in statements),
                "recursive functions": any(function.recursive for function in functions),
                "ownership: in place": any(type(s) is Op and s.name in ("store", "store_add") for s in statements),
            }
            self._note(seen)
            return executable(lowered, assemble, **options)

        return noted

    def _note(self, seen: dict[str, Any]) -> None:
        self.reached.update(label for label, is_seen in seen.items() if is_seen)


def _replace(owner: object, name: str, change: Callable[[Any], Any]) -> None:
    setattr(owner, name, change(getattr(owner, name)))
