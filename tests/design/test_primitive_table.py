"""The table of primitives, and everything that must stay in step with it."""

import ast
import inspect
import re
from importlib import import_module
from pathlib import Path

import pytest

import vlad
from vlad.driver.library import LIBRARIES, library_index, prelude_index
from vlad.evaluator import expansions
from vlad.evaluator.arrays import expansions as array_expansions
from vlad.flow import arrays, primitives
from vlad.folders import prelude_folder
from vlad.primitives.kernels import KERNELS
from vlad.primitives.procedures import COMPARISONS, NUMERICS, PRIMITIVES, Primitive, names_of_kind
from vlad.primitives.routines import MOST_ARGUMENTS, MOST_ARRAYS_READ, ROUTINES, Role
from vlad.primitives.scalar import TESTS
from vlad.syntax.expander import PASSES_TO
from vlad.values import messages

ROWS = [row for row in PRIMITIVES.values() if isinstance(row, Primitive)]
EVALUATED = [row for row in ROWS if not row.compiled_only]

# The handlers, the rows that they are for, and how many parameters come before the operands.
ENGINES = {
    "evaluator": (expansions.HANDLERS, [row for row in EVALUATED if row.kind not in ("array", "kernel")], 1),
    "evaluator, arrays": (array_expansions.ARRAY_HANDLERS, [row for row in EVALUATED if row.kind == "array"], 1),
    "compiler": (primitives.HANDLERS, [row for row in ROWS if row.kind not in ("array", "kernel")], 2),
    "compiler, arrays": (arrays.ARRAY_HANDLERS, [row for row in ROWS if row.kind == "array"], 2),
}


@pytest.mark.parametrize("engine", ENGINES)
def test_the_handlers_are_exactly_those_of_the_rows(engine):
    handlers, rows, _ = ENGINES[engine]
    assert handlers.keys() == {row.name for row in rows}


@pytest.mark.parametrize("engine", ENGINES)
def test_each_handler_takes_the_operands_of_its_row(engine):
    handlers, rows, leading = ENGINES[engine]
    for row in rows:
        inspect.signature(handlers[row.name]).bind(*[row.name] * (leading + row.arity))


def test_no_name_has_two_rows():
    others = [name for kind in {row.kind for row in ROWS} for name in names_of_kind(kind)]
    assert len(PRIMITIVES) == len(NUMERICS) + len(COMPARISONS) + len(others)


def test_each_lowering_is_in_the_prelude():
    assert [row.lowering for row in ROWS if row.lowering and row.lowering not in prelude_index()] == []


def test_each_kernel_names_procedures_of_the_prelude_and_a_function_of_the_evaluator():
    for row in KERNELS.values():
        assert {row.own, row.library, row.blocked} - {""} <= prelude_index().keys()
        module, _, name = row.evaluate.partition(".")
        function = getattr(import_module(f"vlad.evaluator.arrays.{module}"), name)
        inspect.signature(function).bind("run", *row.operands)


def test_each_foreign_routine_fits_the_general_call():
    for row in ROUTINES.values():
        roles = [role for role, _ in row.arguments]
        assert len(roles) + roles.count(Role.LETTER) <= MOST_ARGUMENTS
        assert sum(role in (Role.IN, Role.INOUT, Role.SPOILT) for role in roles) <= MOST_ARRAYS_READ


def test_each_internal_name_that_python_spells_is_defined():
    defined = {*PRIMITIVES, *TESTS, *prelude_index(), *[name for each in LIBRARIES for name in library_index(each)]}
    spelled = {
        node.value
        for package in ("api", "evaluator", "flow", "primitives", "syntax")
        for path in Path(vlad.__path__[0], package).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and re.fullmatch(r"%[\w?-]{2,}", node.value)
    }
    assert "%det-by-rules" in spelled
    assert spelled - defined == {PASSES_TO}


def test_the_compiler_knows_exactly_the_faults_that_the_prelude_raises():
    text = "".join(path.read_text(encoding="utf-8") for path in Path(prelude_folder()).rglob("*.vlad"))
    assert set(re.findall(r"\(%fault \(list '(\w+)", text)) == primitives.FAULTS.keys()
    assert {"error", *re.findall(r"\(%raise '([\w-]+)", text)} == messages.RAISED.keys()
