"""Every form and public name has a text, what a text says of a value is true, and the reference page has them all."""

import re

import pytest

from tests.support.engines import InProcess
from tests.support.paths import ROOT
from vlad.driver.library import LIBRARIES, library_index, public_names
from vlad.manual.entries import entries
from vlad.manual.reference import page, phrases
from vlad.syntax.expander import KEYWORDS

LITERAL = r"[-+]?(\d+|inf\.0)|#[tf]"
SAMPLES = {"f": "sin", "g": "-", "x": "0.5", "n": "3", "init": "7", "l": "'(1 2 3)"}


def test_the_texts_are_those_of_the_public_names():
    included = [name for library in LIBRARIES for name in library_index(library) if not name.startswith("%")]
    assert entries().keys() == {*public_names(), *KEYWORDS, *included}


def test_each_text_starts_with_how_its_name_is_written():
    assert [name for name, entry in entries().items() if not re.match(rf"\(*{re.escape(name)}[ )]", entry.text)] == []


def test_the_reference_page_is_current():
    committed = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    assert committed == page(), "run: python -m vlad.manual > docs/reference.md"


def equations():
    """Each clause "FORM is VALUE" in which every word is a literal, a public name or a sample."""
    for entry in entries().values():
        said = list(phrases(entry.text))
        for form, verb, ending in zip(said, said[1:], said[2:], strict=False):
            value = ending.rstrip(".,;")
            words = set(re.findall(r"[^\s()]+", f"{form} {value}")) - {"#", ".", *entries(), *SAMPLES}
            is_closed = all(re.fullmatch(LITERAL, word) for word in words)
            is_datum = value.startswith(("(", "#(")) or re.fullmatch(LITERAL, value)
            if verb == "is" and form.startswith("(") and is_closed and is_datum and value != ending:
                yield form, value


def test_the_texts_have_examples():
    assert {("(/ 1 0)", "+inf.0"), ("(cons* 1 2 3)", "(1 2 . 3)"), ("(j* x)", "(bundle x (zero x))")} < {*equations()}


@pytest.mark.parametrize(("form", "value"), list(equations()))
def test_an_example_in_a_text_is_true(form, value):
    samples = " ".join(f"(define {name} {sample})" for name, sample in SAMPLES.items())
    quote = "'" if re.match(r"\(\d", value) else ""
    shown = InProcess("eval").shown
    assert shown(f"{samples} {form}") == shown(f"{samples} {quote}{value}")
