from tests.support.paths import ROOT


def test_each_pass_has_a_file_of_tests():
    names = [path.name for path in (ROOT / "vlad/ir/passes").glob("[!_]*.py")]
    assert names
    assert [name for name in names if not (ROOT / "tests/ir/passes" / f"test_{name}").exists()] == []
