"""The table of IR operations in the manual is the compiler's own."""

from tests.support.operations_page import COMMAND, page
from tests.support.pages import text_of


def test_the_page_of_operations_is_current():
    assert text_of("docs/internals/operations.md") == page(), f"run: {COMMAND}"
