"""Every example in the README and the docs is true, and all that they point to exists. See `walkthrough`."""

import re
from functools import cache

import pytest

from tests.support.pages import PAGES, Block, blocks_of, inline_code, prose_of, text_of
from tests.support.paths import ROOT
from tests.support.profiles import is_usual_run
from tests.support.unrun_commands import check_without_running, is_unrun
from tests.support.walkthrough import Walkthrough
from vlad.manual.reference import anchor

FOLDERS = ("benchmarks", "docs", "examples", "prelude", "tests", "vlad")


@pytest.mark.parametrize("page", PAGES)
def test_every_block_does_what_it_shows(page, here, monkeypatch):
    assert not re.search(r"(?m)^ *(```|~~~)", prose_of(page)), "a fence is not closed, or not of backticks"
    engines = ["eval"] if is_usual_run() else ["eval", "native", "auto"]
    Walkthrough(here, monkeypatch).follow(list(blocks_of(page)), engines)


@pytest.mark.parametrize(
    ("kind", "file", "text"),
    [
        ("", "", "anything\n"),
        ("haskell", "", "main = pure ()\n"),
        ("diagram", "", "(+ 1 2)\n"),
        ("scheme", "", "(+ 1 2) ===> 4\n"),
        ("scheme", "", "(+ 1 2) ; 3\n"),
        ("scheme", "unused.vlad", "(+ 1 2)\n"),
        ("scheme", "examples/particle.vlad", "(not in that file)\n"),
        ("console", "", "$ echo 0.51\n0.5\n"),
        ("console", "", "$ false\n"),
        ("sh", "", "false\n"),
        ("sh", "", "vlad bench no-such-benchmark\n"),
        ("sh", "", "pytest tests/test_no_such_file.py\n"),
        ("sh", "", "pytest --no-such-flag\n"),
        ("sh", "", "pip install -e '.[no-such-extra]'\n"),
        ("sh", "", "python benchmarks/evaluator.py --no-such-flag\n"),
        ("repl", "", "vlad> (+ 1 2)\n4\n"),
        ("pycon", "", ">>> 1 + 2\n4\n"),
    ],
)
def test_a_block_that_is_false_or_of_an_unknown_kind_fails(kind, file, text, here, monkeypatch):
    with pytest.raises((AssertionError, SystemExit)):
        Walkthrough(here, monkeypatch).follow([Block(kind, file, text, "here")])


def test_a_measuring_command_in_the_prose_parses(here):
    commands = {code for page in PAGES for code in inline_code(page) if is_unrun(code)}
    # A word in capitals is for the reader to fill in.
    for command in sorted(command for command in commands if not re.search(r"[ \[][A-Z]+\b", command)):
        check_without_running(command, here)


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_somewhere(page):
    def is_there(link):
        file, _, fragment = link.partition("#")
        target = (ROOT / page).parent / file if file else ROOT / page
        if not (fragment and target.is_file()):
            return target.exists() and not fragment
        return fragment in map(anchor, re.findall(r"(?m)^#+ (.*)", prose_of(target)))

    links = re.findall(r"\]\(([^)]*)\)", re.sub(r"`[^`]+`", "", prose_of(page)))
    assert [link for link in links if not link.startswith("https://") and not is_there(link)] == []


@cache
def all_paths():
    return ["/" + path.relative_to(ROOT).as_posix() for folder in FOLDERS for path in (ROOT / folder).rglob("*")]


@pytest.mark.parametrize("page", PAGES)
def test_every_file_that_is_named_exists(page):
    """A name may leave out the folders above it. One with a capital or a star stands for many."""
    pattern = rf"[a-z_/]+\.(py|ll)|({'|'.join(FOLDERS)})/[a-z0-9_./-]*"
    named = [code.rstrip("/") for code in inline_code(page) if re.fullmatch(pattern, code)]
    endings = [*all_paths(), *(f"/{folder}" for folder in FOLDERS)]
    assert [name for name in named if not any(path.endswith(f"/{name}") for path in endings)] == []


def test_the_readme_has_a_row_for_each_page():
    assert sorted(re.findall(r"(?m)^\|.*?\]\((docs/.*?)\)", text_of("README.md"))) == PAGES[1:]
