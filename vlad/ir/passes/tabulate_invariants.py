"""Computes once what an inner loop would compute again for each iteration of the loop around it.

    parallel i: parallel k: x[i] / exp s[k]    becomes    t = build k: exp s[k];  parallel i: parallel k: x[i] / t[k]

The columns of a Jacobian are such a nest, since each would run the whole primal again. The tables are filled by a copy
of the first iteration, from which `simplify` then drops all that they do not need.
"""

from __future__ import annotations

from collections.abc import Sequence

from vlad.ir import nodes as ir
from vlad.ir.assumptions import deoptimising, unchecked
from vlad.ir.builder import Builder
from vlad.ir.parallel import is_short, volume
from vlad.ir.rewriter import renamed_body
from vlad.ir.tabulation import Table, loading, storing, tabulable, worth_tabulating
from vlad.ir.traversal import free_variables, walk, with_blocks

_MOST_TABLES = 32


def tabulate_invariants(body: ir.Block, ad_done: bool) -> ir.Block:
    """It waits until AD is done, so that the tables are no residuals. The outermost loop that gains gets them."""
    changed = False

    def block(old: ir.Block) -> ir.Block:
        nonlocal changed
        statements: list[ir.Statement] = []
        for s in old.statements:
            new = _tabulated(s) if type(s) is ir.Parallel and not is_short(s) else None
            statements += new or [with_blocks(s, block)]
            changed |= bool(new)
        return ir.Block(statements, old.results)

    new = block(body) if ad_done else body
    return renamed_body(new) if changed else body


def _tabulated(outer: ir.Parallel) -> list[ir.Statement] | None:
    inner_loops, statements = [s for s in outer.iteration if type(s) is ir.Parallel], walk([outer])
    # A failure here now deoptimises, which one that `attempt` may catch must not.
    if not inner_loops or any(type(s) is ir.Host and s.site.numerical for s in statements):
        return None
    inside: set[ir.Operand] = {out for s in statements for out in s.outs}
    changing = _changing(outer)
    nests = {
        value: nest
        for inner in inner_loops
        for value, nest in tabulable(inner, repeats=False)
        if value not in changing and inside.isdisjoint([loop.count for loop in nest])
    }
    if not nests:
        return None
    chosen = worth_tabulating(inner_loops, set(nests))
    if not 0 < len(chosen) <= _MOST_TABLES:
        return None

    code, tables = Builder(), dict[ir.Operand, Table]()
    for value in chosen:
        assert type(value) is ir.Var
        size = volume(code, [loop.count for loop in nests[value]])
        tables[value] = Table(value, nests[value], ir.Var(ir.REF), size)
    code.append(_filling(code, outer, list(tables.values())))
    body = loading(_checked_once(outer.iteration, changing), (), tables)
    return [*code.statements, ir.Parallel(outer.outs, outer.args, ir.Block(body, outer.body.results))]


def _filling(code: Builder, outer: ir.Parallel, tables: Sequence[Table]) -> ir.While:
    """A loop that runs the first iteration, if there is one."""
    starts = [code.op("alloc", table.size) for table in tables]
    once = code.op("select", code.op("ieq", outer.count, ir.FALSE), ir.FALSE, ir.TRUE)
    first = ir.Parallel(outer.outs, (*outer.starts, once), outer.body)
    filling = storing(first, None, tables, starts, [table.array for table in tables]).sequential()
    return ir.While(filling.outs, filling.args, filling.header, deoptimising(filling.body))


def _changing(outer: ir.Parallel) -> set[ir.Operand]:
    """The variables that may differ between its iterations."""
    changing, known, statements = set[ir.Operand](outer.outs), 0, walk(outer.iteration)
    while known != len(changing):
        known = len(changing)
        for s in statements:
            if not s.blocks:
                changing.update(() if changing.isdisjoint(s.args) else s.outs)
                continue
            test = s.header.results or () if type(s) is ir.While else s.args[-1:]
            sources = [s.yes.results, s.no.results] if type(s) is ir.If else [s.args, s.blocks[-1].results]
            for place, out in enumerate(s.outs):
                if not changing.isdisjoint([*test, *[each[place] for each in sources if each]]):
                    changing.add(out)
    return changing


def _checked_once(statements: Sequence[ir.Statement], changing: set[ir.Operand]) -> list[ir.Statement]:
    """Without the checks that the first iteration has passed for all, which would keep the tables' work alive."""
    kept: list[ir.Statement] = []
    for s in statements:
        if changing.isdisjoint(free_variables([s])):
            kept += unchecked([s])
        elif type(s) is ir.Parallel and s.count not in changing:
            kept.append(ir.Parallel(s.outs, s.args, ir.Block(_checked_once(s.iteration, changing), s.body.results)))
        else:
            kept.append(s)
    return kept
