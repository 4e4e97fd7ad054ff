"""The reader behind read-csv and read-csv-column, on files as people and spreadsheets write them."""

import numpy as np
import pytest

from tests.support.tables import each_cell
from vlad.syntax.source import VladError
from vlad.values.csv.reading import csv_file

ROWS = [[1900, 30.5, 4], [1901, -47.25, 6.125], [1902, 1e-3, 9.8]]
CLEAN = "year,hare,lynx\n1900,30.5,4\n1901,-47.25,6.125\n1902,1e-3,9.8\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
HEADLESS = CLEAN.partition("\n")[2]


@pytest.fixture
def write(tmp_path):
    def written(content):
        path = tmp_path / "pelts.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return str(path)

    return written


def read_csv(path, column):
    return csv_file(path).reals(column)


def refusal(path, column=None):
    with pytest.raises(VladError) as caught:
        read_csv(path, column)
    assert path in caught.value.message
    return caught.value.message


SAME_TABLE = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "tabs and decimal commas": EUROPEAN.replace(";", "\t"),
    "quoted decimal commas": each_cell('"{}"'.format, EUROPEAN, ";").replace(";", ","),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "quoted": each_cell('"{}"'.format, CLEAN),
    "padded": each_cell("  {} ".format, CLEAN),
    "quoted and padded": each_cell(' "{}" '.format, CLEAN),
    "title": "Pelts\n" + CLEAN,
    "title with separators": "Pelts;;\n;;\n" + EUROPEAN,
    "title with a comma and a year": "Pelts, 1921\n" + CLEAN,
    "title with a comma over semicolons": "Hares, lynx, and pelts\n" + EUROPEAN,
    "wide title and a blank row": "Hares, lynx, and pelts\n\n" + CLEAN,
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n"),
    "bare separators": CLEAN.replace("\n", "\n,,\n"),
    "empty columns at the edges": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "true minus signs": CLEAN.replace("-4", "−4"),
}


@pytest.mark.parametrize("content", SAME_TABLE.values(), ids=SAME_TABLE)
def test_each_way_of_writing_a_table_gives_its_numbers(write, content):
    assert read_csv(write(content), None).tolist() == ROWS
    assert read_csv(write(content), "hare").tolist() == [row[1] for row in ROWS]


@pytest.mark.parametrize("content", [HEADLESS, "Pelts\n" + HEADLESS, EUROPEAN.partition("\n")[2]])
def test_with_no_header_the_first_row_is_kept_and_no_column_has_a_name(write, content):
    assert read_csv(write(content), None).tolist() == ROWS
    assert "no header" in refusal(write(content), "1900")


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("x\n1.5\n-2\n", [[1.5], [-2]]),
        ("1.5\n-2.5\n", [[1.5], [-2.5]]),
        ("7", [[7]]),
        ("# Exported today\n# Source: a survey\nx\n1.5\n2\n", [[1.5], [2]]),
        ("sep=,\nx\n1.5\n2\n", [[1.5], [2]]),
        ('Pelts\n""\nx\n1\n\n2\n', [[1], [2]]),
        ("1,2\n3,4\n", [[1, 2], [3, 4]]),
        ("1,5;2,5\n3,5;4,5\n", [[1.5, 2.5], [3.5, 4.5]]),
        ("a;b\n1,125;2,250\n", [[1.125, 2.25]]),
        ('x\n"1,5"\n"2,25"\n', [[1.5], [2.25]]),
        (",x\n0,1.5\n1,2.5\n", [[0, 1.5], [1, 2.5]]),
    ],
)
def test_small_tables(write, content, rows):
    assert read_csv(write(content), None).tolist() == rows


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_a_name_survives_its_encoding(write, encoding):
    assert read_csv(write("année;coût €\n1;2,5\n2;3,5\n".encode(encoding)), "coût €").tolist() == [2.5, 3.5]


def test_a_name_is_found_in_any_case_but_an_exact_match_wins(write):
    path = write("Time, x ,X\n1,2,3\n")
    assert [read_csv(path, name)[0] for name in ("TIME", " time ", "x", "X")] == [1, 1, 2, 3]


