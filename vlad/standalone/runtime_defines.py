"""The value of a define that an executable works out when it runs.

Its shape is known when building. The host puts its leaves in a box of the pool, its *home*, and later code loads
them from there as it would any constant. The first and last versions of a unit may give different shapes: an array
built from no items has one axis. Each shape then has a home, and a flag in the pool says which was filled. Later code
assumes that it was the first, unless assumptions are disabled, and then it branches on the flag.
"""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import NamedTuple

from vlad.flow.constants import Late
from vlad.flow.emitter import Emitter
from vlad.flow.shapes import Shape, leaf_types
from vlad.flow.values import Value, assembled
from vlad.ir import nodes as ir
from vlad.ir.assumptions import NOTHING_FAILS, guard
from vlad.ir.heap_layout import WORD, ZERO_BYTES, Pool, header
from vlad.standalone.units import Unit


class _Home(NamedTuple):
    """`fields` has the place in the box of each leaf."""

    shape: Shape
    ref: int
    fields: list[int]

    def load(self, emitter: Emitter) -> Value:
        types = sorted(leaf_types(self.shape), key=ir.FIELD_ORDER.__getitem__)
        loaded = emitter.code.unbox(ir.constant(ir.REF, self.ref), types) if types else ()
        return assembled(self.shape, iter([loaded[field] for field in self.fields]))


class RuntimeDefine(Late):
    def __init__(self, unit: Unit, pool: Pool) -> None:
        """`self.unit` is the same unit, with versions that fill the homes. One of them must give a value."""
        homes = {v.result: _home(v.result, pool) for v in unit.versions if v.result}
        self._homes = list(homes.values())
        self._flag = _reserve(pool, [ir.INT]) if len(homes) > 1 else 0
        versions = []
        for version in unit.versions:
            if home := version.result and homes[version.result]:
                offsets = tuple([home.ref + WORD * (field + 1) for field in home.fields])
                version = version._replace(homes=offsets, flag=0 if home is self._homes[0] else self._flag + WORD)
            versions.append(version)
        self.unit = unit._replace(versions=tuple(versions))

    def load(self, emitter: Emitter) -> Value:
        first, last = self._homes[0], self._homes[-1]
        if self._flag:
            (flag,) = emitter.code.unbox(ir.constant(ir.REF, self._flag), [ir.INT])
            in_first = emitter.code.op("ieq", flag, ir.FALSE)
            if NOTHING_FAILS in emitter.disabled:
                return emitter.branch(in_first, lambda: first.load(emitter), lambda: last.load(emitter))
            guard(emitter.code, in_first)
        return first.load(emitter)


def _home(shape: Shape, pool: Pool) -> _Home:
    types = leaf_types(shape)
    leaves = sorted(range(len(types)), key=lambda leaf: ir.FIELD_ORDER[types[leaf]])
    return _Home(shape, _reserve(pool, types), sorted(range(len(types)), key=leaves.__getitem__))


def _reserve(pool: Pool, types: Sequence[ir.Type]) -> int:
    """Make room for a box of zeros. `Pool.add` would share it with an equal box, and this one will change."""
    ref = ZERO_BYTES + len(pool.data)
    pool.data += struct.pack("=q", header(types)) + bytes(WORD * len(types))
    return ref
