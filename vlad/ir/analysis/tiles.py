"""Register tiling, by unroll-and-jam: how the lanes of an outer loop go through an inner loop that runs along rows.

    parallel i:  s = sum k: w[i, k] x[k];  y[i] = tanh s

With i in the lanes, `tanh` is a vector but each read of w is a gather. With k in them it is the other way round. A
*tile* has both. It is the inner loop with a copy of its body for each of the outer loop's lanes, its *rows*, and with
its own index in lanes. The rows share what they have in common, such as x[k], and no sum waits for another.
"""

from __future__ import annotations

from vlad.ir import nodes as ir
from vlad.ir import ops
from vlad.ir.analysis.uniformity import lanes_for
from vlad.ir.attributes import Lanes, Tile
from vlad.ir.builder import Builder
from vlad.ir.folding import MINUS_ZERO
from vlad.ir.traversal import free_variables

_ALLOWED = ops.having(ops.Memory.NONE, ops.Memory.LOAD, ops.Memory.STORE) - ops.having(ops.Work.SCALAR_ROUTINE)
_LARGEST = 60  # statements


def tile_of(inner: ir.Parallel, outer: Lanes, register_width: int) -> Tile | None:
    """None unless the body is straight-line code, and each access is to a row or to one element."""
    body = [s for s in inner.body.statements if type(s) is ir.Op and s.name in _ALLOWED]
    if not len(body) == len(inner.body.statements) <= _LARGEST or not (alone := lanes_for(inner, register_width)):
        return None
    loads, stores = [[op for op in body if op.name in names] for names in (("load",), ops.STORES)]
    if (
        any(op.args[1] not in alone.linear for op in stores)
        or any(op.args[1] not in alone.linear and not alone.uniform(op.args[1]) for op in loads)
        or any(op.args[0] in outer.wide for op in loads + stores)
        or not {op.args[0] for op in loads}.isdisjoint([op.args[0] for op in stores])
    ):
        return None
    jam = _Jam(inner, outer)
    for op in body:
        jam.copy(op)
    loop = jam.loop()
    lanes = lanes_for(loop, register_width)
    shares = any(op.args[1] in alone.linear and outer.uniform(op.args[1]) for op in loads + stores)
    return Tile(loop, lanes, jam.inputs, jam.active, shares) if lanes else None


class _Jam:
    def __init__(self, inner: ir.Parallel, outer: Lanes) -> None:
        self.inner, self.outer, self.code = inner, outer, Builder()
        self.index = ir.Var(ir.INT)
        own = [variable for variable in free_variables([inner]) if not outer.uniform(variable)]
        self.inputs = [{variable: ir.Var(variable.type) for variable in own} for _ in range(outer.width)]
        self.active = ir.fresh([ir.INT] * outer.width)
        self.totals = [ir.fresh(ir.types_of(inner.outs[1:])) for _ in self.inputs]
        self.rows: list[dict[ir.Operand, ir.Operand]] = [
            dict([*inputs.items(), *zip(inner.outs, (self.index, *totals), strict=True)])
            for inputs, totals in zip(self.inputs, self.totals, strict=True)
        ]

    def copy(self, op: ir.Op) -> None:
        code, each = self.code, [[row.get(arg, arg) for arg in op.args] for row in self.rows]
        if op.name not in ops.STORES:
            for row, args in zip(self.rows, each, strict=True):
                row[op.outs[0]] = code.op(op.name, *args)
            return
        if op.name == "store_add":
            for args, active in zip(each[1:], self.active[1:], strict=True):
                args[3] = self.unless_idle(args[3], active)
        if op.name == "store_add" and self.outer.uniform(op.args[1]):
            # All rows add to one element, so it is read and written once.
            total = ir.Var(ir.REAL)
            code.append(ir.Op((total,), tuple(each[0][:3]), "load"))
            for args in each:
                code.append(ir.Op((more := ir.Var(ir.REAL),), (total, args[3]), "reduce_add"))
                total = more
            op, each = ir.Op(op.outs, op.args, "store"), [[*each[0][:3], total]]
        for args in each:
            code.append(ir.Op((ir.Var(ir.INT),), tuple(args), op.name))

    def unless_idle(self, amount: ir.Operand, active: ir.Var) -> ir.Operand:
        """An inactive row repeats the first, and must add nothing. It costs least to clear a factor that is fixed."""
        code, op = self.code, self.code.maker(amount)
        if op and op.name == "%negate":
            return code.op(op.name, self.unless_idle(op.args[0], active))
        if op and op.name == "d*":
            fixed, other = sorted(op.args, key=lambda x: (type(x) is ir.Const, code.maker(x) is not None))
            return code.op(op.name, self.unless_idle(fixed, active), other)
        return code.op("select", active, amount, MINUS_ZERO)

    def loop(self) -> ir.Parallel:
        inner, results = self.inner, self.inner.body.results or ()
        starts = [row.get(start, start) for row in self.rows for start in inner.starts[1:]]
        following = [row.get(result, result) for row in self.rows for result in results[1:]]
        body = ir.Block(self.code.statements, (self.rows[0][results[0]], *following))
        outs = (self.index, *[total for totals in self.totals for total in totals])
        return ir.Parallel(outs, (inner.starts[0], *starts, inner.count), body)
