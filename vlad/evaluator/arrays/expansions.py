"""The evaluator's handlers of the array primitives, which write steps. The prelude has checked the arguments."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from vlad.evaluator.arrays import Kernel, files
from vlad.evaluator.arrays.loops import items_backwards, sum_of_items
from vlad.evaluator.builder import Builder
from vlad.evaluator.invocation import Handler, Invocation
from vlad.evaluator.run import Run
from vlad.evaluator.steps import IS_REAL, RUN, Atom, Const, Var, unwatched
from vlad.primitives.procedures import PRIMITIVES, Primitive
from vlad.syntax.core import Literal, Local, Variable
from vlad.values import messages
from vlad.values.messages import Fault
from vlad.values.representation import SourceCode, Value


def _shape(builder: Builder, array: Atom) -> Atom:
    return builder.apply("{0}.shape", array)


def _real(result: Var) -> Var:
    result.real = True
    return result


def _contiguous(use: Invocation, array: Atom) -> Atom:
    return use.builder.apply("layout.contiguous({0}, {1})", RUN, array, carries=1, site=use.site)


# Reading and writing


def _checked_index(name: str, index: Value, bound: float) -> float:
    if type(index) is float and 0.0 <= index < bound and index.is_integer():
        return index
    raise Fault(messages.bad_index(name, index, bound))


def _take(builder: Builder, array: Atom, index: Atom) -> Atom:
    return builder.operate(Kernel.TAKE, array, index, _shape(builder, array))


def _slice(use: Invocation, array: Atom, start: Atom, end: Atom) -> Atom:
    return _take(use.builder, array, use.builder.apply("slice(int({0}), int({1}))", start, end))


def _indices(use: Invocation, name: Atom, array: Atom, indices: Atom) -> Atom:
    shape = _shape(use.builder, array)
    return use.builder.apply("layout.checked_indices({0}, {1}, {2}, {3})", RUN, name, indices, shape, site=use.site)


def _add_at(use: Invocation, name: Atom, array: Atom, indices: Atom, items: Atom) -> Atom:
    builder, shape = use.builder, _shape(use.builder, array)
    pieces = builder.operate(Kernel.PUT, items, _indices(use, name, array, indices), shape)
    # Reshaping writes them out.
    return builder.elementwise("+", array, builder.operate(Kernel.RESHAPE, pieces, shape, shape), site=use.site)


def _replace(use: Invocation, array: Atom, indices: Atom, item: Atom) -> Atom:
    builder = use.builder
    index = builder.apply("layout.whole_numbers({0})", indices)
    return builder.operate(Kernel.REPLACE, array, item, index, _shape(builder, array), site=use.site)


def _reshape(use: Invocation, array: Atom, lengths: Atom) -> Atom:
    builder = use.builder
    shape = builder.apply("layout.whole_numbers({0})", lengths)
    return builder.operate(Kernel.RESHAPE, array, _shape(builder, array), shape, site=use.site)


# Making


def _stacked(use: Invocation, items: Atom, step: int) -> Atom:
    shape = use.builder.apply("layout.stacked_shape({0})", items, site=use.site)
    return use.builder.operate(Kernel.STACK, items, shape, Const(step), site=use.site)


def _build(use: Invocation, name: Atom, count: Atom, f: Atom) -> Atom:
    builder = use.builder
    if (real := _constant_result(builder, f)) is not None:
        like = builder.apply("layout.blank({0}, (int({1}),))", RUN, count, site=use.site)
        return _contiguous(use, builder.conform(real, like))
    return _stacked(use, items_backwards(builder, name, count, f, use.site), -1)


def _constant_result(builder: Builder, f: Atom) -> Atom | None:
    """The real that `f` is known to return whatever its argument, with no effect."""
    code = builder.code_of(f)
    if not isinstance(code, SourceCode) or not isinstance(code.source.parameter, Variable):
        return None
    body, captured = code.source.body, code.source.captured
    result: Atom
    if isinstance(body, Literal):
        result = Const(body.value)
    elif isinstance(body, Local) and body.variable in captured:
        result = builder.captured(f, len(captured))[captured.index(body.variable)]
    else:
        return None
    return result if builder.outcome(IS_REAL, result) else None


# Reducing


def _along(reduce: Callable[[Invocation, Atom, Atom, Atom], Atom]) -> Handler:
    """`reduce` gets the array, the axis and the shape of its result, in which that axis has length 1."""

    def expand(use: Invocation, index: Atom, array: Atom) -> Atom:
        builder = use.builder
        axis, shape = builder.apply("int({0})", index), _shape(builder, array)
        unit_axis = builder.apply("layout.with_length({0}, {1}, 1)", shape, axis)
        without_axis = builder.apply("layout.with_length({0}, {1})", shape, axis)
        return builder.operate(Kernel.RESHAPE, reduce(use, array, axis, unit_axis), unit_axis, without_axis)

    return expand


def _total_along(use: Invocation, array: Atom, axis: Atom, shape: Atom) -> Atom:
    return _total(use, array, use.builder.apply("layout.blank({0}, {1})", RUN, shape, site=use.site))


def _total(use: Invocation, array: Atom, like: Atom) -> Atom:
    """A program's sums start from +0.0, though those of shadows do not."""
    return use.builder.elementwise("+", use.builder.conform(array, like), 0.0)


