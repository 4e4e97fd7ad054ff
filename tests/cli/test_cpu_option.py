"""`--cpu` and `VLAD_CPU`: code for an older processor, run on this one."""

import json
import math
import platform

import numpy as np
import pytest

import vlad
from vlad.bench.cpp_peers import HandDerived
from vlad.bench.instructions import INSTRUCTIONS
from vlad.bench.processes import execute_jax
from vlad.cli.main import main
from vlad.native import llvm
from vlad.native.processors import processors

WAVES = "(sum-n (real 1000) (lambda (i) (sin i)))"

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="names processors of x86-64")


def test_the_answer_is_the_same_and_each_processor_has_its_own_cached_code(cli):
    for cpu, hits in ("native", 0), ("generic", 0), ("generic", 1):
        result = cli("run", "--engine", "native", "--timings", "--cpu", cpu, "-e", WAVES)
        assert float(result.stdout) == pytest.approx(math.fsum(map(math.sin, range(1000))), rel=1e-9)
        assert json.loads(result.stderr)["cache_hits"] == hits


@on_x86
def test_generic_code_has_no_wide_registers_and_the_option_overrides_the_variable(cli, monkeypatch):
    monkeypatch.setenv("VLAD_CPU", "nonsense")
    assembly = cli("explain", "--emit", "asm", "--cpu", "generic", "-e", WAVES).stdout
    assert "%xmm" in assembly and "%ymm" not in assembly and "%zmm" not in assembly


def test_the_variable_reaches_code_that_is_called_from_python(monkeypatch):
    compiled_for, object_code = set(), llvm.object_code

    def watched(text, level, cpu=None):
        compiled_for.add(cpu)
        return object_code(text, level, cpu)

    monkeypatch.setattr(llvm, "object_code", watched)
    monkeypatch.setenv("VLAD_CPU", "generic")
    f = vlad.evaluate("(lambda (x) (array-sum (exp x)))", engine="native", cache=False)
    assert vlad.grad(f)(np.arange(9.0)) == pytest.approx(np.exp(np.arange(9.0)))
    assert processors()["generic"].cpu in compiled_for


@on_x86
@pytest.mark.parametrize("command", [["run", "-e", "1"], ["explain", "-e", "1"], ["bench"]])
def test_a_processor_whose_instructions_this_one_lacks_is_refused(command, monkeypatch, capsys):
    features = llvm.host_features() - {"avx512vl"}
    monkeypatch.setattr(llvm, "host_features", lambda: features)
    assert main([*command, "--cpu", "x86-64-v4"]) == 2
    assert "x86-64-v4, whose code cannot run on this processor" in capsys.readouterr().err
    monkeypatch.setenv("VLAD_CPU", "x86-64-v4")
    with pytest.raises(vlad.VladError, match=r"VLAD_CPU .* lacks .*avx512vl"):
        vlad.evaluate("1")


def test_an_unknown_name_is_refused_with_the_known_ones(cli, monkeypatch):
    monkeypatch.setenv("VLAD_CPU", "abacus")
    result = cli("-e", "1")
    assert result.returncode == 2
    assert "VLAD_CPU, which stands for --cpu, needs one of native, generic" in result.stderr


def test_the_peers_of_a_benchmark_can_be_held_to_every_processor():
    assert set(INSTRUCTIONS) == set(processors())


@on_x86
def test_the_peers_are_held_to_the_same_instructions(tmp_path):
    avx2 = INSTRUCTIONS["x86-64-v3"]
    seen = json.loads(execute_jax(["-c", "import json, os; print(json.dumps({**os.environ}))"], 60, "", avx2).printed)
    assert (seen["VLAD_CPU"], seen["OPENBLAS_CORETYPE"]) == ("x86-64-v3", "Haswell")
    assert "--xla_cpu_max_isa=AVX2" in seen["XLA_FLAGS"].split()
    assert "-march=x86-64-v3" in HandDerived(tmp_path, 1, avx2).flags
