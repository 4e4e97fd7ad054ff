"""The stiff benchmarks. A run fails unless its answer is the known one."""

from importlib.util import find_spec

import pytest

from tests.support.profiles import only_long
from vlad.bench.stiff import STIFF, Cvodes, Diffrax
from vlad.bench.vlad_engines import Compiler, Evaluator
from vlad.cli.selection import select


def test_they_run_only_when_named_and_only_they_have_these_peers(tmp_path):
    chosen = select(["stiff"], 1)
    assert [benchmark.name for benchmark in chosen] == ["stiff-rober", "stiff-hires", "stiff-vdpol"]
    assert all(benchmark.program.is_file() and not Evaluator(tmp_path, 1).program(benchmark) for benchmark in chosen)
    for peer in Cvodes(tmp_path, 1), Diffrax(tmp_path, 1):
        assert all(map(peer.program, chosen))
        assert not any(map(peer.program, select([], 1)))


@pytest.mark.parametrize("name", STIFF)
@pytest.mark.parametrize("kind", [only_long(kind) for kind in (Compiler, Cvodes, Diffrax)])
def test_each_side_gives_the_known_answer(tmp_path, kind, name):
    if kind is not Compiler and find_spec(kind.package) is None:
        pytest.skip(f"needs {kind.package}")
    assert kind(tmp_path, 300).run(STIFF[name], 2).count == 2
