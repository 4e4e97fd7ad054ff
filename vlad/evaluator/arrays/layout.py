"""Functions that move, stretch and gather the elements of arrays.

Those that are a `Kernel` are nearly all linear, and serve as their own derivatives. So they take shadows as well as
values (see `sparse_tangents`). A shadow may have no shape of its own, which is why shapes are passed beside it. The
other functions only compute shapes and indices.
"""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Any

import numpy as np

from vlad.evaluator.run import Run
from vlad.primitives.ieee import ABSENT
from vlad.syntax.data import MOST_AXES, NIL, Array, items_of, packed
from vlad.values import messages
from vlad.values.messages import Fault
from vlad.values.representation import Shadow, Value
from vlad.values.sparse_tangents import Index, Scattered, Shape, dense, piece, quietly

# Shapes and indices


def shape_list(x: Value) -> Value:
    """The shape of a real or an array, as a program sees it."""
    return NIL if type(x) is float else _listed(x.shape)


@lru_cache(256)
def _listed(shape: Shape) -> Value:
    return packed([*map(float, shape), NIL])


def whole_numbers(reals: Value) -> Shape:
    return tuple([int(real) for real in items_of(reals)])


def checked_indices(run: Run, name: str, indices: Array, shape: Shape) -> Index:
    """Those of some items of an array of this shape."""
    run.allot(len(indices) * math.prod(shape[1:]))
    is_index = (indices >= 0) & (indices < shape[0]) & (indices == np.floor(indices))
    if not is_index.all():
        raise Fault(messages.bad_index(name, float(indices[is_index.argmin()]), float(shape[0])))
    return indices.astype(np.intp)


def item_shape(run: Run, name: str, item: Value, first: Shape | bool, count: float) -> Shape:
    """Check an item of a loop that stores `count` items. `first` is the first item's shape, or #f for that item."""
    shape: Shape | None = () if type(item) is float else getattr(item, "shape", None)
    if shape is None:
        raise Fault(messages.bad_item(name, item))
    if isinstance(first, bool):
        run.allot(int(count) * math.prod(shape), work=0)
    elif shape != first:
        raise Fault(messages.unlike_items(name, _listed(first), _listed(shape)))
    return shape


def stacked_shape(items: Value) -> Shape:
    first = () if items is NIL else np.shape(items[0])
    count = 0
    while items is not NIL:
        count, items = count + 1, items[1]
    return _possible((count, *first))


def _possible(shape: Shape) -> Shape:
    if len(shape) > MOST_AXES:
        raise Fault(messages.too_many_axes(len(shape)))
    # NumPy refuses such lengths even beside a 0.
    if math.prod([length or 1 for length in shape]) >= 1 << 60:
        raise MemoryError
    return shape


def blank(run: Run, shape: Shape) -> Array:
    """Stands for an array of which only the shape matters."""
    run.allot(math.prod(shape), work=0)
    return np.broadcast_to(0.0, _possible(shape))


def with_length(shape: Shape, axis: int, *length: int) -> Shape:
    """With another length along `axis`, or else without that axis."""
    return (*shape[:axis], *length, *shape[axis + 1 :])


def contiguous(run: Run, x: Array) -> Array:
    """Every array that a program sees is in row-major order."""
    run.allot(x.size)
    return np.ascontiguousarray(x)


# Pieces


def take(run: Run, x: Shadow, index: Index, shape: Shape) -> Shadow:
    if type(x) is float:
        return ABSENT
    part = (dense(x) if type(x) is Scattered else x)[index]
    return part if type(part) is np.ndarray else float(part)


def put(run: Run, x: Shadow, index: Index, shape: Shape) -> Shadow:
    return piece(x, index, shape)


def replace(run: Run, x: Shadow, item: Value, index: Index, shape: Shape) -> Shadow:
    """On a shadow it only zeroes the part at `index`, so `item` is then 0."""
    if type(x) is float:
        return ABSENT
    run.allot(math.prod(shape))
    copy = dense(x).copy()
    copy[index] = item
    return copy


