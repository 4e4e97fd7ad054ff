"""Operations are named by strings, so a misspelt or outdated name would only make a pass miss, or a test pass."""

import ast

import pytest

from tests.support.paths import ROOT
from vlad.ir.ops import OPS

# The place of the name among the arguments.
NAMING_CALLS = {"op": 0, "made_by": 1, "Op": 2}


def literals(node):
    """The strings that an expression may be, or may hold."""
    match node:
        case ast.Constant(str(text)):
            return [text]
        case ast.IfExp(_, yes, no):
            return literals(yes) + literals(no)
        case ast.Tuple(parts) | ast.List(parts) | ast.Set(parts):
            return [text for part in parts for text in literals(part)]
    return []


def called(node):
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", None)


def names_in(source, calls=True, comparisons=True):
    """Each with its line. With `comparisons`, whatever has a `.name` is taken for an operation."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Call(function, args) if calls and (place := NAMING_CALLS.get(called(function))) is not None:
                named = args[place : place + 1]
            case ast.Compare(ast.Attribute(_, "name"), _, others) if comparisons:
                named = others
            case ast.MatchClass(cls, _, fields, patterns) if called(cls) == "Op" and "name" in fields:
                named = [p.value for p in ast.walk(patterns[fields.index("name")]) if isinstance(p, ast.MatchValue)]
            case _:
                continue
        yield from [(node.lineno, text) for each in named for text in literals(each)]


def test_each_way_to_name_an_operation_is_seen():
    source = """
code.op("a" if test else "b", x)
code.made_by(x, "c")
ir.Op(outs, args, "d")
op.name in ("e", *others) or op.name != "f"
match statement:
    case ir.Op(name="g" | "h"): pass
"""
    assert sorted(name for _, name in names_in(source)) == list("abcdefgh")


FOLDERS = {
    "vlad/ir": {},
    "vlad/native": {"calls": False},  # there `op` writes an instruction of LLVM
    "vlad/flow": {"comparisons": False},  # there primitives have names too
    "tests/compiler": {},
    "tests/ir": {},
}


@pytest.mark.parametrize("folder", FOLDERS)
def test_each_operation_that_is_named_exists(folder):
    paths = list((ROOT / folder).rglob("*.py"))
    assert paths
    found = [(path.name, *each) for path in paths for each in names_in(path.read_bytes(), **FOLDERS[folder])]
    assert [(file, line, name) for file, line, name in found if name not in OPS] == []