def _greatest(use: Invocation, array: Atom) -> Atom:
    return _real(use.builder.operate(Kernel.GREATEST, array, Const(None)))


def _greatest_along(use: Invocation, array: Atom, axis: Atom, shape: Atom) -> Atom:
    return use.builder.operate(Kernel.GREATEST, array, axis)


# Matrices


def _product(use: Invocation, m: Atom, b: Atom) -> Atom:
    """A vector in second place goes in as one column, and the result comes back as a vector."""
    builder = use.builder
    shape = _shape(builder, b)
    columns = builder.operate(Kernel.RESHAPE, b, shape, builder.apply("(*{0}, 1)[:2]", shape))
    result = builder.operate(Kernel.PRODUCT, m, columns, site=use.site)
    wanted = builder.apply("(len({0}), *{1}[1:])", m, shape)
    return builder.operate(Kernel.RESHAPE, result, _shape(builder, result), wanted)


def _in_prelude(use: Invocation, *operands: Atom) -> Atom:
    row = PRIMITIVES[use.name]
    assert isinstance(row, Primitive)
    return use.call(use.builder.apply(_prelude_procedure, RUN, Const(row.lowering)), operands)


def _prelude_procedure(run: Run, name: str) -> Value:
    return run.library(name)


def _directly(kernel: Kernel) -> Handler:
    return lambda use, *operands: use.builder.operate(kernel, *operands, site=use.site)


ARRAY_HANDLERS: Final[dict[str, Handler]] = {
    "%shape": lambda use, a: use.builder.apply("layout.shape_list({0})", a),
    "%index": lambda use, name, i, n: _real(use.builder.apply(_checked_index, name, i, n, site=use.site)),
    "%item": lambda use, a, i: _take(use.builder, a, use.builder.apply("int({0})", i)),
    "%take": lambda use, name, a, indices: _take(use.builder, a, _indices(use, name, a, indices)),
    "%add-at": _add_at,
    "%replace": _replace,
    "%build": _build,
    "%sum": lambda use, name, count, f: sum_of_items(use.builder, name, count, f, use.site),
    "%stack": lambda use, items: _stacked(use, items, 1),
    "%slice": _slice,
    "%append": _directly(Kernel.APPEND),
    "%reshape": _reshape,
    "%transpose": lambda use, m: _contiguous(use, use.builder.operate(Kernel.TRANSPOSE, m)),
    "%total": lambda use, a: _total(use, a, Const(0.0)),
    "%greatest": _greatest,
    "%shift": lambda use, a: _greatest(use, use.builder.apply(unwatched, a, carries=0)),
    "%total-along": _along(_total_along),
    "%greatest-along": _along(_greatest_along),
    "%csv": lambda use, path, column: use.builder.apply(files.read_csv, RUN, path, column, site=use.site),
    "%table": lambda use, path: use.builder.apply(files.read_table, RUN, path, site=use.site),
    "%write-csv": lambda use, path, table: use.builder.apply(files.write_csv, RUN, path, table, site=use.site),
    "%matmul": _product,
    **dict.fromkeys(("%factorise", "%solve-factored", "%cholesky", "%det", "%log-det"), _in_prelude),
}