def append(run: Run, a: Array, b: Array) -> Array:
    run.allot(a.size + b.size)
    return np.concatenate((a, b))


def stack(run: Run, items: Shadow, shape: Shape, step: int) -> Array:
    """`items` is a list or its shadow, which starts with the last item when `step` is -1."""
    run.allot(math.prod(shape))
    found = _items(items, shape[0])
    if len(shape) == 1:
        return np.array(found[::step], dtype=np.float64)
    whole = np.empty(shape)
    for index, item in enumerate(found[::step]):
        whole[index] = dense(item)
    return whole


def unstack(run: Run, x: Shadow, shape: Shape, step: int) -> Shadow:
    items: Shadow = ABSENT
    if type(x) is not float:
        ordered = dense(x)[::-step]
        for item in ordered.tolist() if len(shape) == 1 else ordered:
            items = item, items
    return items


def by_order(run: Run, items: Shadow, count: int, order: int) -> Shadow:
    """From a list of `count` series, the series of lists. Any part of either may be the symbolic zero."""
    each = [series if type(series) is tuple else (ABSENT,) * order for series in _items(items, count)]
    return tuple([packed([*same_order, ABSENT]) for same_order in zip(*each, strict=True)]) or ABSENT


def by_item(run: Run, lists: Shadow, count: int, order: int) -> Shadow:
    """The inverse of `by_order`."""
    if type(lists) is not tuple:
        return ABSENT
    return packed([*zip(*[_items(items, count) for items in lists], strict=True), ABSENT])


def _items(items: Shadow, count: int) -> list[Shadow]:
    found: list[Shadow] = []
    for _ in range(count):
        item, items = items or (ABSENT, ABSENT)
        found.append(item)
    return found


# Whole arrays


def reshape(run: Run, x: Shadow, old: Shape, new: Shape) -> Shadow:
    """The shape () is that of a real."""
    if old and type(x) is float:
        return ABSENT
    result = np.asarray(dense(x)).reshape(_possible(new))
    return result if new else float(result)


def transpose(run: Run, x: Shadow) -> Shadow:
    return ABSENT if type(x) is float else dense(x).T


@quietly
def conform(run: Run, x: Shadow, like: Value) -> Shadow:
    """`x` in the shape of `like`: summed along each axis that `like` lacks, and stretched along each that `x` does."""
    have: Shape = () if type(x) is float else x.shape
    want: Shape = () if type(like) is float else like.shape
    if have == want:
        return x
    run.allot(math.prod(want), work=math.prod(have))
    x = dense(x)
    if not want:
        return float(x.sum(initial=ABSENT))
    extra = len(have) - len(want)
    summed = tuple([axis for axis, n in enumerate(have) if axis < extra or (want[axis - extra] == 1 and n != 1)])
    if summed:
        x = x.sum(axis=summed, keepdims=True, initial=ABSENT)[(0,) * extra]
    return x if np.shape(x) == want else np.broadcast_to(x, want)


@quietly
def greatest(run: Run, x: Array, axis: int | None) -> Value:
    """Along an axis, which stays with length 1, or else over all."""
    run.allot(0, work=x.size)
    return float(x.max()) if axis is None else x.max(axis=axis, keepdims=True)


@quietly
def shares(x: Array, best: Value, axis: int | None) -> Any:
    """The part of the derivative of `greatest` that falls to each element."""
    ties = x == best
    return ties / ties.sum(axis=axis, keepdims=True)


def winners(x: Array, axis: int | None) -> Array:
    """1 for the first element that `greatest` could take, and 0 for the others."""
    mask = np.zeros(x.size if axis is None else x.shape)
    np.put_along_axis(mask, np.expand_dims(x.argmax(axis), axis or 0), 1.0, axis or 0)
    return mask.reshape(x.shape)
