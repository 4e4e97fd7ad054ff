"""Every name that a program starts with has a text, and no text is left over."""

import re

from vlad.library import public_names
from vlad.manual.entries import entries
from vlad.syntax.expander import KEYWORDS


def test_the_texts_are_those_of_the_names_in_scope():
    assert entries().keys() == {*public_names(), *KEYWORDS}


def test_each_text_starts_with_how_its_name_is_written():
    assert [name for name, entry in entries().items() if not re.match(rf"\(*{re.escape(name)}[ )]", entry.text)] == []
