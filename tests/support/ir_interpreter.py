"""Runs IR in plain Python, by the meanings in `vlad/ir/ops.py`, as the judge of the passes and the transforms.

A real is a float and an int is an int. A ref is None for null, a tuple for a box, or a list for an array. Only the
values of the scalar primitives are vlad's own, and `tests/primitives/` checks those. What would be undefined in
compiled code, such as reading outside an array or before it is filled, fails an assertion.
"""

import math
import operator
import struct
from bisect import bisect_left
from copy import deepcopy
from itertools import product, zip_longest
from typing import NamedTuple

from vlad.ir import nodes as ir
from vlad.primitives.scalar import SCALARS

_NOTHING = {ir.REAL: 0.0, ir.INT: 0, ir.REF: None}
_MOST_ITERATIONS = 10_000
_WORD = 2**26


class Outcome(NamedTuple):
    results: tuple | None
    written: list
    stopped_by: str | None  # "error", "fail" or "deoptimise"


def outcome(function, *args, backwards=False):
    """With `backwards`, each parallel loop runs from its last iteration to its first."""
    machine, given = _Machine(backwards), deepcopy(args)
    try:
        return Outcome(machine.call(function, given), machine.written, None)
    except _Stopped as stopped:
        return Outcome(None, machine.written, stopped.args[0])
    finally:
        assert repr(given) == repr(args), "the caller's array was changed"


def results(function, *args):
    found = outcome(function, *args)
    assert found.stopped_by is None
    return found.results


class _Stopped(Exception):
    pass


class _Machine:
    def __init__(self, backwards):
        self.backwards = backwards
        self.written = []

    def call(self, function, args):
        return self.block(function.body, dict(zip(function.parameters, args, strict=True)))

    def block(self, block, values):
        for s in block.statements:
            values.update(zip(s.outs, self.statement(s, _read(s.args, values), values), strict=True))
        assert block.results is not None, "control reached the end of a block that never ends"
        return _read(block.results, values)

    def statement(self, s, args, values):
        match s:
            case ir.Op():
                result = MEANINGS[s.name](*args)
                return [{ir.REAL: float, ir.INT: int, ir.REF: lambda ref: ref}[s.outs[0].type](result)]
            case ir.Box():
                return [args]
            case ir.Unbox():
                return [_NOTHING[out.type] for out in s.outs] if args[0] is None else args[0][: len(s.outs)]
            case ir.Call():
                return self.call(s.function, args)
            case ir.Host() if s.site.fatal:
                raise _Stopped(s.site.action.value)
            case ir.Host():
                self.written += deepcopy(args)
                return []
            case ir.If():
                return self.block(s.yes if args[0] else s.no, values)
            case ir.While():
                return self.in_order(s, args, values)
            case ir.Parallel():
                first, *carried, count = args
                for index in range(first, count)[:: -1 if self.backwards else 1]:
                    values.update(zip(s.outs, (index, *carried), strict=True))
                    _, *carried = self.block(s.body, values)
                return max(first, count), *carried
        raise NotImplementedError(s)

    def in_order(self, loop, carried, values):
        for _ in range(_MOST_ITERATIONS):
            values.update(zip(loop.outs, carried, strict=True))
            if not self.block(loop.header, values)[0]:
                return carried
            carried = self.block(loop.body, values)
        raise AssertionError("the loop does not end")


def _read(operands, values):
    return tuple(values[x] if isinstance(x, ir.Var) else None if x is ir.NULL else x.value for x in operands)


class _Sparse(list):
    """An array that must be written out before it is read."""


class _Lazy(_Sparse):
    """A copy that goes on reading its base, which must therefore stay as it `was`."""

    base = was = ()


def _lazy_clone(array):
    if array is None:
        return None
    copy = _Lazy(array)
    copy.base, copy.was = (array.base, array.was) if type(array) is _Lazy else (array, list(array))
    return copy


def _write_out(ref):
    assert type(ref) is not _Lazy or ref.base == ref.was, "the base of a lazy array was changed"
    return list(ref) if isinstance(ref, _Sparse) else ref


def _lazily(change):
    def changed(array, *element):
        change(elements := _write_out(array), *element)
        array[:] = elements
        return array

    return changed


def _place(array, index, size):
    assert type(array) is list and 0 <= index < size <= len(array), f"element {index} of {size} is not in {array}"
    return index


def _load(array, index, size):
    element = array[_place(array, index, size)]
    assert element is not None, "the element has no value yet"
    return element


def _store(array, index, size, real):
    array[_place(array, index, size)] = real
    return 0


def _store_add(array, index, size, real):
    return _store(array, index, size, _load(array, index, size) + real)


def _on_a_copy(change):
    def changed(array, *element):
        change(copy := array.copy() if type(array) is list else array, *element)
        return copy

    return changed


def _instantiate(array, size):
    return [0.0] * size if array is None else _write_out(array)


def _deep_add(x, y):
    if x is None or y is None or type(x) is int:
        return y if x is None else x
    if type(x) is float:
        return x + y
    sums = [_deep_add(a, b) for a, b in zip_longest(x, y)]
    return tuple(sums) if type(x) is tuple else sums


def _deep_add_in_place(x, y, may_take_y):
    total = _deep_add(x, y if may_take_y else deepcopy(y))
    if type(x) is not list:
        return total
    x[:] = total
    return x


