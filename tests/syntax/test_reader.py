import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vlad.syntax.data import NIL, Symbol
from vlad.syntax.reader import MAX_NESTING, read, to_datum
from vlad.syntax.source import Source, VladError


def data(text):
    return [to_datum(syntax) for syntax in read(Source("<text>", text))]


@pytest.mark.parametrize(
    ("text", "real"),
    [
        ("3", 3),
        ("+5", 5),
        ("-2.5e-3", -0.0025),
        ("1E3", 1000),
        (".5", 0.5),
        ("1.", 1),
        ("-3/4", -0.75),
        ("#x1f", 31),
        ("#X-1F", -31),
        ("#b101", 5),
        ("#o17", 15),
        ("+inf.0", math.inf),
        ("1e999", math.inf),
        ("#x" + "f" * 300, math.inf),
    ],
)
def test_every_spelling_of_a_real(text, real):
    (value,) = data(text)
    assert type(value) is float and value == real


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_a_real_reads_back_exactly(real):
    assert data(repr(real))[0].hex() == real.hex()


@pytest.mark.parametrize(
    "name", ["inf", "nan", "e", "1+", "1_000", "nil", "t", "...", "-", "a/b", "face", "1e", "x'", "a\\b", "θ′", "٣"]
)
def test_what_is_not_a_real_is_a_name(name):
    assert data(name) == [Symbol(name)]


def test_a_dotted_tail_that_is_a_list_is_spliced():
    assert data("(1 . (2 . (3))) (1 . (2 . 3))") == [(1, (2, (3, NIL))), (1, (2, 3))]


def test_a_quote_mark_stands_for_quote():
    assert data("''a") == data("(quote (quote a))")


def test_strings_have_escapes_and_hide_syntax():
    assert data(r'"a\n\"b\" \\ ; (#|"') == ['a\n"b" \\ ; (#|']


def test_comments_of_three_kinds():
    assert data("1 ; x\n #| a #| b |# ) |# #;(2) #; #; 3 4 '#;5 6 [7 #;8]") == data("1 '6 (7)")


def test_spaces_beyond_ascii_separate_tokens():
    assert data("(1\u00a02\u20033)") == data("(1 2 3)")


def test_each_datum_knows_its_place():
    (form,) = read(Source("f.vlad", "; first\n(é\n\t(b 'c))"))
    inner = form.items[1]
    assert [str(part.span) for part in (form, inner, inner.items[1])] == ["f.vlad:2:1", "f.vlad:3:2", "f.vlad:3:5"]


@pytest.mark.parametrize(
    ("text", "column"),
    [("(. 1)", 2), ("(1 .)", 4), ("(1 . 2 . 3)", 8), (".", 1), ("(a ')", 4), ("#;", 1), ("`a", 1), ('"a\\', 1)],
)
def test_a_fault_is_located(text, column):
    with pytest.raises(VladError, match="syntax") as caught:
        data(text)
    assert caught.value.column == column


def test_the_limit_on_nesting_is_exact():
    read(Source("<text>", "(" * MAX_NESTING + ")" * MAX_NESTING))
    with pytest.raises(VladError, match="nested"):
        read(Source("<text>", "(" * (MAX_NESTING + 1)))


def test_a_long_list_needs_no_recursion():
    (rest,) = data("(" + "a " * 100_000 + ")")
    for _ in range(100_000):
        rest = rest[1]
    assert rest is NIL


@given(st.text(alphabet="()[]\"'#;|.\\/1xe \n", max_size=20))
def test_any_text_is_read_or_gets_a_located_error(text):
    try:
        read(Source("<text>", text))
    except VladError as error:
        assert 0 <= error.span.start < len(text)
