"""Every name and test that docs/papers.md cites exists."""

import pkgutil
import re

from tests.support.paths import ROOT
from vlad.manual.entries import entries

PAGE = (ROOT / "docs" / "papers.md").read_text(encoding="utf-8")
ROWS = [re.split(r"(?<!\\)\|", line)[1:-1] for line in PAGE.splitlines() if re.match(r"\| (?!in the \w+ \|)", line)]


def cited(column):
    return [word for row in ROWS for word in re.findall(r"`(.*?)`", row[column])]


def defined(pattern, folder, files):
    texts = [path.read_text(encoding="utf-8") for path in (ROOT / folder).glob(files)]
    return {name for text in texts for name in re.findall(pattern, text, re.MULTILINE)}


def test_the_page_has_five_papers_and_each_row_a_name_and_a_test():
    assert len(re.findall("^## ", PAGE, re.MULTILINE)) == 5
    assert ROWS and [row for row in ROWS if len(row) != 3 or "`" not in row[1] or "`" not in row[2]] == []


def test_every_cited_name_exists():
    names = entries().keys() | defined(r"^\(define \(*([^\s()%]+)", "prelude", "**/*.vlad")

    def exists(name):
        if name.startswith("vlad."):
            return pkgutil.resolve_name(name) is not None
        if name.startswith("vlad "):
            return (ROOT / "vlad" / "cli" / f"{name.split()[1]}.py").is_file()
        return name in names or (ROOT / name).is_file()

    assert [name for name in cited(1) if not exists(name)] == []


def test_every_cited_test_exists():
    tests = defined(r"^def (test_\w+)", "tests", "**/test_*.py")
    assert [test for test in cited(2) if test not in tests and not (ROOT / "tests" / test).is_file()] == []
