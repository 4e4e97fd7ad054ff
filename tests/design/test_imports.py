"""Imports flow one way, those inside functions too."""

import ast
from functools import cache
from graphlib import TopologicalSorter
from typing import NamedTuple

from tests.support.paths import ROOT

# A module imports only from its own package, and from the packages and top modules before it.
ORDER = """
    recursion lazy folders syntax primitives values evaluator ir flow native compiler driver
    api graph testing gradbench bench manual repl standalone cli __main__
""".split()  # noqa: SIM905

FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / "vlad").rglob("*.py")
}


class Import(NamedTuple):
    user: str
    module: str
    name: str
    only_for_types: bool


@cache
def imports():
    return [each for user, path in FILES.items() for each in imports_in(user, ast.parse(path.read_bytes()).body)]


def imports_in(user, statements, only_for_types=False):
    for statement in statements:
        match statement:
            case ast.Import(names):
                yield from [Import(user, alias.name, "", only_for_types) for alias in names]
            case ast.ImportFrom(module, names, level):
                assert not level, f"{user} has a relative import, which these tests cannot follow"
                for alias in names:
                    whole = f"{module}.{alias.name}"
                    yield Import(user, *((whole, "") if whole in FILES else (module, alias.name)), only_for_types)
            case ast.If(ast.Name("TYPE_CHECKING"), body, otherwise):
                yield from imports_in(user, body, only_for_types=True)
                yield from imports_in(user, otherwise, only_for_types)
            case _:
                for field in "body", "orelse", "finalbody", "handlers", "cases":
                    yield from imports_in(user, getattr(statement, field, ()), only_for_types)


def own_imports():
    """vlad's imports of itself, except those of `vlad/__init__.py`, which only gathers the public names."""
    return [each for each in imports() if each.module.startswith("vlad.") and each.user != "vlad"]


def package_of(module):
    return module.split(".")[1]


def test_each_package_has_a_place_in_the_order():
    assert {package_of(module) for module in FILES if module != "vlad"} == set(ORDER)


def test_each_module_that_is_imported_exists():
    assert [each for each in own_imports() if each.module not in FILES] == []


def test_a_package_imports_only_from_those_before_it():
    places = {module: ORDER.index(package_of(module)) for module in FILES if module != "vlad"}
    assert [each for each in own_imports() if places[each.module] > places[each.user]] == []


def test_modules_make_no_cycle_but_for_the_types_in_annotations():
    graph = TopologicalSorter()
    for each in own_imports():
        if not each.only_for_types:
            graph.add(each.user, each.module)
    order = list(graph.static_order())
    assert order.index("vlad.syntax.source") < order.index("vlad.cli.main")


def test_no_module_imports_a_private_name_of_another():
    assert [each for each in own_imports() if each.name.startswith("_")] == []


def test_the_compiler_imports_nothing_from_the_evaluator():
    """A fault in shared code would not show when one engine is tested against the other."""
    users = [each for each in own_imports() if package_of(each.user) in ("ir", "flow", "native", "compiler")]
    assert [each for each in users if package_of(each.module) == "evaluator"] == []


def test_a_foreign_library_stays_behind_one_module():
    def users_of(library):
        return {each.user for each in imports() if each.module.partition(".")[0] == library}

    assert users_of("llvmlite") == {"vlad.native.llvm"}
    assert users_of("sexpdata") == {"vlad.syntax.reader"}
    assert users_of("clevercsv") == {"vlad.values.csv.sheets"}


def test_no_file_of_tests_imports_a_test_module_or_a_conftest():
    """What they share belongs in `tests/support/`."""
    found = [
        (path.relative_to(ROOT).as_posix(), name)
        for path in (ROOT / "tests").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for name in [getattr(node, "module", None) or "", *(alias.name for alias in node.names)]
        if any(word == "conftest" or word.startswith("test_") for word in name.split("."))
    ]
    assert found == []