def test_a_header_may_hold_numbers(write):
    assert read_csv(write("place,1900,1901\nnorth,1,2\nsouth,3,4\n"), "1901").tolist() == [2, 4]


@pytest.mark.parametrize(("name", "count"), [("wolf", "no column"), ("ab", "2 columns")])
def test_a_name_that_fits_no_column_or_two_lists_the_headers(write, name, count):
    message = refusal(write("Ab,aB,c\n1,2,3\n"), name)
    assert f'{count} named "{name}"' in message and '"Ab", "aB", "c"' in message


@pytest.mark.parametrize("cell", ["", "NA", "NaN", "inf", '"1,234.5"', "1_0", "12%", "1e999"])
@pytest.mark.parametrize("line", [2, 4])
def test_a_bad_cell_is_located_unless_its_column_is_not_asked_for(write, cell, line):
    lines = ["a,b,c", "1,2,3", "4,5,6", "7,8,9"]
    first, _, last = lines[line - 1].split(",")
    lines[line - 1] = f"{first},{cell},{last}"
    path = write("\n".join(lines))
    assert f'line {line}, column 2 ("b")' in refusal(path)
    assert f'line {line}, column 2 ("b")' in refusal(path, "b")
    assert read_csv(path, "c").tolist() == [3, 6, 9]


@pytest.mark.parametrize(
    ("content", "column", "words"),
    [
        ("a,b,c\n1,2,3\n\n4,5\n", None, 'line 4, column 3 ("c")'),
        ("a,b,c\n1,2\n4,5,6\n", "a", "line 2, column 3"),
        ("a,b\n1,234.5,2\n3,4\n5,6\n", "b", "line 2, column 3"),
        ("a,b\nNA,NA\n1,2\n", None, "line 2, column 1"),
        ("a,b\nkg,m\n1,2\n", None, "line 2, column 1"),
        ("NA,1\n2,3\n", None, "line 1, column 1"),
        ("x\nNA\n1\n", None, "line 2, column 1"),
        ('x\n1\n""\n2\n', "x", 'line 3, column 1 ("x"): the cell is empty'),
        ("a,b\n1,2,3\n4,5,6\n", None, "line 1, column 3"),
        ("x\n1,5\n2,25\n", None, "decimal comma"),
        ("x\n1,5\n2\n3,25\n", "x", "decimal comma"),
        ("x\n1\n2\n3,25\n", "x", "decimal comma"),
        ("a;b\n1.234;2,5\n", "a", "thousands"),
        ('a,b\n"1,234",2\n', "a", "thousands"),
        ("a,b\n1,2\n3,4\nTotal,6\n", "b", "line 4"),
        ('a,b\n1,"x\n2,y\n', "a", "quote"),
        ("", None, "no rows"),
        ("\n,,\n", "a", "no rows"),
        ("a,b\n", None, "no rows"),
        ("a,b\n", "a", "no rows"),
        (b"PK\x03\x04\x14\x00", None, "spreadsheet"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", None, "spreadsheet"),
    ],
)
def test_a_file_that_is_unclear_is_refused_with_the_cause(write, content, column, words):
    assert words in refusal(write(content), column)


def test_a_file_that_cannot_be_read_gives_the_cause(tmp_path):
    assert "No such file" in refusal(str(tmp_path / "absent.csv"))
    assert "directory" in refusal(str(tmp_path))


def test_a_long_file_keeps_every_bit(write):
    rows = np.random.default_rng(0).normal(size=(3000, 3))
    text = "a;b;c\n" + "".join(";".join(map(repr, row)).replace(".", ",") + "\n" for row in rows.tolist())
    assert np.array_equal(read_csv(write(text), None), rows)


@pytest.mark.parametrize("column", [None, "b"])
def test_of_two_rows_the_one_that_is_longer_than_the_header_is_blamed(write, column):
    assert "line 3" in refusal(write("a,b\n1,2\n3,4,5\n"), column)
