"""The evaluator names its NumPy functions in text, so that it can import them late. mypy cannot check those names."""

import ast
import re
from importlib import import_module
from pathlib import Path

import vlad.evaluator
from vlad.evaluator.arrays import MODULES, Kernel
from vlad.evaluator.arrays.partials import RULES
from vlad.evaluator.arrays.taylor_arithmetic import SERIES_RULES


def test_each_kernel_has_a_derivative():
    assert RULES.keys() == set(Kernel)


def test_each_kernel_has_a_series():
    assert SERIES_RULES.keys() == set(Kernel)


def test_each_function_that_a_step_names_exists():
    named = {
        found
        for path in Path(vlad.evaluator.__path__[0]).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
        for found in re.findall(rf"(?<![\w.])({'|'.join(MODULES)})\.(\w+)", node.value)
    }
    assert {tuple(kernel.function.split(".")) for kernel in Kernel} < named
    assert [each for each in named if not hasattr(import_module(f"vlad.evaluator.arrays.{each[0]}"), each[1])] == []