def _product_add(*operands):
    (c, *in_c), (a, *in_a), (b, *in_b), (m, n, k, scale) = [operands[first : first + 4] for first in range(0, 16, 4)]

    def at(array, layout, i, j):
        return array, layout[0] + i * layout[1] + j * layout[2], len(array)

    for i, j, p in product(range(m), range(n), range(k)):
        _store_add(*at(c, in_c, i, j), scale * _load(*at(a, in_a, i, p)) * _load(*at(b, in_b, p, j)))
    return 0


def densify(x, y):
    if x is None or type(x) is int:
        return x
    if type(x) is float:
        return 0.0 if y is None else y
    return (tuple if type(x) is tuple else list)(densify(a, b) for a, b in zip_longest(x, (y or ())[: len(x)]))


def _with_zeros(x, zero):
    if type(x) in (tuple, list):
        return type(x)(_with_zeros(part, zero) for part in x)
    return zero if type(x) is float and x == 0 else x


def _trim(array, size):
    assert size <= len(array)
    del array[size:]
    return array


def _to_real(i):
    assert i >= 0
    return i


def _same(x, y):
    return x == y if type(x) is int else x is y


def _square_bound(limit, strictly):
    """Reals from 0 up are in the order of their bits, so bisect those."""

    def real(bits):
        return struct.unpack("d", struct.pack("q", bits))[0]

    below = operator.lt if strictly else operator.le
    count = bisect_left(range((0x7FF << 52) + 1), True, key=lambda bits: not below(math.sqrt(real(bits)), limit))
    return real(count - 1) if count else limit if math.isnan(limit) else -math.inf


def _foreign(*operands):
    raise NotImplementedError("only compiled code has a library to call")


def _shape(value):
    return [*map(_shape, value)] if isinstance(value, list | tuple) else 0.0 if type(value) is float else value


def _all_finite(value):
    return all(map(_all_finite, value)) if isinstance(value, list | tuple) else value is None or math.isfinite(value)


def _draw_key(seed, key, stream, rounds_left):
    step = seed // _WORD + stream * 25633281 + 41475559 + (seed + 2**32) // _WORD**2 * rounds_left * 15485863
    return (sum(divmod(key % _WORD * 49128917, _WORD)) + step) % _WORD


MEANINGS = {name: row.evaluate for name, row in SCALARS.items()} | {
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
    "=": operator.eq,
    "%unordered": lambda x, y: math.isnan(x) or math.isnan(y),
    "d+": operator.add,
    "d-": operator.sub,
    "d*": operator.mul,
    "d/": SCALARS["/"].evaluate,
    "small_power": SCALARS["expt"].evaluate,
    "square_bound": _square_bound,
    "iadd": operator.add,
    "isub": operator.sub,
    "imul": operator.mul,
    "index": lambda row, length, item: row * length + item,
    "size_mul": operator.mul,
    "ieq": _same,
    "ine": lambda x, y: not _same(x, y),
    "slt": operator.lt,
    "ult": lambda x, y: x % 2**64 < y % 2**64,
    "or": operator.or_,
    "to_int": int,
    "to_length": lambda x: int(min(x, 2**60)) if x > 0 else 0,
    "is_extreme": lambda x: not 1e-60 <= x <= 1e60,
    "is_whole": lambda x: x.is_integer() and abs(x) < 2**63,
    "to_real": _to_real,
    "signed_to_real": float,
    "draw_seed": lambda x: int(x) if abs(x) < 2**53 else 0,
    "draw_counter": int,
    "draw_high_word": lambda x: x // _WORD,
    "draw_key": _draw_key,
    "draw_round": lambda left, right, key: (left + sum(divmod(((right + key) % _WORD) ** 2, _WORD))) % _WORD,
    "draw_real": lambda left, right: (left % _WORD * _WORD + right % _WORD + 0.5) / _WORD**2,
    "select": lambda test, yes, no: yes if test else no,
    "copy": lambda x: x,
    "opaque": lambda x: x,
    "assume_ordinary": lambda x, exempt: x,
    "assume_finite": lambda x: x,
    "assume_all_finite": lambda x, size: x,
    "all_finite": _all_finite,
    "stop_gradient": lambda x: x,
    "reduce_add": operator.add,
    "add_term": operator.add,
    "reduce_max": max,
    "deep_add": _deep_add,
    "densify": densify,
    "densify_marked": lambda x, y, zero: _with_zeros(densify(x, y), zero),
    "conforms": lambda tag, ref, other_tag, other_ref: (tag, _shape(ref)) == (other_tag, _shape(other_ref)),
    "alloc": lambda size: [None] * size,
    "zeros": lambda size: [0.0] * size,
    "instantiate": _instantiate,
    "load": _load,
    "update": _on_a_copy(_store),
    "init": _on_a_copy(_store),
    "scatter_add": _on_a_copy(_store_add),
    "mark_sparse": lambda x: x,
    "one_hot": lambda index, size, real: _Sparse(real if i == index else 0.0 for i in range(size)),
    "foreign": _foreign,
    "store": _store,
    "store_add": _store_add,
    "deep_add_in_place": _deep_add_in_place,
    "product_add": _product_add,
    "matvec_add": lambda *x: _product_add(*x[:3], 0, *x[3:10], 0, x[10], 1, *x[11:]),
    "clone": deepcopy,
    "trim": _trim,
    "size": len,
    "lazy_clone": _lazy_clone,
    "lazy_instantiate": lambda array, size: _Lazy([0.0] * size) if array is None else array,
    "lazy_densify": densify,
    "lazy_load": lambda array, index, size: _load(_write_out(array), index, size),
    "lazy_store": _lazily(_store),
    "lazy_store_add": _lazily(_store_add),
    "is_lazy": lambda ref: isinstance(ref, _Sparse),
    "write_out": _write_out,
}
